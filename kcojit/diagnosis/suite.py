"""Separating test code from the code under test.

A name alone misleads: products ship a `tests.py`, an `ab-test.js` or a `test/` package. So such a name counts
only where the trace shows that tests are defined.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from types import MappingProxyType

from kcojit.history.paths import FileKind, classify, is_ambiguous
from kcojit.traces.ids import TestId
from kcojit.traces.trace import Function, TestResult

Overrides = Mapping[str, bool]  # By path, whether .gitattributes marks the file as a test.

NO_OVERRIDES: Overrides = MappingProxyType({})
# Test runners load these files by their names.
_ALWAYS_TEST = re.compile(r"^tests/|(^|/)conftest\.py$|\.spec\.[cm]?[jt]sx?$|_spec\.rb$")


def mark_test_code(
    functions: Sequence[Function], tests: Sequence[TestResult], overrides: Overrides = NO_OVERRIDES
) -> list[bool]:
    """Return for each function whether it is test code."""
    suite = _Suite(tests)
    paths = {function.path for function in functions}
    is_test_file = {path: overrides.get(path, suite.has_file(path)) for path in paths}
    return [is_test_file[function.path] or suite.has_function(function) for function in functions]


def is_named_after(function: Function, test: TestId) -> bool:
    """Compare by the function's last name alone, since a test may be inherited from a class elsewhere."""
    name = _outermost_name(function).rpartition(".")[2]
    if test.is_cut:  # A library added a value to the name.
        return test.name.startswith(name)
    return name in test.names


class _Suite:
    """Where the trace shows that tests are defined."""

    def __init__(self, tests: Sequence[TestResult]) -> None:
        self._functions: set[tuple[str, str]] = set()  # Paths and qualified names.
        self._files: set[str] = set()
        self._words: set[str] = set()  # Of the tests' names. One may be a class that is named as its file.
        for test in tests:
            self._add(test)

        self._has_python = any(path.endswith(".py") for path in self._files)
        folders: set[PurePosixPath] = set()
        for path in self._files:
            folders.update(PurePosixPath(path).parents)
        self._folders = set(filter(_is_test_folder, folders))

    def has_function(self, function: Function) -> bool:
        return (function.path, _outermost_name(function)) in self._functions

    def has_file(self, path: str) -> bool:
        file = PurePosixPath(path)
        if _ALWAYS_TEST.search(path) or not self._folders.isdisjoint(file.parents):
            return True
        has_test_name = classify(path) is FileKind.TEST
        if file.suffix == ".py" and self._has_python:  # In Python, every test-like name is ambiguous.
            return has_test_name and path in self._files
        if is_ambiguous(path):
            return path in self._files or (has_test_name and file.stem in self._words)
        return has_test_name

    def _add(self, test: TestResult) -> None:
        parts = test.parts
        if not parts.file:
            self._words.update(re.findall(r"[\w-]+", " ".join(parts.names)))
            if test.traceback:
                self._files.add(test.traceback[0].path)
        elif not _is_doctest(parts):
            self._files.add(parts.file)
            self._functions.add((parts.file, ".".join(parts.names)))


def _outermost_name(function: Function) -> str:
    return function.name.partition(".<locals>")[0]


def _is_doctest(test: TestId) -> bool:
    """A doctest has the dotted name of what it documents, and its file is source."""
    return test.file.endswith(".py") and "." in test.name


def _is_test_folder(folder: PurePosixPath) -> bool:
    """Judge a folder by its own name and depth, whatever the folders above it are called."""
    if not folder.name:
        return False
    parent = "folder/" if folder.parent.name else ""
    return classify(f"{parent}{folder.name}/helpers.py") is FileKind.TEST
