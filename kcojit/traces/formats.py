"""The two trace formats: the recorder's JSON Lines, and the plain JSON that any tool can write."""

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from kcojit.recorder.writer import MAX_FRAMES
from kcojit.traces import FORMAT_KEY, FORMAT_VERSION
from kcojit.traces.trace import GAPS, Frame, Function, Lines, Outcome, TestResult, Trace

MAX_FILES = 100_000
MAX_FUNCTIONS = 1_000_000
MAX_TESTS = 500_000
MAX_LINE = 10_000_000
MAX_NAME = 1024

_OUTCOMES: dict[str, Outcome] = {
    "passed": "passed",
    "failed": "failed",
    "error": "failed",
    "skipped": "skipped",
    "xfailed": "skipped",
    "xpassed": "passed",
    "unfinished": "unfinished",
    "unrun": "unrun",
}
_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}
_Kind = TypeVar("_Kind")


class InvalidTrace(ValueError):
    """Its message says what is wrong, to follow a file's name."""


class PackedLines(NamedTuple):
    """A `lines` object in a tenth of the memory, before its keys are known as paths."""

    keys: tuple[str, ...]
    counts: tuple[int, ...]
    numbers: NDArray[np.uint32]


def expect(value: object, kind: type[_Kind], what: str, default: _Kind | None = None) -> _Kind:
    if value is None and default is not None:
        return default
    if not isinstance(value, kind) or isinstance(value, bool):
        raise InvalidTrace(f"{what} is {'missing' if value is None else 'not ' + _KINDS[kind]}")
    return value


def at_most(items: Sequence[_Kind], limit: int, what: str) -> Sequence[_Kind]:
    if len(items) > limit:
        raise InvalidTrace(f"it has over {limit:,} {what}")
    return items


def as_name(value: object, what: str, default: str | None = None) -> str:
    name = expect(value, str, what, default)
    at_most(name, MAX_NAME, f"characters in {what}")
    return name


def as_path(value: object) -> str:
    return as_name(value, "a path").replace("\\", "/").removeprefix("./")


def as_line(value: object) -> int:
    line = expect(value, int, "a line number")
    if not 1 <= line <= MAX_LINE:
        raise InvalidTrace(f"a line number is not between 1 and {MAX_LINE:,}")
    return line


def as_row(value: object, what: str, length: int) -> list[Any]:
    if len(row := expect(value, list, what)) < length:
        raise InvalidTrace(f"{what} has fewer than {length} parts")
    return row[:length]


def as_function(path: str, name: object, first: object, last: object) -> Function:
    return Function(path, as_name(name, "a function's name"), as_line(first), as_line(last))


def as_origin(record: dict[str, Any]) -> dict[str, Any]:
    """Which run this was, as arguments for `Trace`."""
    commit = as_name(record.get("commit"), "'commit'", "")
    return {
        "commit": commit.lower() if re.fullmatch("[0-9a-fA-F]{4,64}", commit) else None,
        "job": as_name(record.get("job"), "'job'", ""),
        "attempt": expect(record.get("attempt"), int, "'attempt'", 1),
    }


def pack_lines(value: object) -> PackedLines:
    lists = expect(value, dict, "'lines'")
    try:
        counts = tuple(map(list.__len__, lists.values()))
        numbers = np.frombuffer(array("I", list(chain.from_iterable(lists.values()))), np.uint32)
    except (TypeError, OverflowError) as error:
        raise InvalidTrace("'lines' holds something other than lists of line numbers") from error
    as_line(int(numbers.max(initial=1)))
    return PackedLines(tuple(lists), counts, numbers)


def as_lines(value: object, paths: dict[str, str]) -> Lines:
    """`paths` gives the path for each file number, written as a string."""
    keys, counts, numbers = value if isinstance(value, PackedLines) else pack_lines(value)
    try:
        return Lines(tuple(map(paths.__getitem__, keys)), counts, numbers)
    except KeyError as error:
        raise InvalidTrace(f"'lines' names file {error.args[0][:20]!r}, which is not in the list") from error


