"""Searching for a small set of hunks whose undoing makes failing tests pass.

The ranking sets the order. The likeliest functions are tried alone, and then delta debugging looks for a
combination. A run in which a test cannot be loaded counts as not passing.
"""

from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

from kcojit.diagnosis.result import Diagnosis
from kcojit.experiments.conclusion import MAX_CONFIRMED_PLACES
from kcojit.experiments.hunks import Group, Hunks
from kcojit.history.paths import FileKind, classify
from kcojit.traces.trace import MODULE

MAX_SINGLE_TRIES = 4
MAX_HUNK_TRIES = 2
MAX_CAUSES = 3
MAX_SEARCH_RUNS = 24

_PROSE_SUFFIXES = (".md", ".rst", ".adoc")

PassingTests = Callable[[Group], Set[int]]  # Runs the tests with these hunks undone.


class Fix(NamedTuple):
    undone: Group
    tests: frozenset[int]  # They pass.


class _TooManyRunsError(Exception):
    """The search has used its share of the runs."""


class HunkSearch:
    def __init__(self, hunks: Hunks, diagnosis: Diagnosis, passing_tests: PassingTests) -> None:
        self._hunks = hunks
        self._passing_tests = passing_tests
        self._functions = {(suspect.path, suspect.name): suspect for suspect in reversed(diagnosis.functions)}
        self._files = {suspect.path: suspect for suspect in diagnosis.files}
        self._groups = sorted(hunks.groups(), key=self._rank)
        self._results: dict[Group, Set[int]] = {}

    def next_fix(self, tests: Set[int], fixable: Set[int]) -> Fix | None:
        """Find hunks that fix some of `tests`. The `fixable` ones pass when every group is undone."""
        try:
            undone = self._single(tests, fixable) or self._combination(fixable)
        except _TooManyRunsError:
            return None
        if undone is None:
            return None
        fixed = frozenset(self._results[undone] & tests)
        with suppress(_TooManyRunsError):
            undone = self._with_new_code(self._narrowed(undone, fixed), fixed)
        return Fix(undone, fixed)

    def _rank(self, group: Group) -> tuple[float, int, int]:
        hunk = self._hunks.records[min(group)]
        was_run = any(map(self._hunks.was_run, group))
        suspect = self._functions.get((hunk.path, hunk.function))
        if suspect is None and classify(hunk.path) is not FileKind.SOURCE:
            suspect = self._files.get(hunk.path)
        if was_run:
            closeness = 0
        elif hunk.path.endswith(_PROSE_SUFFIXES):
            closeness = 3
        else:  # Tests may depend on data and on code outside functions without running a line of it.
            closeness = 1 if hunk.function == MODULE else 2
        return -(suspect.probability if suspect else 0), closeness, min(group)

    def _passing(self, undone: Group) -> Set[int]:
        if undone not in self._results:
            if len(self._results) >= MAX_SEARCH_RUNS:
                raise _TooManyRunsError
            self._results[undone] = self._passing_tests(undone)
        return self._results[undone]

    def _size(self, undone: Group) -> int:
        return len(
            {(self._hunks.records[index].path, self._hunks.records[index].function) for index in undone}
        )

    def _single(self, tests: Set[int], fixable: Set[int]) -> Group | None:
        """Try the likeliest functions one at a time. Stop at one that fixes all that can be fixed."""
        candidates = dict.fromkeys(self._hunks.with_dependents(group) for group in self._groups)
        small = [undone for undone in candidates if self._size(undone) <= MAX_CONFIRMED_PLACES]
        best, most = None, 0
        for undone in small[:MAX_SINGLE_TRIES]:
            fixed = self._passing(undone) & tests
            if len(fixed) > most:
                best, most = undone, len(fixed)
            if fixed and fixed >= fixable:
                break
        if best is not None or not self._groups:
            return best
        # Undoing a whole function may also take away a new signature that the tests need.
        return self._one_hunk_of(self._groups[0], lambda undone: bool(self._passing(undone) & tests))

    def _one_hunk_of(self, group: Group, is_enough: Callable[[Group], bool]) -> Group | None:
        if len(group) < 2:
            return None
        for index in sorted(group, key=self._hunk_rank)[:MAX_HUNK_TRIES]:
            if is_enough(frozenset([index])):
                return frozenset([index])
        return None

    def _hunk_rank(self, index: int) -> tuple[bool, bool, int]:
        hunk = self._hunks.records[index]
        suspect = self._functions.get((hunk.path, hunk.function))
        is_likeliest = suspect is not None and any(hunk.first <= line <= hunk.last for line in suspect.lines)
        return not is_likeliest, not self._hunks.was_run(index), index

    def _combination(self, fixable: Set[int]) -> Group | None:
        """Find the shortest start of the ranking that fixes one test, keep its last group, and repeat."""
        if not fixable:
            return None
        test = min(fixable)

        def undone_with(groups: Sequence[Group]) -> Group:
            return self._hunks.with_dependents(frozenset().union(*needed, *groups))

        needed: list[Group] = []
        pool = self._groups
        while not needed or test not in self._passing(undone_with([])):
            if not pool or self._size(undone_with([])) >= MAX_CONFIRMED_PLACES:
                return None
            too_short, long_enough = 0, len(pool)
            while long_enough - too_short > 1:
                # The cause is usually near the start, so the steps double until they pass the middle.
                length = min(max(2 * too_short, MAX_SINGLE_TRIES), (too_short + long_enough) // 2)
                if test in self._passing(undone_with(pool[:length])):
                    long_enough = length
                else:
                    too_short = length
            needed.append(pool[long_enough - 1])
            pool = pool[: long_enough - 1]
            if self._size(undone_with([])) > MAX_CONFIRMED_PLACES:
                return None
        return undone_with([])

    def _narrowed(self, undone: Group, fixed: Set[int]) -> Group:
        if self._size(undone) > 1:
            return undone
        return self._one_hunk_of(undone, lambda smaller: self._passing(smaller) >= fixed) or undone

    def _with_new_code(self, undone: Group, fixed: Set[int]) -> Group:
        """Undoing a call only bypasses a new function, and the fault may be in either."""
        larger = undone
        tried = set(undone)
        while new_code := self._hunks.new_code_used_by(larger) - tried:
            likeliest = min(new_code, key=lambda index: self._rank(frozenset([index])))
            tried.add(likeliest)
            candidate = self._hunks.with_dependents(larger | {likeliest})
            if self._size(candidate) <= MAX_CONFIRMED_PLACES:
                larger = candidate
        return larger if self._passing(larger) >= fixed else undone
