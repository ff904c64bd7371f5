"""Which running code is the project's, where it lies, and what functions it holds."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from .path_filter import Sieve, installed_path
from .source import ProjectSource

_NO_SOURCE = {"__pycache__", "build", "dist", "node_modules"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_SEARCH_DEPTH = 4  # As deep as packages/name/src/name.


class Project:
    def __init__(self, root: Path, scratch: Path | None, home: Path) -> None:
        self.root = root.resolve()
        self.scratch = scratch and scratch.resolve()
        self._paths: dict[str, str | None] = {}
        self.importable: dict[str, list[Path]] = {}
        for path in _importable_paths(self.root, _SEARCH_DEPTH):
            self.importable.setdefault(path.name, []).append(path)
        self.accepts_installed_copies = True
        self.sieve = Sieve(self.importable)
        self.source = ProjectSource(self.root, home)

    def path_of(self, filename: str) -> str | None:
        """The path from the root to the source that runs as `filename`, if it is the project's."""
        if filename not in self._paths:
            file = self._source_of(self.sieve.absolute(filename)) if self.sieve.may_hold(filename) else None
            path = self.relative(file) if file else None
            if path and self.source.is_generated(self.root / path) and self.source.safe_path(path) != path:
                path = None  # The run wrote it, under a name that may hold a value.
            self._paths[filename] = path
        return self._paths[filename]

    def leave_out(self, filename: str) -> None:
        self._paths[filename] = None

    def relative(self, path: Path) -> str | None:
        path = path.resolve()
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def _source_of(self, filename: str) -> Path | None:
        path = Path(filename)
        if not os.path.isfile(path) or self._is_scratch(path.resolve()):  # noqa: PTH113 (this one never raises)
            return None
        if not (installed := installed_path(filename)):
            # An environment's `bin` folder holds scripts that an installer wrote.
            is_launcher = any(os.path.exists(path.parent.parent / mark) for mark in _ENVIRONMENT_MARKS)  # noqa: PTH110
            return None if is_launcher and path.suffix != ".py" else path
        if not self.accepts_installed_copies:
            return None
        # Only an exact copy has the same line numbers.
        twins = (top.parent / installed for top in self.importable.get(installed.partition("/")[0], ()))
        content = path.read_bytes()
        return next((twin for twin in twins if twin.is_file() and twin.read_bytes() == content), None)

    def _is_scratch(self, path: Path) -> bool:
        """Whether a test wrote it. Such folders are named after the test's parameters."""
        inside = (folder for folder in path.parents if not self.root.is_relative_to(folder))
        return any(folder == self.scratch or folder.name.startswith("pytest-of-") for folder in inside)


def _importable_paths(folder: Path, depth: int) -> Iterator[Path]:
    """The packages and modules that an installation might have copied, the shallower first."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        folders = [
            Path(entry.path)
            for entry in entries
            if entry.is_dir() and not entry.name.startswith(".") and entry.name not in _NO_SOURCE
        ]
    except OSError:
        return
    names = {entry.name for entry in entries}
    if names & _ENVIRONMENT_MARKS or (depth < _SEARCH_DEPTH and "__init__.py" in names):
        return
    yield from folders
    yield from (folder / name for name in names if name.endswith(".py"))
    for child in folders if depth > 1 else ():
        yield from _importable_paths(child, depth - 1)
