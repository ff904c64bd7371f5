"""The pytest runner. Its plugin is in `kcojit.recorder`. This imports only the standard library."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kcojit.runners.protocol import Invocation, Launch, Selection, relative_argument
from kcojit.runners.python import install_recorder
from kcojit.traces.ids import TestId
from kcojit.traces.working_dir import WorkingDir

_COLLECTED_SUFFIXES = (".py", ".rst", ".txt", ".md")
_KEYWORD = re.compile(r"[\w.+-]+")  # What an expression after `-k` can hold.


class PytestRunner:
    names: tuple[str, ...] = ("pytest",)

    def recognises(self, command: Sequence[str], working_dir: WorkingDir) -> bool:
        return True  # Any script may start pytest, and the recorder does nothing until one does.

    @contextmanager
    def record(self, launch: Launch) -> Iterator[None]:
        with install_recorder(launch):
            yield

    def select(self, invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
        """The plugin selects the tests. The copy goes first on the path, ahead of an editable install."""
        moved = invocation.moved(root, copy)
        paths = [str(copy / folder) for folder in invocation.search_paths]
        paths.append(moved.environment.get("PYTHONPATH", ""))
        return replace(
            moved,
            command=[invocation.command[0], *moved.command[1:]],  # Its environment may lie in the checkout.
            environment={**moved.environment, "PYTHONPATH": os.pathsep.join(filter(None, paths))},
        )

    def reproduce(self, name: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
        tests = [test for test in tests if test.file.endswith(_COLLECTED_SUFFIXES)]
        if not tests:
            return None
        paths = [_path_argument(test, folder) for test in tests]
        if any("[" in path for path in paths):
            return _by_keywords(tests, paths)
        targets = ["::".join([path, *_whole_names(test)]) for path, test in zip(paths, tests, strict=True)]
        return ["pytest", *dict.fromkeys(targets)]


def _path_argument(test: TestId, folder: str) -> str:
    # Pytest would read a conftest.py that is named outright as a file of tests.
    is_conftest = posixpath.basename(test.file) == "conftest.py"
    return relative_argument(posixpath.dirname(test.file) if is_conftest else test.file, folder)


def _whole_names(test: TestId) -> Sequence[str]:
    return test.names[: test.whole_names]


def _by_keywords(tests: Sequence[TestId], paths: Sequence[str]) -> list[str] | None:
    """Pytest refuses a path with a bracket, so name the folder above it and filter by keywords."""
    folders = [posixpath.dirname(path.partition("[")[0]) or "." for path in paths]
    terms = []
    for test in tests:
        keywords = [posixpath.basename(test.file), *_whole_names(test)]
        usable = [word for word in keywords if _KEYWORD.fullmatch(word) and word != "conftest.py"]
        if not usable:
            return None
        terms.append(" and ".join(usable))
    return ["pytest", *dict.fromkeys(folders), "-k", " or ".join(terms)]
