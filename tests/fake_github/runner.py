"""What a runner gives a step of the Action, and takes from it."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest import mock

import yaml

from kcojit.action.main import main

from fake_github.composite import NESTED_ACTIONS, Composite, read_outputs
from fake_github.packages import LocalAction
from fake_github.state import zipped

_DEFAULTS = {"token": "actions-token", "login": "github-actions[bot]"}


@dataclass
class Step:
    code: int
    log: str
    outputs: dict
    summary: str
    uploads: list

    @property
    def annotations(self):
        return [
            line for line in self.log.splitlines() if line.startswith(("::notice", "::warning", "::error"))
        ]

    def upload(self, project, run):
        """As the Action's last step does."""
        files = {path.name: path.read_bytes() for path in Path(self.outputs["artifact-path"]).iterdir()}
        return project.upload(run, self.outputs["artifact-name"], zipped(files))


class Runner:
    def __init__(self, folder, capfd):
        self._folder, self._capfd, self._jobs = Path(folder), capfd, 0
        self.available_actions = NESTED_ACTIONS
        self.cache_service = self._folder / "cache-service"
        self.cache_service.mkdir(parents=True)

    @cached_property
    def action(self):
        return LocalAction(self._folder / "action")

    def step(
        self,
        project,
        event_name,
        event=None,
        *,
        workspace=None,
        variables=None,
        action_folder=".",
        cancel_when=None,
        from_definition=False,
        only="command",
        **inputs,
    ):
        """Run the Action as a job of its own.

        With `run` or `from_definition`, it starts from `action.yml` on a bare Python. The runner then has the
        wheels in its tool cache, unless `variables` name another.
        Otherwise `only` that step runs, in this process.
        """
        self._jobs += 1
        home = self._folder / f"job{self._jobs}"
        (home / "empty").mkdir(parents=True)
        (home / "event.json").write_text(json.dumps({"repository": project.json} | (event or {})))
        (home / "outputs").touch()
        (home / "summary").touch()
        environment = {
            "GITHUB_SERVER_URL": project.github.url,
            "GITHUB_API_URL": project.github.api_url,
            "GITHUB_REPOSITORY": project.full_name,
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": home / "event.json",
            "GITHUB_JOB": "tests",
            "GITHUB_WORKSPACE": workspace.path if workspace else home / "empty",
            "GITHUB_OUTPUT": home / "outputs",
            "GITHUB_STEP_SUMMARY": home / "summary",
            "RUNNER_TEMP": home,
            "RUNNER_TOOL_CACHE": self._folder / "tool-cache",
            "FAKE_CACHE": self.cache_service,
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": self._folder / "action/index",
            **(variables or {}),
        }
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        self._capfd.readouterr()
        uploads = []
        if from_definition or "run" in inputs:
            inputs.setdefault("python", self._bare_python())
            self.action.fill(self._folder / "tool-cache")
            action = Composite(self.action.folder / action_folder, inputs, self.available_actions)
            code = action.run(environment, cancel_when)
            outputs, uploads = read_outputs(home / "outputs") | action.outputs, action.uploads
        else:
            for name, value in (_DEFAULTS | inputs).items():
                environment[f"KCOJIT_INPUT_{name.upper()}"] = str(value)
            with mock.patch.dict(os.environ, environment):
                code = main(only, has_packages=True)
            outputs = read_outputs(home / "outputs")
        log = "".join(self._capfd.readouterr())
        return Step(code, log, outputs, (home / "summary").read_text("utf-8"), uploads)

    def _bare_python(self):
        path = self._folder / "python"
        path.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n')
        path.chmod(0o755)
        return path


def is_triggered(workflow, finished):
    """Whether `workflow_run` starts one workflow after another. GitHub compares only their names."""
    triggers = yaml.safe_load(workflow)[True]  # YAML reads the key `on` as a boolean.
    return yaml.safe_load(finished).get("name") in triggers["workflow_run"]["workflows"]
