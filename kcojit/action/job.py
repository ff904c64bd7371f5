"""The job that the Action runs in: its inputs, event, folders and outputs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kcojit.action.event import read_event
from kcojit.action.inputs import COMMANDS, INPUT_PREFIX, TEST_COMMANDS, Inputs
from kcojit.errors import KcojitError

_COMMAND_OF_EVENT = {
    "pull_request": "score",
    "push": "score",
    "merge_group": "score",
    "schedule": "train",
    "workflow_dispatch": "train",
    "workflow_run": "diagnose",
}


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
        from kcojit.action.event_schema import check_types  # It needs packages, and some steps have none.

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
    def working_directory(self) -> Path:
        return Path(self["GITHUB_WORKSPACE"], self.inputs.working_directory)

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
