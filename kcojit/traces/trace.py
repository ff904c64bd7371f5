"""What a test run did, whichever file it was read from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kcojit.errors import KcojitError
from kcojit.traces.ids import TestId

MODULE = "<module>"

# What a recording could not see. Each code has its explanation in docs/tracing.md.
THREADS_GAP = "threads"  # Before Python 3.12, a thread that native code started ran Python code.
TRACER_GAP = "tracer"  # Before Python 3.12, a debugger or another tool took the trace function.
GAPS = (THREADS_GAP, TRACER_GAP)

# A flaky test failed, then passed when run again. An unrun one is known only from another run.
Outcome = Literal["passed", "failed", "skipped", "flaky", "unfinished", "unrun"]


class Function(NamedTuple):
    path: str
    name: str
    first: int
    last: int


class Frame(NamedTuple):
    path: str
    line: int
    name: str


@dataclass(frozen=True, eq=False, slots=True)
class Lines:
    """Lines of many files in four bytes each: the first `counts[0]` numbers are in `paths[0]`, and so on."""

    paths: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()
    numbers: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))

    def by_path(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        start = 0
        for path, count in zip(self.paths, self.counts, strict=True):
            found.setdefault(path, set()).update(self.numbers[start : start + count].tolist())
            start += count
        return found

    @classmethod
    def join(cls, parts: Iterable["Lines"]) -> "Lines":
        """All the parts' lines. A line may then appear twice."""
        distinct = list({(part.paths, part.counts, part.numbers.tobytes()): part for part in parts}.values())
        if len(distinct) < 2:
            return distinct[0] if distinct else cls()
        return cls(
            tuple(path for part in distinct for path in part.paths),
            tuple(count for part in distinct for count in part.counts),
            np.concatenate([part.numbers for part in distinct]),
        )


@dataclass(frozen=True, slots=True)
class TestResult:
    """One test's run. A file that could not be loaded or compiled counts as a test that failed."""

    __test__ = False  # Or pytest would take this class for tests.

    id: str
    outcome: Outcome
    lines: Lines = field(default_factory=Lines)
    duration: float = 0
    traceback: tuple[Frame, ...] = ()  # Outermost first.
    exception: str = ""
    folder: str = "."  # Where the runner was started, from the root.
    runner: str = "pytest"  # Traces that name no runner are from before there was another.
    is_measured: bool = True  # False if an import found no coverage for it.

    @property
    def parts(self) -> TestId:
        return TestId.parse(self.id)


@dataclass(frozen=True)
class Trace:
    files: dict[str, int | None]  # Each path, with the checksum of the source that was tested if known.
    tests: Sequence[TestResult]
    functions: Sequence[Function] = ()
    import_lines: Lines = field(default_factory=Lines)
    commit: str | None = None
    job: str = ""
    attempt: int = 1
    is_partial: bool = False  # Its recording was cut short, or has gaps.
    replaces: Sequence[str] = ()  # The names of older files, which such a run leaves beside its own.
    gaps: Sequence[str] = ()  # Codes from GAPS.

    def __post_init__(self) -> None:
        if self.gaps:
            object.__setattr__(self, "is_partial", True)


def merge(traces: Sequence[Trace]) -> Trace:
    """The workers, shards and jobs of one commit as one run. Of each job, only the last attempt counts.

    A test that one job saw both pass and fail on this source is flaky, whatever the other jobs saw.
    """
    last_attempt = last_attempts(traces)
    current = [trace for trace in traces if trace.attempt == last_attempt[trace.job]]
    # Where jobs tested different source, that of a failure is the one to know.
    current.sort(key=lambda trace: any(test.outcome == "failed" for test in trace.tests))
    commit = _one_commit(current)
    related = of_commit(traces, commit)
    files = {path: tested for trace in (*related, *current) for path, tested in trace.files.items()}
    flaky = _flaky(trace for trace in related if trace.files.items() <= files.items())
    tests = [test for trace in current for test in trace.tests if test.id not in flaky]
    tests += [replace(test, outcome="flaky") for trace in related for test in trace.tests if test.id in flaky]
    ran = {test.id for test in tests}
    tests += [
        replace(test, outcome="unrun", traceback=(), exception="")
        for trace in related
        for test in trace.tests
        if test.id not in ran and test.outcome != "skipped"
    ]
    # A field that is not named here keeps its value from the last trace, which has a failure if any has.
    return replace(
        current[-1] if current else Trace({}, ()),
        files=files,
        tests=_once_each(tests),
        functions=sorted({function for trace in current for function in trace.functions}),
        import_lines=Lines.join(trace.import_lines for trace in current),
        commit=commit or None,
        is_partial=any(trace.is_partial for trace in current),
        gaps=tuple(sorted({gap for trace in current for gap in trace.gaps})),
        # These tell one file from another, and mean nothing for the whole run.
        job="",
        attempt=1,
        replaces=(),
    )


def last_attempts(traces: Sequence[Trace]) -> dict[str, int]:
    """By job."""
    return {trace.job: trace.attempt for trace in sorted(traces, key=lambda trace: trace.attempt)}


def of_commit(traces: Sequence[Trace], commit: str) -> list[Trace]:
    """Those that name `commit`, abbreviate it, or name none."""
    return [trace for trace in traces if commit.startswith(trace.commit or "")]


def _one_commit(traces: Sequence[Trace]) -> str:
    """Its longest spelling, since a plain trace may abbreviate it. Empty if no trace names one."""
    ids = sorted({trace.commit or "" for trace in traces})
    longest = max(ids, key=len, default="")
    if other := next((id for id in ids if not longest.startswith(id)), None):
        raise KcojitError(
            f"these traces are of different commits ({longest[:10]} and {other[:10]}), so their "
            "lines do not match. Name the traces of one commit, or trace every job again."
        )
    return longest


def _flaky(traces: Iterable[Trace]) -> set[str]:
    """One recorded command may try several Pythons, as tox does, so a pass counts from another attempt."""
    attempts: dict[tuple[str, str, Outcome], set[int | None]] = {}
    for trace in traces:
        is_recorded = any(tested is not None for tested in trace.files.values())
        for test in trace.tests:
            attempt = trace.attempt if is_recorded or test.outcome != "passed" else None
            attempts.setdefault((trace.job, test.id, test.outcome), set()).add(attempt)
    return {
        id
        for (job, id, outcome), when in attempts.items()
        if outcome == "flaky" or (outcome == "failed" and attempts.get((job, id, "passed"), set()) - when)
    }


def _once_each(tests: Iterable[TestResult]) -> list[TestResult]:
    """A test that ends alike in several jobs is one piece of evidence."""
    repeats: dict[tuple[str, str], list[TestResult]] = {}
    for test in tests:
        repeats.setdefault((test.id, test.outcome), []).append(test)
    return [
        replace(runs[0], lines=Lines.join(run.lines for run in runs)) if len(runs) > 1 else runs[0]
        for _, runs in sorted(repeats.items())
    ]
