"""How a runner reads a composite action's definition, and runs its steps."""

import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import yaml

NESTED_ACTIONS = frozenset(
    {"actions/setup-python", "actions/upload-artifact", "actions/cache/restore", "actions/cache/save"}
)
CACHE_SCRIPT = Path(__file__).with_name("cache.sh")

_TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|==|!|[A-Za-z][\w.-]*(?:\(\w*\))?")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not ", "!=": "!=", "==": "=="}


class SetUpError(Exception):
    """The job failed before its first step."""


def read_outputs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


class Composite:
    """One use of the action in `folder`. A workflow's `defaults.run` never reaches its steps."""

    def __init__(self, folder, inputs, available_actions):
        self._folder = folder
        self._definition = yaml.safe_load((folder / "action.yml").read_text())
        self._context = {"github.token": "actions-token", "runner.os": "Linux", "toJSON(matrix)": "null"}
        self.uploads = []  # The inputs of each upload-artifact step that ran.

        # The runner downloads every nested action first, whatever the conditions of the steps.
        for step in self._definition["runs"]["steps"]:
            name = step.get("uses", "").partition("@")[0]
            if name and name not in available_actions:
                raise SetUpError(f"Unable to resolve action {step['uses']}")

        declared = self._definition["inputs"]
        given = {name.replace("_", "-"): value for name, value in inputs.items()}
        assert given.keys() <= declared.keys()
        for name, declaration in declared.items():
            default = self._fill(declaration.get("default", ""))
            self._context[f"inputs.{name}"] = str(given.get(name, default))

    @property
    def outputs(self):
        values = {name: self._fill(output["value"]) for name, output in self._definition["outputs"].items()}
        return {name: value for name, value in values.items() if value}

    def run(self, environment, cancel_when=None):
        """Return the exit code. Once the file `cancel_when` exists, cancel the job as its time-out would."""
        code = 0
        for step in self._definition["runs"]["steps"]:
            condition = step.get("if", "'always'").removeprefix("${{").removesuffix("}}")
            if not self._evaluate(condition) or (code and "cancelled()" not in condition):
                continue
            if step.get("uses", "").startswith("actions/cache/"):
                step = step | {"shell": "bash", "run": self._cache_command(step)}
            if "run" in step:
                step_code = self._run_script(step, environment, cancel_when)
                if not step.get("continue-on-error"):
                    code = step_code
            elif step["uses"].startswith("actions/upload-artifact@"):
                self.uploads.append({name: self._fill(value) for name, value in step["with"].items()})
        return code

    def _cache_command(self, step):
        verb = step["uses"].partition("@")[0].removeprefix("actions/cache/")
        key, path = self._fill(step["with"]["key"]), self._fill(step["with"]["path"])
        return shlex.join(["bash", str(CACHE_SCRIPT), verb, key, path])

    def _run_script(self, step, environment, cancel_when):
        outputs = Path(environment["GITHUB_OUTPUT"])
        outputs.write_text("")
        variables = {name: self._fill(value) for name, value in step.get("env", {}).items()}
        variables["INPUT_TOKEN"] = self._context["inputs.token"]  # As act does.
        variables["GITHUB_ACTION_PATH"] = str(self._folder)
        script = outputs.with_name("step.sh")
        script.write_text(step["run"])
        shell = "bash --noprofile --norc -eo pipefail {0}" if step["shell"] == "bash" else step["shell"]
        process = subprocess.Popen(
            [word.format(script) for word in shlex.split(self._fill(shell))],
            cwd=environment["GITHUB_WORKSPACE"],
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        while cancel_when and process.poll() is None:
            if cancel_when.exists():
                self._context["cancelled()"] = True
                process.send_signal(signal.SIGINT)
                break
            time.sleep(0.02)
        try:
            code = process.wait(timeout=120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        for name, value in read_outputs(outputs).items():
            self._context[f"steps.{step['id']}.outputs.{name}"] = value
        return code

    def _fill(self, template):
        def as_text(match):
            value = self._evaluate(match[1])
            return str(value).lower() if isinstance(value, bool) else value

        return re.sub(r"\$\{\{(.*?)}}", as_text, str(template))

    def _evaluate(self, expression):
        def as_python(match):
            token = match[0]
            if token.startswith("'"):
                return token
            return _OPERATORS.get(token) or repr(self._context.get(token, ""))

        return eval(_TOKEN.sub(as_python, expression).strip())
