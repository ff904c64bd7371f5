"""Names for tests, frames and exceptions that hold no values. Test ids start at the root."""

from __future__ import annotations

from collections.abc import Iterable
from os import fspath
from pathlib import Path
from types import FunctionType
from typing import Any

from .path_filter import installed_path
from .private import real_sys
from .project import Project
from .safe_names import SafeNames, safe_prefix

_UNNAMED = ("<module>", "<locals>", "<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")
_HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.


class Names:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._safe = SafeNames(project.source)
        self._names: dict[Any, str] = {}
        self._counts: dict[tuple[Any, str], int] = {}

    def learn(self, siblings: Iterable[Any]) -> None:
        """Number the cases of each test. This sees them all, before any selection, shuffle or sharding."""
        self._counts.clear()
        for node in siblings:
            if not _is_path(node):
                self.of(node)

    def of(self, node: Any) -> str:
        if node not in self._names:
            self._names[node] = self.of_file(fspath(node.path)) if _is_path(node) else self._of_child(node)
        return self._names[node]

    def assign(self, node: Any, id: str) -> None:
        """Give a test the id that it had in an earlier run."""
        self._names[node] = id

    def of_file(self, filename: str) -> str:
        project, file = self._project, Path(filename)
        path = project.path_of(filename) or project.relative(file)
        if path is None:
            is_generated = project.source.is_generated(file)
            return project.source.safe_entry(file.parent, file.name) if is_generated else file.name
        if installed_path(f"/{path}"):
            return path
        safe = project.source.safe_path(path)
        if safe != path:
            project.leave_out(filename)
        return safe

    def _of_child(self, node: Any) -> str:
        parent = self.of(node.parent)
        source = self._project.source
        source.defining_files = self._defining_files(node)
        try:
            # A file that is collected twice has the same tests both times. Two of one name stay distinct.
            count = self._counts[node.parent, node.name] = self._counts.get((node.parent, node.name), 0) + 1
            return self._safe.child(parent, node.name, has_parameters="[" in node.name, key=count)
        finally:
            source.defining_files = ()

    def _defining_files(self, node: Any) -> list[str]:
        """The test's own module, and those that it is inherited or imported from."""
        owner = vars(node.parent).get("_obj")  # Asking for `obj` could run the suite's code.
        if owner is None:
            return []
        definers: list[Any] = list(owner.__mro__) if isinstance(owner, type) else []
        definers.append(getattr(owner, "__dict__", {}).get(node.name.partition("[")[0]))
        return [fspath(node.path), *filter(None, map(_file_of, definers))]


def exception_name(project: Project, error: BaseException, raised_in: str) -> str:
    """Return the name of the exception's class, or of its nearest base class if a value made that name."""
    for kind in type(error).__mro__:
        if not kind.__flags__ & _HEAP_TYPE:
            return kind.__name__
        file = _file_of(kind)
        is_exported = _namespace_of(kind).get(kind.__name__) is kind
        if is_exported and kind.__module__ != "__main__" and not (file and project.sieve.may_hold(file)):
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


def _file_of(definition: Any) -> str | None:
    if type(definition) is FunctionType:
        return definition.__code__.co_filename
    if issubclass(type(definition), type):
        file = _namespace_of(definition).get("__file__")
        return file if isinstance(file, str) else None
    return None


def _namespace_of(kind: type) -> dict[str, Any]:
    return getattr(real_sys.modules.get(kind.__module__), "__dict__", {})


def _is_path(node: Any) -> bool:
    """Whether the node is a file or folder, rather than something inside a file."""
    return node.parent is None or "::" not in node.nodeid
