"""The job that the Action runs in: its inputs, event, outputs and log.

The tests are run and recorded without packages, so whatever needs one is imported only when it is used.
"""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from kcojit.action.event import read_event
from kcojit.errors import KcojitError
from kcojit.settings import COMMENT_POLICIES
from kcojit.terminal import printable

Level = Literal["notice", "warning", "error"]

INPUT_PREFIX = "KCOJIT_INPUT_"
COMMANDS = ("score", "train", "trace", "explain", "diagnose")
TEST_COMMANDS = ("trace", "explain")  # They run the input `run`.
MAX_TIMEOUT_HOURS = 120  # No runner lets a job run longer.

_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) *([smh]?)", re.IGNORECASE)
_DURATION_HINT = "Give minutes, such as 10, or add a unit: 90s, 10m or 1h."
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "": 60}  # A bare number is minutes, as in `timeout-minutes`.
_CHOICES = {
    "command": COMMANDS,
    "comment": COMMENT_POLICIES,
    "record": ("after-failure", "always"),
    "upload": ("true", "false"),
    "cache": ("true", "false"),
}
_COMMAND_OF_EVENT = {
    "pull_request": "score",
    "push": "score",
    "merge_group": "score",
    "schedule": "train",
    "workflow_dispatch": "train",
    "workflow_run": "diagnose",
}


@dataclass(frozen=True)
class Inputs:
    """The inputs of `action.yml`, as text."""

    command: str = ""
    token: str = field(default="", repr=False)
    login: str = ""
    comment: str = ""
    coverage: str = ""
    fail_above: str = "1"
    run: str = ""
    working_directory: str = "."
    shell: str = "bash"
    record: str = "after-failure"
    timeout: str = ""
    budget: str = "5m"
    name: str = ""
    matrix: str = "null"
    upload: str = "true"
    cache: str = "true"

    @classmethod
    def read(cls, variables: Mapping[str, str]) -> Self:
        given = {}
        for input in fields(cls):
            name = input.name
            value = variables.get(INPUT_PREFIX + name.upper(), "").strip()
            if not value:  # An expression without a value gives an empty input.
                continue
            if name in _CHOICES:
                value = value.lower()
                if value not in _CHOICES[name]:
                    choices = ", ".join(_CHOICES[name])
                    raise KcojitError(f"the input '{name}' has an invalid value. Use one of: {choices}.")
            given[name] = value
        return cls(**given)

    @property
    def threshold(self) -> float:
        with suppress(ValueError):
            threshold = float(self.fail_above)
            if 0 <= threshold <= 1:
                return threshold
        raise KcojitError("the input 'fail-above' is not a probability. Use one from 0 to 1, such as 0.8.")

    @property
    def timeout_seconds(self) -> float | None:
        if not self.timeout:
            return None
        seconds = _seconds(self.timeout)
        if not seconds:
            raise KcojitError(
                f"the input 'timeout' is not a time above zero and up to {MAX_TIMEOUT_HOURS} hours. "
                f"{_DURATION_HINT}"
            )
        return seconds

    @property
    def budget_seconds(self) -> float:
        seconds = _seconds(self.budget)
        if seconds is None:
            raise KcojitError(
                f"the input 'budget' is not a time of up to {MAX_TIMEOUT_HOURS} hours. {_DURATION_HINT}"
            )
        return seconds

    @property
    def matrix_values(self) -> list[str]:
        try:
            values = (json.loads(self.matrix) or {}).values()
            return [value if isinstance(value, str) else json.dumps(value) for value in values]
        except (ValueError, AttributeError, RecursionError) as error:
            raise KcojitError("the input 'matrix' is not a JSON object. Leave it out.") from error


