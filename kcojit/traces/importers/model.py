"""What the readers find. Paths start at the project's root, and names are still as the tools wrote them."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

Covered = dict[str, "array[int]"]  # Line numbers by path.
Outcome = Literal["failed", "flaky", "passed", "skipped"]

_WORST_FIRST = ("failed", "flaky", "passed", "skipped")


def nothing_covered() -> Covered:
    return defaultdict(lambda: array("I"))


def union(parts: Iterable[Covered]) -> Covered:
    together = nothing_covered()
    for covered in parts:
        for path, lines in covered.items():
            together[path].extend(lines)
    return together


class Span(NamedTuple):
    name: str
    first: int
    last: int | None  # Not every tool knows where a function ends.


@dataclass
class Measurement:
    """The lines that a coverage file lists under one name."""

    name: str
    file: Path
    file_label: str = ""  # The part of the file's path that may name a test.
    covered: Covered = field(default_factory=nothing_covered)


@dataclass
class Coverage:
    measurements: list[Measurement] = field(default_factory=list)
    at_import: Covered = field(default_factory=nothing_covered)
    functions: dict[str, set[Span]] = field(default_factory=lambda: defaultdict(set))
    run_as_python: set[str] = field(default_factory=set)  # Files whose line numbers are Python's.
    is_from_pytest: bool = False
    has_declared_names: bool = False  # Function names come from a compiler, so they hold no values.


@dataclass(frozen=True)
class Case:
    """One entry of a test report. Its names may hold values, and so secrets."""

    owner: str  # Its class, or the like.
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
    """A test, or a group that was measured as one, and what it ran."""

    case: Case
    covered: Covered | None  # None if no coverage was matched to it.


def as_one(cases: list[Case]) -> Case:
    """Return the first case with the worst outcome, and the time of them all."""
    worst = min(cases, key=lambda case: _WORST_FIRST.index(case.outcome))
    return replace(worst, duration=sum(case.duration for case in cases))
