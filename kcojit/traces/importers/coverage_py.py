"""coverage.py's contexts, from its data file or from `coverage json --show-contexts`."""

import ast
import json
import re
import shutil
import sqlite3
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from kcojit.traces.formats import MAX_LINE
from kcojit.traces.importers.cases import python_module
from kcojit.traces.importers.inputs import (
    Case,
    ImportedCoverage,
    MalformedError,
    Measurement,
    check_test_count,
    checked_input,
)
from kcojit.traces.importers.sources import Sources

HINT = "Run 'pytest --cov --cov-context=test', and give 'coverage json' the option --show-contexts."

_PHASE = re.compile(r"\|(setup|run|teardown)$")  # From pytest-cov.
_STATIC_CONTEXT = re.compile(r"^[^|\[]*\|")


class _MeasuredFile(NamedTuple):
    path: str
    contexts_by_line: Mapping[Any, list[str]]
    is_python: bool  # False if a plugin may have mapped the lines to a template.


class _Class(NamedTuple):
    path: str
    name: str
    bases: tuple[str, ...]  # Dotted names, with import aliases resolved.
    methods: frozenset[str]


def read_coverage_py(paths: Sequence[Path], sources: Sources) -> ImportedCoverage:
    """Read one measurement for each test's context. The empty context holds what ran at import."""
    coverage = ImportedCoverage()
    for path in paths:
        with checked_input(path, "coverage.py's data file or JSON report"):
            with path.open("rb") as file:
                is_database = file.read(7) == b"SQLite "
            files = _database_files(path) if is_database else _json_files(path)
            try:
                _add_files(files, path, coverage, sources)
            except MalformedError:
                raise
            except (sqlite3.Error, AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
                raise MalformedError("it is damaged, or of another kind") from error
    return coverage


def shared_methods(cases: Sequence[Case], sources: Sources) -> dict[str, list[Case]]:
    """Return the tests that run each inherited method, by a name such as `tests/base.Mixin.test_add`.

    A `test_function` context is named after the class that defines the method, not the class that runs it.
    """
    index = _ClassIndex(sources)
    tests = defaultdict(list)
    inherited = set()
    for case in cases:
        module = python_module(case, sources)
        if module is None:
            continue
        path, class_names = module
        if not class_names:
            continue
        test_class = index.in_file(path).get(class_names[-1])
        if test_class is None:
            continue
        method = case.name.partition("[")[0]
        owner = index.defining_class(test_class, method, set())
        if owner is None:
            continue

        module_path = owner.path.removesuffix(".py").removesuffix("/__init__")
        name = f"{module_path}.{owner.name}.{method}"
        tests[name].append(case)
        if owner != test_class:
            inherited.add(name)
    return {name: members for name, members in tests.items() if name in inherited}


def _add_files(
    files: Iterator[_MeasuredFile], report: Path, coverage: ImportedCoverage, sources: Sources
) -> None:
    by_test: dict[str, Measurement] = {"": Measurement("", report, covered=coverage.at_import)}
    by_context: dict[str, Measurement] = {}
    for file in files:
        path = sources.path_of(file.path, report)
        if path and file.is_python:
            coverage.run_as_python.add(path)
        for line, contexts in file.contexts_by_line.items():
            for context in contexts:
                if context not in by_context:
                    test = _STATIC_CONTEXT.sub("", _PHASE.sub("", context))
                    by_context[context] = by_test.setdefault(test, Measurement(test, report))
                    check_test_count(len(by_test))
                if path and 0 < int(line) <= MAX_LINE:
                    by_context[context].covered[path].append(int(line))
    coverage.measurements += [measurement for test, measurement in by_test.items() if test]
    coverage.is_from_pytest |= any(map(_PHASE.search, by_context))


def _database_files(path: Path) -> Iterator[_MeasuredFile]:
    from coverage import CoverageData, CoverageException  # Other kinds of import do not need it.

    # CoverageData writes to a file that it opens, and erases one that it does not recognize.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = shutil.copyfile(path, Path(folder, "data"))
        with closing(sqlite3.connect(copy)) as database:
            kinds = dict(database.execute("SELECT name, type FROM sqlite_master"))
        if "coverage_schema" not in kinds or "view" in kinds.values():  # A view could run forever.
            raise MalformedError("it is some other database")
        data = CoverageData(copy)
        try:
            data.read()
            for source in sorted(data.measured_files()):
                yield _MeasuredFile(source, data.contexts_by_lineno(source), not data.file_tracer(source))
        except CoverageException as error:
            raise MalformedError("it is damaged, or from another version of coverage.py") from error


def _json_files(path: Path) -> Iterator[_MeasuredFile]:
    for source, report in json.loads(path.read_bytes())["files"].items():
        yield _MeasuredFile(source, report.get("contexts", {}), is_python=False)


class _ClassIndex:
    """The classes of the project's Python files, which are parsed on demand."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._by_file: dict[str, dict[str, _Class]] = {}
        self._bases: dict[tuple[str, str], _Class | None] = {}

    def in_file(self, path: str) -> dict[str, _Class]:
        if path not in self._by_file:
            self._by_file[path] = _parse_classes(path, self._sources.read(path) or b"")
        return self._by_file[path]

    def defining_class(self, child: _Class, method: str, seen: set[_Class]) -> _Class | None:
        if method in child.methods:
            return child
        seen.add(child)
        for name in child.bases:
            if (child.path, name) not in self._bases:
                self._bases[child.path, name] = self._find(name, child.path)
            base = self._bases[child.path, name]
            if base is None or base in seen:
                continue
            found = self.defining_class(base, method, seen)
            if found:
                return found
        return None

    def _find(self, dotted: str, importer: str) -> _Class | None:
        """Return the class that the file `importer` means by this name."""
        module, _, name = dotted.rpartition(".")
        local = self.in_file(importer).get(name)
        if local and (not module or module in self.in_file(importer)):
            return local
        tail = module.strip(".").replace(".", "/")
        for ending in (f"{tail}.py", f"{tail}/__init__.py"):
            path = self._sources.ending_in(ending, self._sources.root / importer)
            if path and name in self.in_file(path):
                return self.in_file(path)[name]

        # The name came from a star import, or from a package that re-exports it.
        found = []
        for path in self._sources.code_paths:
            if path.endswith(".py") and "test" in path.lower() and name in self.in_file(path):
                found.append(self.in_file(path)[name])
        return found[0] if len(found) == 1 else None


def _parse_classes(path: str, source: bytes) -> dict[str, _Class]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return {}

    imported = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom | ast.Import):
            package = getattr(node, "module", None)
            for alias in node.names:
                imported[alias.asname or alias.name] = f"{package}.{alias.name}" if package else alias.name

    classes: dict[str, _Class] = {}
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            bases = []
            for base in node.bases:
                first, dot, rest = ast.unparse(base).partition("[")[0].partition(".")
                bases.append(imported.get(first, first) + dot + rest)
            methods = [item for item in node.body if isinstance(item, ast.FunctionDef | ast.AsyncFunctionDef)]
            names = frozenset(method.name for method in methods)
            classes.setdefault(node.name, _Class(path, node.name, tuple(bases), names))
    return classes
