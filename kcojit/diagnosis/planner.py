"""The highest-probability planner: which test to run next, and when to stop (Elmishali, Stern and Kalech)."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from kcojit.arrays import Floats
from kcojit.diagnosis.result import Diagnosis
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.traces.trace import Function, Lines, TestResult, Trace

_Spans = dict[tuple[str, int], Function]  # By name, and by place among those of that name.
_Mover = Callable[[int], range]  # Where a line is now.


def with_unrun(current: Trace, earlier: Trace) -> Trace:
    """`current`, and as unrun tests the others of `earlier`. Their old verdicts count for nothing."""
    before, now = _spans(earlier), _spans(current)
    moves = {
        path: _mover(spans, now[path]) for path, spans in before.items() if now.get(path, spans) != spans
    }
    ran = {test.id for test in current.tests}
    unrun = {
        test.id: TestResult(test.id, "unrun", _moved(test.lines, moves), test.duration, folder=test.folder)
        for test in earlier.tests
        if test.id not in ran and test.outcome not in ("skipped", "flaky", "unfinished")
    }
    files = dict.fromkeys(earlier.files) | current.files
    return replace(current, files=files, tests=[*current.tests, *unrun.values()])


def _spans(trace: Trace) -> dict[str, _Spans]:
    spans: dict[str, _Spans] = defaultdict(dict)
    seen: dict[tuple[str, str], int] = defaultdict(int)
    for function in sorted(trace.functions, key=lambda function: function.first):
        spans[function.path][function.name, seen[function.path, function.name]] = function
        seen[function.path, function.name] += 1
    return spans


def _mover(before: _Spans, now: _Spans) -> _Mover:
    """Lines move with their function. In one that changed its length, a line may now be any."""

    @cache
    def move(line: int) -> range:
        for key, old in reversed(before.items()):  # The innermost first.
            if old.first <= line <= old.last and (new := now.get(key)):
                if new.last - new.first != old.last - old.first:
                    return range(new.first, new.last + 1)
                return range(line + new.first - old.first, line + new.first - old.first + 1)
        return range(0)

    return move


def _moved(lines: Lines, moves: dict[str, _Mover]) -> Lines:
    if moves.keys().isdisjoint(lines.paths):
        return lines
    parts = np.split(lines.numbers, np.cumsum(lines.counts)[:-1])
    for place, path in enumerate(lines.paths):
        if path in moves:
            spans = set(map(moves[path], parts[place].tolist()))
            parts[place] = np.array([line for span in spans for line in span], np.uint32)
    return Lines(lines.paths, tuple(map(len, parts)), np.concatenate(parts))


ENOUGH = 0.7

_CERTAIN = 1 - 1e-9
_MIN_SPLIT = 1e-3  # Of all the doubt, the share that a test must set apart from the rest.

Goal = Literal["file", "function"]
Stop = Literal["confident", "no_suspect", "no_telling_test", "cannot_run", "limit"]


@dataclass(frozen=True)
class Search:
    diagnosis: Diagnosis
    steps: tuple[TestResult, ...]  # The tests that the planner had run, in order.
    stop: Stop


def next_tests(tests: Sequence[TestResult], spectrum: Spectrum, health: Floats) -> tuple[str, ...]:
    """The tests without a verdict that run some of the lines in doubt, but not all of them.

    Those that run the likeliest line come first, and among them the one that best halves the doubt.
    """
    doubt = health * (health < _CERTAIN)
    total = doubt.sum()
    ranked = []
    for test in tests if total else ():
        if test.outcome == "unrun":
            reached = doubt[np.unique(spectrum.lines_run_by(test))]
            share = reached.sum() / total
            if (split := round(min(share, 1 - share), 9)) >= _MIN_SPLIT:
                ranked.append((-round(reached.max(), 12), -split, test.duration, test.id))
    return tuple(id for *_, id in sorted(ranked))


def confidence(diagnosis: Diagnosis, goal: Goal) -> float:
    """The chance of the best set of files or, with a function for each fault, of the least sure of those."""
    if not diagnosis.explanations:
        return 0.0
    if goal == "file":
        return diagnosis.explanations[0].probability
    return min(cause.suspect.probability for cause in diagnosis.causes)


def troubleshoot(
    trace: Trace,
    diagnose: Callable[[Trace], Diagnosis],
    run_first: Callable[[Sequence[str]], Trace],
    *,
    most_tests: int,
    goal: Goal = "file",
) -> Search:
    """Run the most telling of `trace`'s unrun tests and diagnose again, until a diagnosis is likely enough.

    `run_first` runs the first test that it can of those named, and returns a trace of that alone.
    """
    steps: list[TestResult] = []
    while True:
        diagnosis = diagnose(trace)
        if stop := _reason_to_stop(diagnosis, goal, most_tests - len(steps)):
            return Search(diagnosis, tuple(steps), stop)
        news = run_first(diagnosis.next_tests)
        ran = {test.id: test for test in news.tests}
        place = next((place for place, id in enumerate(diagnosis.next_tests) if id in ran), None)
        if place is None:
            return Search(diagnosis, tuple(steps), "cannot_run")
        steps.append(ran[diagnosis.next_tests[place]])
        trace = updated(trace, news, forget=diagnosis.next_tests[:place])


def updated(trace: Trace, news: Trace, forget: Sequence[str]) -> Trace:
    """`trace`, in which whatever `news` tells of a test or a file replaces what was known."""
    outdated = {*forget, *(test.id for test in news.tests)}
    described = {function.path for function in news.functions}
    return replace(
        trace,
        files=trace.files | news.files,
        tests=[*(test for test in trace.tests if test.id not in outdated), *news.tests],
        functions=[*(each for each in trace.functions if each.path not in described), *news.functions],
        import_lines=Lines.join([trace.import_lines, news.import_lines]),
    )


def _reason_to_stop(diagnosis: Diagnosis, goal: Goal, tests_left: int) -> Stop | None:
    if not diagnosis.explanations:
        return "no_suspect"
    if confidence(diagnosis, goal) > ENOUGH:
        return "confident"
    if not diagnosis.next_tests:
        return "no_telling_test"
    return None if tests_left > 0 else "limit"
