"""The highest-probability planner: which test to run next, and when to stop (Elmishali, Stern and Kalech)."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Literal

import numpy as np

from kcojit.arrays import Floats
from kcojit.diagnosis.result import Diagnosis
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.traces.trace import Function, Lines, TestResult, Trace

CONFIDENT = 0.7  # The search stops above this probability.
MIN_SPLIT = 1e-3  # The share of the uncertain lines' probability that a test must separate from the rest.

_CERTAIN = 1 - 1e-9

Goal = Literal["file", "function"]
Stop = Literal["confident", "no_suspect", "no_telling_test", "cannot_run", "limit"]  # As in the JSON.
_Functions = dict[tuple[str, int], Function]  # By name, and by position among those of that name.
_LineMap = Callable[[int], range]  # From an old line number to where the line may be now.


@dataclass(frozen=True)
class Search:
    diagnosis: Diagnosis
    steps: tuple[TestResult, ...]  # The tests that the planner ran, in order.
    stop: Stop


def troubleshoot(
    trace: Trace,
    diagnose: Callable[[Trace], Diagnosis],
    run_first: Callable[[Sequence[str]], Trace],
    *,
    max_tests: int,
    goal: Goal = "file",
) -> Search:
    """Run the most informative of the trace's unrun tests and diagnose again, until the result is clear.

    `run_first` runs the first test that it can of those named, and returns a trace of that test alone.
    """
    steps: list[TestResult] = []
    while True:
        diagnosis = diagnose(trace)
        stop = _reason_to_stop(diagnosis, goal, max_tests - len(steps))
        if stop:
            return Search(diagnosis, tuple(steps), stop)

        new_trace = run_first(diagnosis.next_tests)
        results = {test.id: test for test in new_trace.tests}
        for position, id in enumerate(diagnosis.next_tests):
            if id in results:
                steps.append(results[id])
                trace = _updated(trace, new_trace, forget=diagnosis.next_tests[:position])
                break
        else:
            return Search(diagnosis, tuple(steps), "cannot_run")


def next_tests(tests: Sequence[TestResult], spectrum: Spectrum, probabilities: Floats) -> tuple[str, ...]:
    """Return the unrun tests that run some of the uncertain lines, but not all of them.

    Those that run the likeliest line come first, and among them the one that splits the lines most evenly.
    `probabilities` has shape (suspect lines,).
    """
    uncertain = probabilities * (probabilities < _CERTAIN)
    total = uncertain.sum()
    if not total:
        return ()
    ranked = []
    for test in tests:
        if test.outcome != "unrun":
            continue
        reached = uncertain[np.unique(spectrum.lines_run_by(test))]
        share = reached.sum() / total
        split = round(min(share, 1 - share), 9)
        if split >= MIN_SPLIT:
            ranked.append((-round(reached.max(), 12), -split, test.duration, test.id))
    return tuple(id for *_, id in sorted(ranked))


def confidence(diagnosis: Diagnosis, goal: Goal) -> float:
    """Return the probability of the best set of files, or of the least likely of the causes' functions.

    It assumes that the cause is in the traced source, since more tests can only separate those suspects.
    """
    if not diagnosis.functions:
        return 0.0
    if goal == "function":
        return min(cause.suspect.probability for cause in diagnosis.causes) / diagnosis.in_source
    source = {function.path for function in diagnosis.functions}
    best = next(each for each in diagnosis.explanations if source.issuperset(each.files))
    return best.probability / diagnosis.in_source


def with_unrun(current: Trace, earlier: Trace) -> Trace:
    """Add the other tests of `earlier` to `current` as unrun tests. Their old outcomes are dropped."""
    new_functions = _functions_by_file(current)
    line_maps = {}
    for path, old_functions in _functions_by_file(earlier).items():
        if path in new_functions and new_functions[path] != old_functions:
            line_maps[path] = _line_map(old_functions, new_functions[path])

    ran = {test.id for test in current.tests}
    unrun = {}
    for test in earlier.tests:
        if test.id not in ran and test.outcome not in ("skipped", "flaky", "unfinished"):
            lines = _moved(test.lines, line_maps)
            unrun[test.id] = replace(test, outcome="unrun", lines=lines, traceback=(), exception="")
    files = dict.fromkeys(earlier.files) | current.files
    return replace(current, files=files, tests=[*current.tests, *unrun.values()])


def _reason_to_stop(diagnosis: Diagnosis, goal: Goal, tests_left: int) -> Stop | None:
    if not diagnosis.functions:
        return "no_suspect"
    if confidence(diagnosis, goal) > CONFIDENT:
        return "confident"
    if not diagnosis.next_tests:
        return "no_telling_test"
    if tests_left <= 0:
        return "limit"
    return None


def _updated(trace: Trace, new_trace: Trace, forget: Sequence[str]) -> Trace:
    """Replace the tests and files of `trace` that `new_trace` has too, and drop the tests to `forget`."""
    outdated_tests = {test.id for test in new_trace.tests}.union(forget)
    outdated_files = {function.path for function in new_trace.functions}
    tests = [test for test in trace.tests if test.id not in outdated_tests]
    functions = [function for function in trace.functions if function.path not in outdated_files]
    return replace(
        trace,
        files=trace.files | new_trace.files,
        tests=[*tests, *new_trace.tests],
        functions=[*functions, *new_trace.functions],
        import_lines=Lines.join([trace.import_lines, new_trace.import_lines]),
    )


def _functions_by_file(trace: Trace) -> dict[str, _Functions]:
    files: dict[str, _Functions] = defaultdict(dict)
    seen: dict[tuple[str, str], int] = defaultdict(int)
    for function in sorted(trace.functions, key=lambda function: function.first):
        position = seen[function.path, function.name]
        files[function.path][function.name, position] = function
        seen[function.path, function.name] += 1
    return files


def _line_map(old_functions: _Functions, new_functions: _Functions) -> _LineMap:
    """Move lines with their function. If its length changed, a line may now be any of its lines."""

    @cache
    def move(line: int) -> range:
        for key, old in reversed(old_functions.items()):  # The innermost first.
            new = new_functions.get(key)
            if new is None or not old.first <= line <= old.last:
                continue
            if new.last - new.first != old.last - old.first:
                return range(new.first, new.last + 1)
            new_line = line + new.first - old.first
            return range(new_line, new_line + 1)
        return range(0)

    return move


def _moved(lines: Lines, line_maps: dict[str, _LineMap]) -> Lines:
    if line_maps.keys().isdisjoint(lines.paths):
        return lines
    parts = np.split(lines.numbers, np.cumsum(lines.counts)[:-1])
    for position, path in enumerate(lines.paths):
        if path in line_maps:
            ranges = set(map(line_maps[path], parts[position].tolist()))
            parts[position] = np.fromiter(chain.from_iterable(ranges), np.uint32)
    return Lines(lines.paths, tuple(map(len, parts)), np.concatenate(parts))
