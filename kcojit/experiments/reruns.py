"""Running failing tests in the scratch copy, within a time budget, and keeping the record of every run."""

import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from kcojit.experiments.built_files import ReadWatcher, built_files
from kcojit.experiments.change import Change, Files
from kcojit.experiments.conclusion import Observations
from kcojit.experiments.scratch import ScratchCopy
from kcojit.runners.launch import RunOptions, rerun
from kcojit.runners.protocol import Invocation, Selection
from kcojit.traces.reading import parse_trace
from kcojit.traces.reruns import MAX_RERUNS, Experiments, Rerun, State
from kcojit.traces.trace import TestResult, Trace, merge

# A run hangs if it takes this many times as long as expected, plus these seconds.
HANG_FACTOR = 4
HANG_SECONDS = 5

Progress = Callable[[str], None]


class BudgetSpentError(Exception):
    """The time for experiments has run out."""


@dataclass(frozen=True)
class FirstRun:
    trace: Trace
    invocations: Sequence[Invocation]
    seconds: float
    may_build: bool = True  # The command may have built files before it ran the tests.


class Rerunner:
    """Tests are given by their indices in `failing`, which are the same as in `experiments.tests`."""

    def __init__(
        self,
        first_run: FirstRun,
        failing: Sequence[TestResult],
        copy: ScratchCopy,
        experiments: Experiments,
        deadline: float,
        progress: Progress,
    ) -> None:
        self.failing = failing
        self.observations = Observations(experiments)
        self._first_run = first_run
        self._copy = copy
        self._experiments = experiments
        self._deadline = deadline
        self._progress = progress
        self._slowest_overhead: float | None = None
        self._durations = {test.id: test.duration for test in first_run.trace.tests}
        self._hung = {test.id for test in failing if test.outcome == "unfinished"}

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def has_time_for_context(self) -> bool:
        """Whether a run of the earlier tests too is likely to end within the budget."""
        return self._first_run.seconds < self.seconds_left

    def watch_built_files(self, change: Change) -> ReadWatcher:
        is_java = any(test.runner.startswith(("mvn", "gradle")) for test in self.failing)
        return ReadWatcher(
            self._copy.root, built_files(change, self._copy.untracked, runs_java_build=is_java)
        )

    def run(
        self,
        state: State,
        files: Files,
        tests: Collection[int],
        label: str,
        *,
        is_recorded: bool = False,
        must_pass: Sequence[str] = (),
    ) -> Trace:
        """Run the tests with `files` written over the checkout's. A failing `must_pass` test fails all."""
        if len(self._experiments.reruns) >= MAX_RERUNS:
            raise BudgetSpentError
        self._copy.prepare(files)
        ids = [self.failing[test].id for test in tests]
        traces = []
        for invocation, selection in self._selections(ids, must_pass, in_context=state.in_context):
            traces += self._run_selection(invocation, selection, is_recorded=is_recorded)
        trace = merge(traces)

        outcomes: dict[str, list[int]] = {"passed": [], "failed": [], "failed_differently": []}
        breaks_others = any(test.id in must_pass and test.outcome != "passed" for test in trace.tests)
        by_id = {test.id: test for test in trace.tests}
        for test in sorted(tests):
            first = self.failing[test]
            for outcome in _compare(first, by_id.get(first.id), is_same_code=not files):
                outcomes["failed_differently" if breaks_others else outcome].append(test)
        passed, failed, failed_differently = map(tuple, outcomes.values())
        self._experiments.reruns.append(Rerun(state, passed, failed, failed_differently, is_recorded))
        self.observations = Observations(self._experiments)

        result = f"{len(passed)} of {len(ids)} pass" if any(outcomes.values()) else "the tests did not run"
        self._progress(f"experiment {len(self._experiments.reruns)}, {label}: {result}")
        return trace

    def _selections(
        self, ids: Sequence[str], must_pass: Sequence[str], *, in_context: bool
    ) -> list[tuple[Invocation, Selection]]:
        """Each test runs as it did where it first failed."""
        selections = []
        left = set(ids)
        for invocation in self._first_run.invocations:
            order = list(invocation.tests)
            own = [id for id in order if id in left and invocation.tests[id].has_failed]
            if not own:
                continue
            left.difference_update(own)
            if in_context:
                selection = Selection("in_context", order[: order.index(own[-1]) + 1], invocation.tests)
            else:
                own += [id for id in must_pass if id in invocation.tests]
                # A test that hangs would keep the later ones from running.
                selection = Selection("only", sorted(own, key=self._hung.__contains__), invocation.tests)
            selections.append((invocation, selection))
        return selections

    def _run_selection(
        self, invocation: Invocation, selection: Selection, *, is_recorded: bool
    ) -> list[Trace]:
        test_seconds = sum(self._durations.get(id, 0) for id in selection.ids if id not in self._hung)
        limit = self._time_limit(test_seconds, selection)
        timeout = min(limit, self.seconds_left)
        if timeout <= 0:
            raise BudgetSpentError
        options = RunOptions(
            log=subprocess.DEVNULL,
            timeout=timeout,
            environment=self._copy.environment,
            selection=selection,
            records_lines=is_recorded,
        )
        output = self._copy.root.parent.with_name("traces")
        shutil.rmtree(output, ignore_errors=True)
        started = time.monotonic()
        recording = rerun(invocation, self._copy.original, self._copy.root, output, options)
        seconds = time.monotonic() - started
        if recording.interrupted:
            raise KeyboardInterrupt
        if recording.timed_out and timeout < limit:
            raise BudgetSpentError  # It may not have hung.

        traces = [parse_trace(path.read_bytes(), "a rerun's trace") for path in recording.files]
        ran = {test.id for trace in traces for test in trace.tests}
        if not recording.timed_out and ran.issuperset(selection.ids):
            overhead = max(seconds - test_seconds, 0)
            self._slowest_overhead = max(self._slowest_overhead or 0, overhead)
        return traces

    def _time_limit(self, test_seconds: float, selection: Selection) -> float:
        """Until a rerun has finished, only the first run tells how long the runner takes to start."""
        if self._slowest_overhead is None or selection.mode == "in_context":
            return 2 * self._first_run.seconds + 2 * HANG_SECONDS
        return HANG_FACTOR * (self._slowest_overhead + test_seconds) + HANG_SECONDS


def _compare(first: TestResult, again: TestResult | None, *, is_same_code: bool) -> list[str]:
    if again is None or again.outcome == "skipped":
        return []
    if again.outcome == "passed":
        return ["passed"]
    if again.outcome == "flaky":  # The runner retried it.
        return ["passed", "failed"]
    is_same = (again.outcome, again.exception) == (first.outcome, first.exception)
    if is_same and is_same_code and first.outcome == "failed":
        # A test that stops at another of its lines fails because of the copy, and would on the base too.
        is_same = _stops_at_same_line(first, again)
    return ["failed" if is_same else "failed_differently"]


def _stops_at_same_line(first: TestResult, again: TestResult) -> bool:
    if not first.traceback or not again.traceback or first.traceback[0].path != again.traceback[0].path:
        return True  # The tracebacks cannot be compared.
    return first.traceback[0].line == again.traceback[0].line
