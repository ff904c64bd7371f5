"""The two trace formats: the recorder's JSON Lines, and the plain JSON that any tool can write.

Unknown keys and record types are ignored, and null is the same as a missing optional key.
"""

import json
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from kcojit.traces import FORMAT_KEY, FORMAT_VERSION
from kcojit.traces.reruns import Experiments
from kcojit.traces.trace import GAPS, Frame, Function, Lines, Outcome, TestResult, Trace, mark_flaky

MAX_FILES = 100_000
MAX_FUNCTIONS = 1_000_000
MAX_TESTS = 500_000
MAX_FRAMES = 60
MAX_LINE = 10_000_000
MAX_NAME = 1024
MAX_DURATION = 1e9

_COMMIT = re.compile("[0-9a-fA-F]{4,64}")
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

_T = TypeVar("_T")
_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME)]
_Line = Annotated[int, msgspec.Meta(ge=1, le=MAX_LINE)]
_LineOrZero = Annotated[int, msgspec.Meta(ge=0, le=MAX_LINE)]


class InvalidTrace(ValueError):
    """A trace breaks the format or a limit. The message is written to follow the file's name."""


class NotATrace(InvalidTrace):
    """A file is valid JSON, but is not a trace."""


class NewerTrace(InvalidTrace):
    """A trace was recorded by a later release of kcojit."""


class PackedLines(NamedTuple):
    """A `lines` object in a tenth of the memory. Its keys are still file numbers, not paths."""

    keys: tuple[str, ...]
    counts: tuple[int, ...]
    numbers: NDArray[np.uint32]  # Shape: (sum(counts),).


class _FrameRow(msgspec.Struct, array_like=True):
    path: _Name | None
    line: _LineOrZero | None
    name: _Name | None


class _TestRecord(msgspec.Struct):
    id: str
    outcome: str
    lines: Any  # pack_lines() checks this.
    traceback: list[_FrameRow] | None = None
    exception: _Name | None = None
    duration: Any = None
    measured: Any = True


class _RunHeader(msgspec.Struct, kw_only=True):
    """The keys of both formats that say which run a trace is from."""

    commit: _Name | None = None
    job: _Name | None = None
    attempt: int | None = None
    runner: _Name | None = None


class _PlainFunctionRow(msgspec.Struct, array_like=True):
    file: int | str
    name: _Name
    first: _Line
    last: _Line


class _PlainDocument(_RunHeader):
    files: list[_Name]
    tests: list[_TestRecord]
    functions: list[_PlainFunctionRow] | None = None
    import_lines: Any = None


class _RecordedHeader(_RunHeader):
    folder: _Name = "."
    replaces: list[_Name] | None = None


class _RecordedFunctionRow(msgspec.Struct, array_like=True):
    name: _Name
    first: _Line
    last: _Line


class _FileRecord(msgspec.Struct):
    path: _Name
    checksum: int
    functions: list[_RecordedFunctionRow]


class _StartRecord(msgspec.Struct):
    id: str


def parse_plain(content: bytes) -> Trace:
    """Parse a trace in the plain JSON format."""
    raw = json.loads(content, object_hook=_pack_while_parsing)
    if not isinstance(raw, dict) or "files" not in raw or "tests" not in raw:
        raise NotATrace("it has no 'files' or no 'tests'")
    for key, limit in (("files", MAX_FILES), ("tests", MAX_TESTS), ("functions", MAX_FUNCTIONS)):
        if isinstance(raw.get(key), list):
            _check_limit(len(raw[key]), limit, key)
    document = _convert(raw, _PlainDocument)

    paths = {str(number): _normalize(path) for number, path in enumerate(document.files)}
    functions = []
    for row in document.functions or ():
        path = paths.get(str(row.file))
        if path is None:
            raise InvalidTrace("a function names a file that is not in the list")
        functions.append(Function(path, row.name, row.first, row.last))
    return replace(
        _empty_trace(document),
        files=dict.fromkeys(paths.values()),
        tests=[_test_result(test, paths, _runner(document), ".") for test in document.tests],
        functions=functions,
        import_lines=_lines(document.import_lines or {}, paths),
    )


