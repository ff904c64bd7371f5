"""coverage.py's contexts, from its data file or from `coverage json --show-contexts`."""

import json
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from kcojit.traces.formats import MAX_LINE
from kcojit.traces.importers.inputs import (
    Coverage,
    MalformedError,
    Measurement,
    check_test_count,
    checked_input,
)
from kcojit.traces.importers.sources import Sources

HINT = "Run 'pytest --cov --cov-context=test', and give 'coverage json' the option --show-contexts."

_PHASE = re.compile(r"\|(setup|run|teardown)$")  # From pytest-cov.
_STATIC_CONTEXT = re.compile(r"^[^|\[]*\|")


class _File(NamedTuple):
    path: str
    contexts_by_line: Mapping[Any, list[str]]
    is_python: bool  # False if a plugin may have mapped the lines to a template.


def read_coverage_py(paths: Sequence[Path], sources: Sources) -> Coverage:
    coverage = Coverage()
    for path in paths:
        with checked_input(path, "coverage.py's data file or JSON report"):
            with path.open("rb") as file:
                is_database = file.read(7) == b"SQLite "
            try:
                _add(_database_files(path) if is_database else _json_files(path), path, coverage, sources)
            except MalformedError:
                raise
            except (sqlite3.Error, AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
                raise MalformedError("it is damaged, or of another kind") from error
    return coverage


def _add(files: Iterator[_File], report: Path, coverage: Coverage, sources: Sources) -> None:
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


def _database_files(path: Path) -> Iterator[_File]:
    from coverage import CoverageData, CoverageException  # Only this kind of import needs it.

    # CoverageData writes to a file that it opens, and erases one that it does not recognize.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = shutil.copyfile(path, Path(folder, "data"))
        with closing(sqlite3.connect(copy)) as database:
            kinds = dict(database.execute("SELECT name, type FROM sqlite_master"))
        if "coverage_schema" not in kinds or "view" in kinds.values():  # A view could run for ever.
            raise MalformedError("it is some other database")
        data = CoverageData(copy)
        try:
            data.read()
            for source in sorted(data.measured_files()):
                yield _File(source, data.contexts_by_lineno(source), not data.file_tracer(source))
        except CoverageException as error:
            raise MalformedError("it is damaged, or from another version of coverage.py") from error


def _json_files(path: Path) -> Iterator[_File]:
    for source, report in json.loads(path.read_bytes())["files"].items():
        yield _File(source, report.get("contexts", {}), is_python=False)
