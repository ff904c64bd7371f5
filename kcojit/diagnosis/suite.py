"""Telling the tests' own code from the code under test.

A name alone misleads: products ship a `tests.py`, an `ab-test.js` or a `test/` package. So such a name counts
only where the trace shows that tests live.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from types import MappingProxyType

from kcojit.history.paths import FileKind, classify, is_ambiguous
from kcojit.traces.trace import Function, TestResult

Overrides = Mapping[str, bool]  # By path, whether .gitattributes calls the file a test.

NO_OVERRIDES: Overrides = MappingProxyType({})
_SPEC_FILE = re.compile(r"\.spec\.[cm]?[jt]sx?$|_spec\.rb$")  # The runners collect these by name.


def mark_test_code(
    functions: Sequence[Function], tests: Sequence[TestResult], overrides: Overrides = NO_OVERRIDES
) -> list[bool]:
    """For each function, whether it belongs to the suite."""
    suite = _Suite(tests)
    paths = {function.path for function in functions}
    is_test_file = {path: overrides.get(path, suite.has_file(path)) for path in paths}
    return [is_test_file[function.path] or suite.has_function(function) for function in functions]


class _Suite:
    """Where the trace shows tests to be defined."""

    def __init__(self, tests: Sequence[TestResult]) -> None:
        self._functions: set[tuple[str, str]] = set()
        self._files: set[str] = set()
        self._names: set[str] = set()  # The words of the ids that name no Python file, such as classes.
        for test in tests:
            self._add(test)
        self._has_python = any(path.endswith(".py") for path in self._files)
        parents = {folder for path in self._files for folder in PurePosixPath(path).parents}
        self._folders = set(filter(_is_test_folder, parents))

    def _add(self, test: TestResult) -> None:
        path, _, name = test.id.partition("::")
        name = name.partition("[")[0]
        if not path.endswith(".py"):
            self._files.add(path)
            self._names.update(re.findall(r"[\w-]+", test.id))
            if test.traceback:
                self._files.add(test.traceback[0].path)
        elif "." not in name:  # A doctest is named after its module, with dots, and its file is source.
            self._files.add(path)
            self._functions.add((path, name.replace("::", ".")))

    def has_function(self, function: Function) -> bool:
        return (function.path, function.name.partition(".<locals>")[0]) in self._functions

    def has_file(self, path: str) -> bool:
        file = PurePosixPath(path)
        if file.name == "conftest.py" or file.parts[:1] == ("tests",) or _SPEC_FILE.search(path):
            return True
        if not self._folders.isdisjoint(file.parents):
            return True
        if file.suffix == ".py" and self._has_python:
            return path in self._files and classify(path) is FileKind.TEST
        if is_ambiguous(path):
            return path in self._files or (file.stem in self._names and classify(path) is FileKind.TEST)
        return classify(path) is FileKind.TEST


def _is_test_folder(folder: PurePosixPath) -> bool:
    """Judge a folder by its own name and depth, whatever the folders above it are called."""
    nesting = "folder/" if folder.parent.name else ""
    return bool(folder.name) and classify(f"{nesting}{folder.name}/helpers.py") is FileKind.TEST