def parse_recorded(lines: Iterator[bytes]) -> Trace:
    """Parse a trace in the recorder's format, which may end early if the run was killed."""
    records = _records(lines)
    header = _read_header(next(records))
    folder = _normalize(header.folder)
    runner = _runner(header)

    paths: dict[str, str] = {}
    files: dict[str, int | None] = {}
    functions: list[Function] = []
    imports: list[Lines] = []
    tests: list[TestResult] = []
    gaps: set[str] = set()
    experiments: list[Experiments] = []
    running_test = None
    is_partial = True
    for record in records:
        match record.get("type"):
            case "file":
                file = _convert(record, _FileRecord)
                path = _normalize(file.path)
                paths[str(len(paths))] = path
                files[path] = file.checksum
                for row in file.functions:
                    functions.append(Function(path, row.name, row.first, row.last))
                _check_limit(len(paths), MAX_FILES, "files")
                _check_limit(len(functions), MAX_FUNCTIONS, "functions")
            case "start":
                running_test = _convert(record, _StartRecord).id
                is_partial = True
            case "imports":
                imports.append(_lines(record.get("lines"), paths))
                _check_limit(len(imports), MAX_TESTS, "records of imports")
                running_test = None
            case "test":
                tests.append(_test_result(_convert(record, _TestRecord), paths, runner, folder))
                _check_limit(len(tests), MAX_TESTS, "tests")
                running_test = None
            case "gap" if record.get("code") in GAPS:
                gaps.add(record["code"])
            case "experiments":
                experiments = [_convert(record, Experiments)]
            case "end":
                is_partial = False
    if running_test is not None:
        tests.append(TestResult(running_test, "unfinished", folder=folder, runner=runner))

    trace = replace(
        _empty_trace(header),
        files=files,
        tests=tests,
        functions=functions,
        import_lines=Lines.join(imports),
        is_partial=is_partial,
        gaps=tuple(sorted(gaps)),
        experiments=experiments,
        replaces=[_normalize(name) for name in header.replaces or ()],
    )
    return mark_flaky(trace)


def pack_lines(value: object) -> PackedLines:
    """Check and pack a `lines` object. Most of a trace is these, so no Python code runs for each line."""
    if not isinstance(value, dict):
        raise InvalidTrace("'lines' is not an object")
    try:
        counts = tuple(map(list.__len__, value.values()))
        flat = list(chain.from_iterable(value.values()))
        numbers = np.frombuffer(array("I", flat), np.uint32)
    except (TypeError, OverflowError) as error:
        raise InvalidTrace("'lines' holds something other than lists of line numbers") from error
    if numbers.max(initial=1) > MAX_LINE:
        raise InvalidTrace(f"a line number is not between 1 and {MAX_LINE:,}")
    return PackedLines(tuple(value), counts, numbers)


def _pack_while_parsing(record: dict[str, Any]) -> dict[str, Any]:
    """Pack lines early, to save memory. Errors wait until later, as this may be under an ignored key."""
    if "lines" in record:
        with suppress(InvalidTrace):
            record["lines"] = pack_lines(record["lines"])
    return record


def _records(lines: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        if not line.strip():
            continue
        record = json.loads(line)
        if not isinstance(record, dict):
            raise InvalidTrace("a record is not an object")
        yield record


def _read_header(record: dict[str, Any]) -> _RecordedHeader:
    # The version comes first, because a later one may change any other key.
    version = record.get(FORMAT_KEY)
    if type(version) is not int:
        raise InvalidTrace("the format's version is not a whole number")
    if version > FORMAT_VERSION:
        raise NewerTrace
    return _convert(record, _RecordedHeader)


def _empty_trace(header: _RunHeader) -> Trace:
    """Return a trace that has only the commit, job and attempt of `header`."""
    commit = None
    if header.commit and _COMMIT.fullmatch(header.commit):
        commit = header.commit.lower()
    attempt = 1 if header.attempt is None else header.attempt
    return Trace({}, (), commit=commit, job=header.job or "", attempt=attempt)


def _runner(header: _RunHeader) -> str:
    return "pytest" if header.runner is None else header.runner


def _test_result(record: _TestRecord, paths: dict[str, str], runner: str, folder: str) -> TestResult:
    outcome = _OUTCOMES.get(record.outcome.lower())
    if outcome is None:
        raise InvalidTrace(
            f"a test's outcome is {record.outcome[:20]!r}, not 'passed', 'failed' or 'skipped'"
        )

    frames = []
    for row in (record.traceback or [])[-MAX_FRAMES:]:
        # Some tools do not know where every frame is.
        if row.line and row.path is not None:
            frames.append(Frame(_normalize(row.path), row.line, row.name or ""))

    duration = record.duration
    if not isinstance(duration, int | float) or not 0 <= duration < MAX_DURATION:
        duration = 0

    return TestResult(
        id=record.id,
        outcome=outcome,
        lines=_lines(record.lines, paths),
        duration=duration,
        traceback=tuple(frames),
        exception=record.exception or "",
        folder=folder,
        runner=runner,
        is_measured=record.measured is not False,
    )


def _lines(value: object, paths: dict[str, str]) -> Lines:
    """Convert a `lines` object. `paths` maps each file number, as a string, to its path."""
    packed = value if isinstance(value, PackedLines) else pack_lines(value)
    try:
        return Lines(tuple(map(paths.__getitem__, packed.keys)), packed.counts, packed.numbers)
    except KeyError as error:
        raise InvalidTrace(f"'lines' names file {error.args[0][:20]!r}, which is not in the list") from error


def _normalize(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def _convert(value: object, schema: type[_T]) -> _T:
    # msgspec's own JSON decoder rejects the lone surrogates that stand for non-UTF-8 paths.
    try:
        return msgspec.convert(value, schema)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "'").replace(" - at '$.", " at '")
        raise InvalidTrace(cause[0].lower() + cause[1:]) from error
    except UnicodeEncodeError as error:
        raise InvalidTrace("a key or a value is not valid Unicode") from error


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InvalidTrace(f"it has over {limit:,} {what}")
