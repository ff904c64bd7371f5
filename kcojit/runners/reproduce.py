"""The shell command that runs some failed tests again. A trace may come from anyone, so it is checked."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from kcojit.runners.protocol import relative_argument
from kcojit.runners.registry import runner_named
from kcojit.terminal import printable
from kcojit.traces.ids import TestId

MAX_TESTS = 3
MAX_COMMAND_LENGTH = 2_000


class FailedTest(NamedTuple):
    runner: str
    folder: str  # Where the runner was started, from the root.
    id: str


def reproduce_command(failures: Sequence[FailedTest], here: str = ".") -> str | None:
    """Return a command, to be run in the folder `here`, for the first failures that one runner can name."""
    groups: dict[tuple[str, str], dict[tuple[str, ...], TestId]] = {}
    for failure in failures:
        test = TestId.parse(failure.id)
        if _stays_in_root(failure.folder) and _stays_in_root(test.file):
            # The cases of one test run together.
            groups.setdefault((failure.runner, failure.folder), {}).setdefault((test.file, *test.names), test)

    for (name, folder), tests in groups.items():
        runner = runner_named(name)
        words = runner.reproduce(name, list(tests.values())[:MAX_TESTS], folder) if runner else None
        if words:
            return _as_shell_command(words, relative_argument(folder, here))
    return None


def _as_shell_command(words: Sequence[str], folder: str) -> str | None:
    command = shlex.join(words)
    if folder != ".":
        command = f"cd {shlex.quote(folder)} && {command}"
    if len(command) > MAX_COMMAND_LENGTH or command != printable(command):
        return None
    return command


def _stays_in_root(path: str) -> bool:
    return not path.startswith("/") and ".." not in path.split("/")
