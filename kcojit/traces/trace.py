"""A trace, which says what each test of a run did, and how the traces of one commit are merged."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kcojit.errors import KcojitError
from kcojit.traces.ids import TestId
from kcojit.traces.reruns import Experiments

MODULE = "<module>"

# A gap is code that the recorder could not see. docs/tracing.md explains each kind.
THREADS_GAP = "threads"  # Before Python 3.12, a thread that native code started ran Python code.
TRACER_GAP = "tracer"  # Before Python 3.12, a debugger or another tool took the trace function.
GAPS = (THREADS_GAP, TRACER_GAP)

# A flaky test both failed and passed: see _find_flaky(). An unrun test is known only from another run.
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
    """The line numbers of many files, in four bytes each.

    `numbers` has the shape (sum(counts),). Its first `counts[0]` items are lines of `paths[0]`, and so on.
    """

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
        """Concatenate the parts, leaving out identical ones. A line may still appear twice."""
        distinct = {}
        for part in parts:
            distinct[part.paths, part.counts, part.numbers.tobytes()] = part
        if len(distinct) <= 1:
            return next(iter(distinct.values()), cls())

        paths: list[str] = []
        counts: list[int] = []
        numbers = []
        for part in distinct.values():
            paths += part.paths
            counts += part.counts
            numbers.append(part.numbers)
        return cls(tuple(paths), tuple(counts), np.concatenate(numbers))


@dataclass(frozen=True, slots=True)
class TestResult:
    """The result of one test. A file that could not be loaded or compiled counts as a failed test."""

    __test__ = False  # Stops pytest from collecting this class.

    id: str
    outcome: Outcome
    lines: Lines = field(default_factory=Lines)
    duration: float = 0
    traceback: tuple[Frame, ...] = ()  # Outermost first.
    exception: str = ""
    folder: str = "."  # Where the runner was started, relative to the repository's root.
    runner: str = "pytest"  # Also for a trace that names no runner.
    is_measured: bool = True  # False if an import found no coverage for it.

    @property
    def parts(self) -> TestId:
        return TestId.parse(self.id)


@dataclass(frozen=True)
class Trace:
    """The tests of one trace file, or of several after merge()."""

    files: dict[str, int | None]  # Each path, with the checksum of its tested source if that is known.
    tests: Sequence[TestResult]
    functions: Sequence[Function] = ()
    import_lines: Lines = field(default_factory=Lines)
    commit: str | None = None
    job: str = ""
    attempt: int = 1
    is_partial: bool = False  # The recording ended early, or has gaps.
    replaces: Sequence[str] = ()  # The names of older trace files, which a killed run leaves behind.
    gaps: Sequence[str] = ()  # Codes from GAPS.
    experiments: Sequence[Experiments] = ()  # One record for each job that ran `kcojit explain`.

    def __post_init__(self) -> None:
        if self.gaps:
            object.__setattr__(self, "is_partial", True)

    @property
    def is_recorded(self) -> bool:
        """Whether kcojit's recorder wrote this trace. The plain format has no checksums."""
        return any(checksum is not None for checksum in self.files.values())

    @property
    def failures(self) -> list[TestResult]:
        """The tests that failed or never finished."""
        return [test for test in self.tests if test.outcome in ("failed", "unfinished")]

    def ids_with(self, outcome: Outcome) -> set[str]:
        return {test.id for test in self.tests if test.outcome == outcome}


def merge(traces: Sequence[Trace]) -> Trace:
    """Merge the workers, shards and jobs of one commit. Only the last attempt of each job gives results."""
    last_attempt = last_attempts(traces)
    current = [trace for trace in traces if trace.attempt == last_attempt[trace.job]]
    # Traces with a failure go last, so that their checksums win if the jobs tested different source.
    current.sort(key=lambda trace: bool(trace.ids_with("failed")))
    commit = _common_commit(current)
    all_attempts = of_commit(traces, commit)

    files: dict[str, int | None] = {}
    for trace in (*all_attempts, *current):
        files.update(trace.files)
    same_source = [trace for trace in all_attempts if trace.files.items() <= files.items()]
    flaky = _find_flaky(same_source)

    functions: set[Function] = set()
    gaps: set[str] = set()
    for trace in current:
        functions.update(trace.functions)
        gaps.update(trace.gaps)

    # A field that is not named below keeps its value from the last trace.
    last = current[-1] if current else Trace({}, ())
    return replace(
        last,
        files=files,
        tests=_merge_tests(current, all_attempts, flaky),
        functions=sorted(functions),
        import_lines=Lines.join(trace.import_lines for trace in current),
        commit=commit or None,
        is_partial=any(trace.is_partial for trace in current),
        gaps=tuple(sorted(gaps)),
        experiments=[record for trace in current for record in trace.experiments],
        # These describe one file, and mean nothing for the whole run.
        job="",
        attempt=1,
        replaces=(),
    )