def as_run(value: object, paths: dict[str, str], runner: str, folder: str = ".") -> TestResult:
    record = expect(value, dict, "a test")
    outcome = expect(record.get("outcome"), str, "a test's 'outcome'")
    if outcome.lower() not in _OUTCOMES:
        raise InvalidTrace(f"a test's outcome is {outcome[:20]!r}, not 'passed', 'failed' or 'skipped'")
    frames = expect(record.get("traceback"), list, "'traceback'", [])[-MAX_FRAMES:]
    duration = record.get("duration")
    return TestResult(
        id=expect(record.get("id"), str, "a test's 'id'"),
        outcome=_OUTCOMES[outcome.lower()],
        lines=as_lines(record.get("lines"), paths),
        duration=duration if isinstance(duration, int | float) and 0 <= duration < 1e9 else 0,
        traceback=tuple(
            Frame(as_path(path), as_line(line), as_name(name, "a frame's name", ""))
            for path, line, name in (as_row(frame, "a traceback's frame", 3) for frame in frames)
            if line  # Some tools know no line for a frame.
        ),
        exception=as_name(record.get("exception"), "'exception'", ""),
        folder=folder,
        runner=runner,
        is_measured=record.get("measured") is not False,
    )


class NotATrace(InvalidTrace):
    """Sound JSON of some other kind."""


class NewerTrace(InvalidTrace):
    """A later release wrote it."""


def parse_plain(content: bytes) -> Trace:
    document = json.loads(content, object_hook=_pack_early)
    if not isinstance(document, dict) or not {"files", "tests"} <= document.keys():
        raise NotATrace("it lacks 'files' or 'tests'")
    files = at_most(expect(document["files"], list, "'files'"), MAX_FILES, "files")
    tests = at_most(expect(document["tests"], list, "'tests'"), MAX_TESTS, "tests")
    rows = at_most(expect(document.get("functions"), list, "'functions'", []), MAX_FUNCTIONS, "functions")
    paths = {str(number): as_path(path) for number, path in enumerate(files)}
    functions = []
    for file, *function in (as_row(row, "a function", 4) for row in rows):
        if str(file) not in paths:
            raise InvalidTrace("a function names a file that is not in the list")
        functions.append(as_function(paths[str(file)], *function))
    return Trace(
        files=dict.fromkeys(paths.values()),
        tests=[as_run(test, paths, _runner_of(document)) for test in tests],
        functions=functions,
        import_lines=as_lines(document.get("import_lines") or {}, paths),
        **as_origin(document),
    )


def _runner_of(header: dict[str, Any]) -> str:
    return as_name(header.get("runner"), "'runner'", "pytest")


def _pack_early(record: dict[str, Any]) -> dict[str, Any]:
    """Pack lines as they are parsed. Faults wait, since this may lie under a key that we ignore."""
    if "lines" in record:
        with suppress(InvalidTrace):
            record["lines"] = pack_lines(record["lines"])
    return record


def parse_recorded(lines: Iterator[bytes]) -> Trace:
    records = (expect(json.loads(line), dict, "a record") for line in lines if line.strip())
    header = next(records)
    if expect(header.get(FORMAT_KEY), int, "the format's version") > FORMAT_VERSION:
        raise NewerTrace
    folder = as_path(header.get("folder", "."))
    paths: dict[str, str] = {}
    files: dict[str, int | None] = {}
    functions: list[Function] = []
    imports: list[Lines] = []
    tests: list[TestResult] = []
    gaps: set[str] = set()
    running, is_partial = None, True
    for record in records:
        match record.get("type"):
            case "file":
                path = paths[str(len(paths))] = as_path(record.get("path"))
                files[path] = expect(record.get("checksum"), int, "a file's checksum")
                for row in expect(record.get("functions"), list, "'functions'"):
                    functions.append(as_function(path, *as_row(row, "a function", 3)))
                at_most(range(len(paths)), MAX_FILES, "files")
                at_most(functions, MAX_FUNCTIONS, "functions")
            case "start":
                running, is_partial = expect(record.get("id"), str, "a test's 'id'"), True
            case "imports":
                imports.append(as_lines(record.get("lines"), paths))
                at_most(imports, MAX_TESTS, "records of imports")
                running = None
            case "test":
                tests.append(as_run(record, paths, _runner_of(header), folder))
                at_most(tests, MAX_TESTS, "tests")
                running = None
            case "gap" if record.get("code") in GAPS:
                gaps.add(record["code"])
            case "end":
                is_partial = False
    if running is not None:
        tests.append(TestResult(running, "unfinished", folder=folder, runner=_runner_of(header)))
    return Trace(
        files,
        _with_flakes_marked(tests),
        functions,
        Lines.join(imports),
        is_partial=is_partial,
        gaps=tuple(sorted(gaps)),
        replaces=[as_path(name) for name in expect(header.get("replaces"), list, "'replaces'", [])],
        **as_origin(header),
    )


def _with_flakes_marked(tests: list[TestResult]) -> list[TestResult]:
    """One process meets a test twice when a plugin reruns failures."""
    passed = {test.id for test in tests if test.outcome == "passed"}
    return [
        replace(test, outcome="flaky") if test.outcome == "failed" and test.id in passed else test
        for test in tests
    ]
