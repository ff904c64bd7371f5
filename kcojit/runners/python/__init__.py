"""The runner for pytest, unittest and Django. This imports only the standard library.

One recorder, `kcojit.recorder`, serves all three, so a command that runs several of them installs it once.
"""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from kcojit.runners.protocol import Invocation, Launch, Selection
from kcojit.runners.python.install import install_recorder
from kcojit.runners.python.reproduce import pytest_command, unittest_command
from kcojit.traces.ids import TestId
from kcojit.traces.working_dir import WorkingDir


class PythonRunner:
    names: tuple[str, ...] = ("pytest", "unittest", "django", "django-admin")

    def recognises(self, command: Sequence[str], working_dir: WorkingDir) -> bool:
        return True  # Any script may start Python, and the recorder does nothing until tests run.

    def record(self, launch: Launch) -> AbstractContextManager[None]:
        return install_recorder(launch)

    def select(self, invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
        """The recorder selects the tests. The copy goes first on the path, ahead of an editable install."""
        moved = invocation.moved(root, copy)
        paths = [str(copy / folder) for folder in invocation.search_paths]
        paths.append(moved.environment.get("PYTHONPATH", ""))

        # Python's environment may lie in the checkout. Its programs are not in the copy.
        programs = Path(invocation.command[0]).parent
        command = []
        for word, moved_word in zip(invocation.command, moved.command, strict=True):
            path = invocation.folder / word
            command.append(str(path) if path.parent == programs else moved_word)
        environment = {**moved.environment, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
        return replace(moved, command=command, environment=environment)

    def reproduce(self, name: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
        if name == "pytest":
            return pytest_command(tests, folder)
        return unittest_command(name, tests, folder)