def mark_flaky(trace: Trace) -> Trace:
    """Mark the failures of the tests that this trace alone shows to be flaky."""
    flaky = _find_flaky([trace])
    tests = []
    for test in trace.tests:
        if test.outcome == "failed" and test.id in flaky:
            tests.append(replace(test, outcome="flaky"))
        else:
            tests.append(test)
    return replace(trace, tests=tests)


def last_attempts(traces: Sequence[Trace]) -> dict[str, int]:
    """Return the number of each job's last attempt."""
    last: dict[str, int] = {}
    for trace in traces:
        last[trace.job] = max(trace.attempt, last.get(trace.job, trace.attempt))
    return last


def of_commit(traces: Sequence[Trace], commit: str) -> list[Trace]:
    """Return the traces that name `commit`, an abbreviation of it, or no commit."""
    return [trace for trace in traces if commit.startswith(trace.commit or "")]


def _common_commit(traces: Sequence[Trace]) -> str:
    """Return the traces' commit in its least abbreviated form, or an empty string if none names one."""
    commits = sorted({trace.commit or "" for trace in traces})
    longest = max(commits, key=len, default="")
    for commit in commits:
        if not longest.startswith(commit):
            raise KcojitError(
                f"these traces are of different commits ({longest[:10]} and {commit[:10]}), so their "
                "lines do not match. Name the traces of one commit, or trace every job again."
            )
    return longest


def _find_flaky(traces: Sequence[Trace]) -> set[str]:
    """Return the ids of the tests that failed, and also passed when the same job ran them again.

    There is one exception. One recorded command may start a process for each of several Pythons, as tox
    does. So a pass in another process of the attempt that failed is not a second run of the same test.
    """
    failures = [trace.ids_with("failed") for trace in traces]
    failed_attempts: dict[tuple[str, str], set[int]] = {}
    for trace, failed in zip(traces, failures, strict=True):
        for test_id in failed:
            failed_attempts.setdefault((trace.job, test_id), set()).add(trace.attempt)

    flaky: set[str] = set()
    for trace, failed in zip(traces, failures, strict=True):
        flaky |= trace.ids_with("flaky")
        is_recorded = trace.is_recorded
        for test_id in trace.ids_with("passed"):
            attempts = failed_attempts.get((trace.job, test_id))
            if attempts is None:
                continue
            is_other_process = is_recorded and trace.attempt in attempts and test_id not in failed
            if not is_other_process:
                flaky.add(test_id)
    return flaky


def _merge_tests(current: list[Trace], all_attempts: list[Trace], flaky: set[str]) -> list[TestResult]:
    """Return the last attempts' results, the flaky tests, and the tests that only earlier attempts ran."""
    tests = [test for test in _all_tests(current) if test.id not in flaky]
    has_result = {test.id for test in tests}
    for test in _all_tests(all_attempts):
        if test.id in flaky:
            tests.append(replace(test, outcome="flaky"))
        elif test.id not in has_result and test.outcome != "skipped":
            tests.append(replace(test, outcome="unrun", traceback=(), exception=""))
    return _deduplicate(tests)


def _all_tests(traces: Iterable[Trace]) -> Iterator[TestResult]:
    for trace in traces:
        yield from trace.tests


def _deduplicate(tests: Iterable[TestResult]) -> list[TestResult]:
    """Keep one result for a test that has the same outcome in several jobs, with the lines of all."""
    groups: dict[tuple[str, str], list[TestResult]] = {}
    for test in tests:
        groups.setdefault((test.id, test.outcome), []).append(test)

    results = []
    for key in sorted(groups):
        group = groups[key]
        # A run under a coverage tool may lack the traceback that its second run has.
        result = max(group, key=lambda test: bool(test.traceback))
        if len(group) > 1:
            result = replace(result, lines=Lines.join(test.lines for test in group))
        results.append(result)
    return results