@dataclass(frozen=True)
class ActionJob:
    inputs: Inputs
    variables: Mapping[str, str] = field(repr=False)  # The runner's own, such as GITHUB_SHA.

    @classmethod
    def take_from_environment(cls) -> Self:
        """Read the inputs and remove them from the environment, so that no child gets the token."""
        variables = dict(os.environ)
        for variable in variables:
            if variable.startswith(INPUT_PREFIX) or variable == "INPUT_TOKEN":  # act sets the latter.
                del os.environ[variable]
        return cls(Inputs.read(variables), variables)

    def __getitem__(self, variable: str) -> str:
        if not self.variables.get(variable):
            raise KcojitError(f"{variable} is not set. Run this as a step of a GitHub workflow.")
        return self.variables[variable]

    @property
    def command(self) -> str:
        inputs = self.inputs
        event = self["GITHUB_EVENT_NAME"]
        default = "trace" if inputs.run else _COMMAND_OF_EVENT.get(event)
        command = inputs.command or default
        if command is None:
            raise KcojitError(
                f"the event '{event}' has no default command. Set 'command' to: {', '.join(COMMANDS)}."
            )
        if (command in TEST_COMMANDS) != bool(inputs.run):
            raise KcojitError(
                "the input 'run' belongs to the commands 'explain' and 'trace', which need it. "
                "Give both or neither."
            )
        return command

    @cached_property
    def event(self) -> Mapping[str, Any]:
        from kcojit.action.event_schema import check_types

        path = Path(self["GITHUB_EVENT_PATH"])
        event = read_event(path)
        check_types(event, path)
        return event

    @property
    def repository_url(self) -> str:
        return f"{self['GITHUB_SERVER_URL'].rstrip('/')}/{self['GITHUB_REPOSITORY']}"

    @property
    def attempt(self) -> int:
        number = self.variables.get("GITHUB_RUN_ATTEMPT", "")
        return int(number) if number.isdecimal() else 1

    @property
    def default_ref(self) -> str:
        branch = self.event.get("repository", {}).get("default_branch")
        return f"refs/heads/{branch}" if branch else "HEAD"

    @property
    def scratch(self) -> Path:
        """A folder outside the workspace, which the runner empties after the job."""
        folder = Path(self["RUNNER_TEMP"], "kcojit")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def set_outputs(self, outputs: Mapping[str, object]) -> None:
        """Set outputs of the step. A value must not contain a line break."""
        self._append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))

    def summarise(self, markdown: str) -> None:
        self._append("GITHUB_STEP_SUMMARY", f"{markdown}\n\n")

    def offer_artifact(self, name: str, folder: Path) -> None:
        """Have the Action's last step upload `folder`. A name may occur only once in a run."""
        unique = f"{name}-attempt{self.attempt}-{os.urandom(3).hex()}"
        self.set_outputs({"artifact-name": unique, "artifact-path": folder})

    def _append(self, variable: str, text: str) -> None:
        with Path(self[variable]).open("a", encoding="utf-8", newline="\n") as file:
            file.write(text)


def log(message: str) -> None:
    _write(f"kcojit: {printable(message)}")


def quote(line: str) -> None:
    """Show a line of another program's output, so that the runner does not read it as a command."""
    _write(f"| {printable(line)}")


def annotate(level: Level, message: str) -> None:
    """Write an annotation, which appears in the log and on the run's page."""
    _write(f"::{level} title=kcojit::{_escape(message)}")


def annotate_lines(path: str, first: int, last: int, message: str, level: Level = "error") -> None:
    """Write an annotation that also appears beside these lines in the pull request's diff."""
    file = _escape(path).replace(":", "%3A").replace(",", "%2C")
    _write(f"::{level} file={file},line={first},endLine={last},title=kcojit::{_escape(message)}")


def mask(secret: str) -> None:
    """Have the runner hide `secret` in the rest of the log."""
    _write(f"::add-mask::{secret}")


@contextmanager
def folded_log(title: str) -> Iterator[None]:
    _write(f"::group::{title}")
    try:
        yield
    finally:
        _write("::endgroup::")


def _seconds(text: str) -> float | None:
    duration = _DURATION.fullmatch(text)
    if not duration:
        return None
    seconds = float(duration[1]) * _SECONDS_IN[duration[2].lower()]
    return seconds if seconds <= MAX_TIMEOUT_HOURS * 3600 else None


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25")


def _write(line: str) -> None:
    """Print a line. An error in doing so never changes the step's result."""
    try:
        print(line, flush=True)
    except OSError as error:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        with suppress(OSError):
            os.write(2, f"kcojit: cannot write to standard output: {error.strerror}.\n".encode())
