"""Which running code is the project's, and what a trace calls its files, tests and functions."""

from __future__ import annotations

import os
from collections.abc import Iterator
from os.path import exists, isfile  # Unlike those of `pathlib`, these never raise.
from pathlib import Path
from types import FunctionType
from typing import Any

from .path_filter import PathFilter, installed_path
from .private import real_sys
from .safe_names import SafeNames, safe_prefix
from .source import ProjectSource

_NOT_SOURCE_FOLDERS = {"__pycache__", "build", "dist", "node_modules"}
_ENVIRONMENT_MARKERS = {"pyvenv.cfg", "conda-meta"}
_MAX_PACKAGE_DEPTH = 4  # As deep as packages/name/src/name.
_UNNAMED = ("<module>", "<locals>", "<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")
_HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.


class Project:
    def __init__(self, root: Path, scratch: Path | None, home: Path) -> None:
        self.root = root.resolve()
        self.scratch = scratch and scratch.resolve()
        self._paths: dict[str, str | None] = {}
        self.importable: dict[str, list[Path]] = {}
        for path in _importable_paths(self.root, _MAX_PACKAGE_DEPTH):
            self.importable.setdefault(path.name, []).append(path)
        self.accepts_installed_copies = True
        self.filter = PathFilter(self.importable)
        self.source = ProjectSource(self.root, home)

    def path_of(self, filename: str) -> str | None:
        """Return the path from the root to the source that runs as `filename`, if it is the project's."""
        if filename not in self._paths:
            self._paths[filename] = self._find_path(filename)
        return self._paths[filename]

    def leave_out(self, filename: str) -> None:
        self._paths[filename] = None

    def relative(self, path: Path) -> str | None:
        path = path.resolve()
        if not path.is_relative_to(self.root):
            return None
        return path.relative_to(self.root).as_posix()

    def _find_path(self, filename: str) -> str | None:
        if not self.filter.is_project_file(filename):
            return None
        file = self._source_of(self.filter.absolute(filename))
        if file is None:
            return None
        path = self.relative(file)
        if path and self.source.is_generated(self.root / path) and self.source.safe_path(path) != path:
            return None  # The run wrote it, under a name that may hold a value.
        return path

    def _source_of(self, filename: str) -> Path | None:
        file = Path(filename)
        if not isfile(file) or self._is_scratch(file.resolve()):  # noqa: PTH113
            return None
        installed = installed_path(filename)
        if installed:
            return self._original_of(file, installed)
        # An environment's `bin` folder holds scripts that an installer wrote.
        is_in_environment = any(exists(file.parent.parent / name) for name in _ENVIRONMENT_MARKERS)  # noqa: PTH110
        if is_in_environment and file.suffix != ".py":
            return None
        return file

    def _original_of(self, copy: Path, installed: str) -> Path | None:
        """Return the project's file that was installed. Only an exact copy has the same line numbers."""
        if not self.accepts_installed_copies:
            return None
        content = copy.read_bytes()
        for package in self.importable.get(installed.partition("/")[0], ()):
            original = package.parent / installed
            if original.is_file() and original.read_bytes() == content:
                return original
        return None

    def _is_scratch(self, file: Path) -> bool:
        """Return whether the file is in a test's temporary folder, which is named after its parameters."""
        for folder in file.parents:
            if self.root.is_relative_to(folder):
                break
            if folder == self.scratch or folder.name.startswith("pytest-of-"):
                return True
        return False


class Names:
    """Gives ids that hold no values to test files and to what is in them."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._safe = SafeNames(project.source)

    def of_file(self, filename: str) -> str:
        source = self._project.source
        file = Path(filename)
        path = self._project.path_of(filename) or self._project.relative(file)
        if path is None:
            if source.is_generated(file):
                return source.safe_entry(file.parent, file.name)
            return file.name
        if installed_path(f"/{path}"):
            return path
        safe = source.safe_path(path)
        if safe != path:
            self._project.leave_out(filename)
        return safe

    def of_member(self, parent: str, name: str, owner: Any, filename: str, count: int = 1) -> str:
        """Return the id of a class or test in `owner`, a module or class whose id is `parent`.

        `filename` is the test file. `count` tells apart members that have the same name.
        """
        source = self._project.source
        if owner is not None:
            source.defining_files = [filename, *_defining_files(owner, name.partition("[")[0])]
        try:
            return self._safe.child(parent, name, has_parameters="[" in name, key=count)
        finally:
            source.defining_files = ()


def exception_name(project: Project, error: BaseException, raised_in: str) -> str:
    """Return the name of the exception's class, or of its nearest base class if a value made that name."""
    for kind in type(error).__mro__:
        if not kind.__flags__ & _HEAP_TYPE:
            return kind.__name__
        file = _file_of(kind)
        is_exported = _namespace_of(kind).get(kind.__name__) is kind
        is_the_projects = kind.__module__ == "__main__" or (file and project.filter.is_project_file(file))
        if is_exported and not is_the_projects:
            return kind.__name__  # A library's, perhaps written in C.
        if project.source.defines(kind.__name__, [file or raised_in, raised_in]):
            return kind.__name__
    return BaseException.__name__


def function_name(project: Project, name: str, path: str) -> str:
    """Return the name, cut if a value made it. `path` is that of the function's file, from the root."""
    kept: list[str] = []
    for part in name.split("."):
        if part not in _UNNAMED and not project.source.defines(part, [str(project.root / path)]):
            return ".".join([*kept, safe_prefix(part, project.source) + "*"])
        kept.append(part)
    return name


def _defining_files(owner: Any, name: str) -> list[str]:
    """Return the files that a member is inherited or imported from."""
    definitions = [getattr(owner, "__dict__", {}).get(name)]
    if isinstance(owner, type):
        definitions += owner.__mro__
    return list(filter(None, map(_file_of, definitions)))


def _file_of(definition: Any) -> str | None:
    if type(definition) is FunctionType:
        return definition.__code__.co_filename
    if issubclass(type(definition), type):
        file = _namespace_of(definition).get("__file__")
        return file if isinstance(file, str) else None
    return None


def _namespace_of(kind: type) -> dict[str, Any]:
    return getattr(real_sys.modules.get(kind.__module__), "__dict__", {})


def _importable_paths(folder: Path, depth: int) -> Iterator[Path]:
    """Yield the packages and modules that an installation might have copied, the shallower first."""
    names = set()
    folders = []
    try:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            names.add(entry.name)
            if entry.is_dir() and not entry.name.startswith(".") and entry.name not in _NOT_SOURCE_FOLDERS:
                folders.append(Path(entry.path))
    except OSError:
        return
    is_package = depth < _MAX_PACKAGE_DEPTH and "__init__.py" in names
    if is_package or names & _ENVIRONMENT_MARKERS:
        return
    yield from folders
    for name in names:
        if name.endswith(".py"):
            yield folder / name
    if depth > 1:
        for child in folders:
            yield from _importable_paths(child, depth - 1)
