"""What the readers share: the records that they return, and opening other tools' files within limits."""

import math
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from kcojit.errors import KcojitError
from kcojit.traces.formats import MAX_TESTS

Covered = dict[str, "array[int]"]  # Line numbers by path.
Outcome = Literal["failed", "flaky", "passed", "skipped"]

_WORST_FIRST = ("failed", "flaky", "passed", "skipped")

MAX_BYTES = 512 * 2**20
MAX_LINE_LENGTH = 2**22
MAX_FILES = 100_000

# The JUnit reader has already replaced the control characters that XML forbids.
_COLOR = re.compile(r"[\x1b\ufffd]\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ufffd]")
_SPLIT_HINT = "Split the suite into several jobs."


class MalformedError(ValueError):
    """A file is not in the expected format. The message is written to follow the file's name."""


class FunctionSpan(NamedTuple):
    name: str
    first: int
    last: int | None  # Not every tool knows where a function ends.


def empty_covered() -> Covered:
    return defaultdict(lambda: array("I"))


@dataclass
class Measurement:
    """The lines that a coverage file lists under one name."""

    name: str
    file: Path
    file_label: str = ""  # The part of the file's path that may name a test.
    covered: Covered = field(default_factory=empty_covered)


@dataclass
class ImportedCoverage:
    """Everything that was read from the coverage files."""

    measurements: list[Measurement] = field(default_factory=list)
    at_import: Covered = field(default_factory=empty_covered)
    functions: dict[str, set[FunctionSpan]] = field(default_factory=lambda: defaultdict(set))
    run_as_python: set[str] = field(default_factory=set)  # Files whose line numbers are Python's.
    is_from_pytest: bool = False
    has_declared_names: bool = False  # Function names come from a compiler, so they hold no values.


@dataclass(frozen=True)
class Case:
    """One entry of a test report. Its names may hold values, and so secrets."""

    owner: str  # The test's class, or what the runner reports in its place.
    name: str
    outcome: Outcome
    duration: float = 0
    exception: str = ""
    suites: tuple[str, ...] = ()  # Outermost first.
    file: str = ""
    report: Path = Path()
    report_label: str = ""  # The part of the report's path that may name a test.
    position: int = 0  # Among the entries of all reports.
    suite_number: int = 0  # Tells apart suites that have the same name.
    runner: Literal["pytest", "unittest", "go", "javascript", "unknown"] = "unknown"


class Observation(NamedTuple):
    """A test, or a group of tests that was measured as one, and the lines that it ran."""

    case: Case
    covered: Covered | None  # None if no coverage was matched to it.


def union(parts: Iterable[Covered]) -> Covered:
    together = empty_covered()
    for covered in parts:
        for path, lines in covered.items():
            together[path].extend(lines)
    return together


def combine_cases(cases: list[Case]) -> Case:
    """Return the first case with the worst outcome, with the total duration of all the cases."""
    worst = min(cases, key=lambda case: _WORST_FIRST.index(case.outcome))
    return replace(worst, duration=sum(case.duration for case in cases))


@contextmanager
def checked_input(path: Path, kind: str, max_bytes: int = MAX_BYTES) -> Iterator[None]:
    """Check a file's size, and turn errors in reading it into one line. `kind` is like 'an LCOV file'."""
    try:
        if path.stat().st_size > max_bytes:
            raise KcojitError(f"{path} holds over {max_bytes // 2**20} MiB. {_SPLIT_HINT}")
        if not path.is_file():
            raise MalformedError("it is not a regular file")
        yield
    except OSError as error:
        raise KcojitError(f"cannot read {path}: {error.strerror}. Name {kind}.") from error
    except UnicodeDecodeError as error:
        raise KcojitError(f"{path} is not UTF-8 text. Name {kind}, saved as UTF-8.") from error
    except MemoryError as error:
        raise KcojitError(f"there is not enough memory for {path}. {_SPLIT_HINT}") from error
    except MalformedError as error:
        raise KcojitError(f"{path} is not {kind}: {error}. Have the tool write it again.") from error


def check_test_count(count: int) -> None:
    if count > MAX_TESTS:
        raise KcojitError(f"there are over {MAX_TESTS:,} tests. {_SPLIT_HINT}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, with their numbers."""
    with path.open(encoding="utf-8") as file:
        read_line = partial(file.readline, MAX_LINE_LENGTH + 1)
        for number, line in enumerate(iter(read_line, ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise MalformedError(f"line {number} has over {MAX_LINE_LENGTH:,} characters")
            text = line.removeprefix("\ufeff").strip()  # Concatenated files may each have a BOM.
            if text:
                yield number, text


def labelled_files(places: Sequence[Path], suffixes: tuple[str, ...]) -> dict[Path, str]:
    """Return the files in `places`, each with the part of its path that differs from the others."""
    files: list[Path] = []
    for place in places:
        if place.is_dir():
            files += _files_in(place, suffixes)
        else:
            files.append(place)
    if len(files) > MAX_FILES:
        raise KcojitError(f"there are over {MAX_FILES:,} files to read. {_SPLIT_HINT}")
    if len(files) > 1 and len({file.name for file in files}) == 1:  # As in test_add/lcov.info.
        names = [file.absolute().parent for file in files]
    else:
        names = [file.absolute().with_name(file.stem) for file in files]
    shared = os.path.commonpath([name.parent for name in names])
    return {file: name.relative_to(shared).as_posix() for file, name in zip(files, names, strict=True)}


def clean_name(name: str) -> str:
    """Return a test's name without terminal colors and control characters."""
    return _CONTROL.sub(" ", _COLOR.sub("", name)).strip()


def parse_duration(text: str) -> float:
    """Parse a duration. Durations only break ties, so one that cannot be parsed counts as zero."""
    try:
        number = float(text)
    except ValueError:
        return 0
    return number if math.isfinite(number) else 0


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    found = []
    for path in folder.rglob("[!.]*"):  # macOS puts a ._NAME beside each file of an archive.
        if path.suffix.lower() in suffixes and path.is_file():
            found.append(path)
    if not found:
        raise KcojitError(f"{folder} holds no {' or '.join(suffixes)} file. Name the files themselves.")
    return sorted(found)
