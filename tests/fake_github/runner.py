"""What a runner gives a step of the Action, and takes from it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from kcojit.github.action import launch
from kcojit.github.action.main import main

from fake_github.state import zipped

_DEFAULTS = {"token": "actions-token", "login": "github-actions[bot]"}


@dataclass
class Step:
    code: int
    log: str
    outputs: dict
    summary: str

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

    def step(self, project, event_name, event=None, *, workspace=None, variables=None, **inputs):
        """Run the Action as a job of its own. `trace` gets a Python without packages, as on a runner."""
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
            **{f"KCOJIT_INPUT_{name.upper()}": value for name, value in (_DEFAULTS | inputs).items()},
            **(variables or {}),
        }
        self._capfd.readouterr()
        with mock.patch.dict(os.environ, {name: str(value) for name, value in environment.items()}):
            if "run" in inputs:
                code = subprocess.run([sys.executable, "-I", "-S", launch.__file__]).returncode
            else:
                code = main(has_packages=True)
        outputs = dict(line.split("=", 1) for line in (home / "outputs").read_text().splitlines())
        return Step(code, "".join(self._capfd.readouterr()), outputs, (home / "summary").read_text("utf-8"))
