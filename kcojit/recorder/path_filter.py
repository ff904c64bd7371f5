"""A quick first test of whether running code is the project's. It runs in the middle of tests."""
# ruff: noqa: PTH109, PTH113, PTH118, PTH123

from __future__ import annotations

import _warnings
import os

from .private import real_sys

TYPE_CHECKING = False  # A test's subprocess loads this, and must not pay for `typing` or `pathlib`.
if TYPE_CHECKING:
    from collections.abc import Container
    from types import CodeType
    from typing import Any

Hits = dict[str, set[int]]  # The lines that ran, by the file name of their code.

STANDARD_LIBRARY = os.__file__.rpartition(os.sep)[0] + os.sep

# Source that is not on disk, Python's own, and the recorder's.
_FOREIGN = ("<", STANDARD_LIBRARY, __file__.rpartition(os.sep)[0] + os.sep)
_OUR_FILENAME = "<kcojit>"
_IGNORE_OUR_WARNINGS = ("ignore", None, Warning, _OUR_FILENAME, 0)


class PathFilter:
    def __init__(self, importable: Container[str]) -> None:
        """`importable` names the project's packages and modules."""
        self._importable = importable
        self._answers: dict[str, bool] = {}
        self._absolute: dict[str, str] = {}

    def accepts(self, code: CodeType) -> bool:
        filename = code.co_filename
        if filename not in self._answers:
            is_accepted = self.is_project_file(filename)
            if is_accepted and not filename.endswith(".py"):
                is_accepted = _is_compiled_from_its_file(code)
            if is_accepted:
                self.absolute(filename)
            self._answers[filename] = is_accepted
        return self._answers[filename]

    def is_project_file(self, filename: str) -> bool:
        installed = installed_path(filename)
        if installed:
            return installed.partition("/")[0] in self._importable
        return not filename.startswith(_FOREIGN)

    def absolute(self, filename: str) -> str:
        """Return what the name meant when its code first ran. A test may have changed the folder since."""
        if filename not in self._absolute:
            try:
                self._absolute[filename] = os.path.join(os.getcwd(), filename)
            except OSError:  # The current folder has been deleted.
                self._absolute[filename] = filename
        return self._absolute[filename]


def add_hits(hits: Hits, more: Hits) -> None:
    for filename, lines in list(more.items()):  # Another thread may be adding to it.
        hits.setdefault(filename, set()).update(lines)


def installed_path(filename: str) -> str | None:
    """Return the part of the name that follows site-packages, if the file is there."""
    filename = filename.replace("\\", "/").replace("/dist-packages/", "/site-packages/")
    _, is_installed, path = filename.rpartition("/site-packages/")
    return path if is_installed else None


def compile_quietly(source: bytes, flags: int = 0) -> Any:
    """Return the code or tree, or None if this is not Python. The tests see none of its warnings."""
    filters = getattr(real_sys.modules.get("warnings"), "filters", _warnings.filters)
    filters.insert(0, _IGNORE_OUR_WARNINGS)
    try:
        return compile(source, _OUR_FILENAME, "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    finally:
        filters[:] = [entry for entry in filters if entry is not _IGNORE_OUR_WARNINGS]


def _is_compiled_from_its_file(code: CodeType) -> bool:
    """Tell a script from a template, whose code has the template's name but not its line numbers."""
    try:
        if not os.path.isfile(code.co_filename):  # Reading a pipe would empty it.
            return False
        with open(code.co_filename, "rb") as file:
            candidates = [compile_quietly(file.read())]
    except OSError:
        return False
    while candidates:
        candidate = candidates.pop()
        if isinstance(candidate, type(code)):
            if _signature(candidate) == _signature(code):
                return True
            candidates.extend(candidate.co_consts)
    return False


def _signature(code: CodeType) -> object:
    return code.co_name, code.co_firstlineno, code.co_names
