"""From the record of the reruns to a verdict for each failing test.

A verdict needs enough agreeing runs that a test which fails at random half the time reaches it in under 1% of
trials. One disagreement on the same code shows that the test depends on chance.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kcojit.traces.reruns import Experiments, Mutation, Note, State

MIN_RUNS_TO_BLAME = 8  # The search may try many states, so the first pass that it finds proves nothing.
MIN_RUNS_TO_CLEAR = 7
MIN_REPEATS = 2  # On each side of a comparison.
MAX_CONFIRMED_PLACES = 5

Verdict = Literal["passed", "confirmed", "caused_by_change", "suspected", "already_failing", "unreliable"]
Reason = Literal[
    "undone",  # confirmed
    "passes_on_base",  # caused_by_change
    "only_test_undone",  # caused_by_change: it passes when only the change to the tests is undone.
    "fails_on_base",  # already_failing
    "chance",  # unreliable: it both passes and fails without the change.
    "order",  # unreliable: it passes alone, and fails after the other tests without the change too.
    "not_reproduced",  # unreliable: it passed in every rerun.
    "chance_with_change",  # suspected: it fails only sometimes, and was not seen to do so without the change.
    "new_test",  # suspected: it fails with and without the rest of the change.
    "other_error_on_base",  # suspected
    "other_error_in_copy",  # suspected
    "base_not_restored",  # suspected: it fails on the base, but a note says why that proves little.
    "undecided",  # suspected
]

_PRECEDENCE: tuple[Verdict, ...] = (
    "confirmed",
    "caused_by_change",
    "suspected",
    "already_failing",
    "unreliable",
)
_DOUBTS_ABOUT_THE_BASE = ("dependencies", "build_inputs", "not_the_copy")


class Place(NamedTuple):
    """The undone lines of one function, or of one hunk outside any function."""

    path: str
    name: str
    first: int
    last: int


class TestVerdict(NamedTuple):
    verdict: Verdict
    reason: Reason
    places: tuple[Place, ...] = ()
    in_context: bool = False  # It fails only after other tests.


class ConfirmedCause(NamedTuple):
    places: tuple[Place, ...]
    tests: tuple[str, ...]  # They pass when the changes to these places are undone.


@dataclass(frozen=True)
class Conclusion:
    tests: dict[str, TestVerdict] = field(default_factory=dict)
    first_bad_commit: str | None = None  # The tests fail there, and pass on its parent.
    mutation: Mutation | None = None  # It makes the undecided tests pass, and no other that was tried fail.
    notes: tuple[Note, ...] = ()
    base: str | None = None
    base_name: str = ""
    runs: int = 0
    seconds: float = 0

    def of(self, test: str) -> TestVerdict:
        return self.tests.get(test, TestVerdict("suspected", "undecided"))

    @property
    def causes(self) -> list[ConfirmedCause]:
        """The confirmed sets of places. The one that explains most tests comes first."""
        tests_by_places = defaultdict(list)
        for test, result in self.tests.items():
            if result.verdict == "confirmed":
                tests_by_places[result.places].append(test)
        causes = [ConfirmedCause(places, tuple(tests)) for places, tests in tests_by_places.items()]
        return sorted(causes, key=lambda cause: -len(cause.tests))

    @property
    def confirmed(self) -> list[Place]:
        return list(dict.fromkeys(place for cause in self.causes for place in cause.places))


def overall_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_PRECEDENCE.index, default="passed")


def conclude(jobs: Sequence[Experiments]) -> Conclusion:
    """Where several jobs reran one test, the verdict that asks most of the author counts."""
    tests: dict[str, TestVerdict] = {}
    first_bad_commit = mutation = None
    for experiments in jobs:
        observations = Observations(experiments)
        results = [observations.verdict(test) for test in range(len(experiments.tests))]
        for id, result in zip(experiments.tests, results, strict=True):
            tests[id] = min(tests.get(id, result), result, key=lambda each: _PRECEDENCE.index(each.verdict))
        blamed = [test for test, result in enumerate(results) if result.verdict in _PRECEDENCE[:2]]
        first_bad_commit = first_bad_commit or observations.first_bad_commit(blamed)
        mutation = mutation or observations.working_mutation()
    return Conclusion(
        tests,
        first_bad_commit,
        mutation,
        notes=tuple(dict.fromkeys(note for experiments in jobs for note in experiments.notes)),
        base=jobs[0].base if jobs else None,
        base_name=jobs[0].base_name if jobs else "",
        runs=sum(len(experiments.reruns) for experiments in jobs),
        seconds=sum(experiments.seconds for experiments in jobs),
    )


class Observations:
    """How often each test passed and failed in each state. Tests are given by their indices."""

    def __init__(self, experiments: Experiments) -> None:
        self._experiments = experiments
        self._passes: defaultdict[State, Counter[int]] = defaultdict(Counter)
        self._failures: defaultdict[State, Counter[int]] = defaultdict(Counter)
        self._other_errors: defaultdict[State, Counter[int]] = defaultdict(Counter)
        for rerun in experiments.reruns:
            self._passes[rerun.state].update(set(rerun.passed))
            self._failures[rerun.state].update({*rerun.failed, *rerun.failed_differently})
            self._other_errors[rerun.state].update(set(rerun.failed_differently))
        self._states = list(self._passes)
        self._all_hunks = frozenset(range(len(experiments.hunks)))
        self._own_code = frozenset(index for index in self._all_hunks if experiments.hunks[index].is_own_code)

        self._random: set[int] = set()
        for state in self._states:
            if state.mutation is None:
                self._random |= self._passes[state].keys() & self._failures[state].keys()
        established = filter(self._is_established, self._states)
        self._established = {state: self.places(state.undone) for state in established}

    def base(self, *, in_context: bool = False) -> State:
        return State(self._all_hunks, in_context=in_context)

    def base_with_tests(self, *, in_context: bool = False) -> State:
        """The state in which everything is undone except the failing tests' own code."""
        return State(self._all_hunks - self._own_code, in_context=in_context)

    def only_tests_undone(self, *, in_context: bool = False) -> State:
        return State(self._own_code, in_context=in_context)

    def passes(self, test: int, state: State) -> int:
        return self._passes[state][test]

    def failures(self, test: int, state: State) -> int:
        return self._failures[state][test]

    def has_other_error(self, test: int, state: State) -> bool:
        return self._other_errors[state][test] > 0

    def fails_alike(self, test: int, state: State) -> bool:
        """Return whether the test failed in this state, and only ever as it did in the first run."""
        return self.failures(test, state) > 0 and not self.has_other_error(test, state)

    def has_run(self, test: int, state: State) -> bool:
        return self.passes(test, state) > 0 or self.failures(test, state) > 0

    def is_random(self, test: int) -> bool:
        return test in self._random

    def is_established(self, state: State) -> bool:
        """Return whether enough runs show that undoing these hunks makes some test pass."""
        return state in self._established

    def is_random_without_change(self, test: int) -> bool:
        """A test that the change adds never counts, since the base does not have its failures."""
        return self.fails_alike(test, self.base()) or self.fails_alike(test, self.base(in_context=True))

    def runs_that_clear(self, test: int) -> int:
        """Count the failures that agree with the test failing on the base too."""
        if self.failures(test, self.base()) < MIN_REPEATS:
            return 0
        return self.failures(test, State()) + self.failures(test, self.base())

    def verdict(self, test: int) -> TestVerdict:
        if self.is_random(test):
            if self.is_random_without_change(test):
                return self._unless_base_is_in_doubt(TestVerdict("unreliable", "chance"))
            return TestVerdict("suspected", "chance_with_change")
        if self.has_other_error(test, State()):
            return self._blame(test, in_context=True) or TestVerdict("suspected", "other_error_in_copy")
        if self.passes(test, State()):
            return self._verdict_if_passing_alone(test)
        if self.passes(test, self.base(in_context=True)):  # It fails alone because it needs earlier tests.
            return self._blame(test, in_context=True) or TestVerdict("suspected", "undecided")
        return self._blame(test, in_context=False) or self._verdict_without_blame(test)

    def first_bad_commit(self, blamed_tests: Sequence[int]) -> str | None:
        experiments = self._experiments
        if blamed_tests and len(experiments.commits) == 1 and not experiments.has_uncommitted_changes:
            return experiments.commits[0].id
        for commit in reversed(experiments.commits):
            for test in blamed_tests:
                # Another error there may be an earlier fault, which a later commit has fixed.
                states = [State(commit=commit.id), State(commit=commit.id, in_context=True)]
                fails_there = any(self.fails_alike(test, state) for state in states)
                if fails_there and self.passes_at(test, commit.parent):
                    return commit.id
        return None

    def passes_at(self, test: int, commit: str) -> bool | None:
        """Return whether the test passed at a commit, or None if that is not known."""
        experiments = self._experiments
        for in_context in (True, False):
            states = [State(commit=commit, in_context=in_context)]
            if commit == experiments.base:
                states += [self.base(in_context=in_context), self.base_with_tests(in_context=in_context)]
            for state in states:
                if self.has_run(test, state):
                    return self.passes(test, state) > 0
        return None

    def working_mutation(self) -> Mutation | None:
        for state in self._states:
            repeats = max(self._passes[state].values(), default=0)
            if state.mutation and repeats >= MIN_REPEATS and not self._failures[state]:
                return state.mutation
        return None

    def places(self, undone: Iterable[int]) -> tuple[Place, ...]:
        """Join the hunks of each function."""
        places: dict[tuple[str, str], Place] = {}
        for index in sorted(undone):
            hunk = self._experiments.hunks[index]
            place = Place(hunk.path, hunk.function, hunk.first, hunk.last)
            earlier = places.get(place[:2], place)
            places[place[:2]] = place._replace(
                first=min(earlier.first, place.first), last=max(earlier.last, place.last)
            )
        return tuple(places.values())

    def _is_established(self, state: State) -> bool:
        head, base = State(in_context=state.in_context), self.base(in_context=state.in_context)
        for test, passes in self._passes[state].items():
            failures = self.failures(test, head)
            agreeing = passes + failures + (self.passes(test, base) if state != base else 0)
            if state.in_context:  # These runs are slow, and the test's passes alone agree too.
                agreeing += self.passes(test, State())
            is_repeated = min(passes, failures) >= MIN_REPEATS
            if state.undone and is_repeated and agreeing >= MIN_RUNS_TO_BLAME and not self.is_random(test):
                return True
        return False

    def _blame(self, test: int, *, in_context: bool) -> TestVerdict | None:
        """Once the repeats of some tests establish a state, one pass in it is enough for the others."""
        states = [state for state in self._established if state.in_context == in_context]
        fixes = [state for state in states if self.passes(test, state)]
        for fix in sorted(fixes, key=lambda state: (len(state.undone), sorted(state.undone))):
            places = self._established[fix]
            if fix.undone.isdisjoint(self._own_code) and len(places) <= MAX_CONFIRMED_PLACES:
                return TestVerdict("confirmed", "undone", places, in_context)

        if states and self._own_code and self.passes(test, self.only_tests_undone(in_context=in_context)):
            return TestVerdict("caused_by_change", "only_test_undone", in_context=in_context)
        bases = (self.base(in_context=in_context), self.base_with_tests(in_context=in_context))
        if fixes or (states and any(self.passes(test, base) for base in bases)):
            return TestVerdict("caused_by_change", "passes_on_base", in_context=in_context)
        return None

    def _verdict_if_passing_alone(self, test: int) -> TestVerdict:
        base, with_tests = self.base(in_context=True), self.base_with_tests(in_context=True)
        if self.passes(test, State(in_context=True)):
            return TestVerdict("unreliable", "not_reproduced")
        # A new test that needs the change fails without it in any order, so it must pass alone there.
        fails_by_order = self.fails_alike(test, with_tests) and self.passes(test, self.base_with_tests())
        if self.fails_alike(test, base) or fails_by_order:
            return self._unless_base_is_in_doubt(TestVerdict("unreliable", "order"))
        return self._blame(test, in_context=True) or TestVerdict("suspected", "undecided", in_context=True)

    def _verdict_without_blame(self, test: int) -> TestVerdict:
        experiments, base = self._experiments, self.base()
        if self.has_other_error(test, base):
            return TestVerdict("suspected", "other_error_on_base")
        if self.failures(test, base):
            is_copy_checked = any(rerun.is_recorded for rerun in experiments.reruns)
            most_runs = max(map(self.runs_that_clear, self._failures[base]))
            if is_copy_checked and most_runs >= MIN_RUNS_TO_CLEAR:
                return self._unless_base_is_in_doubt(TestVerdict("already_failing", "fails_on_base"))
            return self._unless_base_is_in_doubt(TestVerdict("suspected", "undecided"))
        is_unfixed = self._is_not_fixed_by(test, base) and self._is_not_fixed_by(test, self.base_with_tests())
        if self._own_code and is_unfixed:
            return TestVerdict("suspected", "new_test")
        return TestVerdict("suspected", "undecided")

    def _unless_base_is_in_doubt(self, verdict: TestVerdict) -> TestVerdict:
        """A failure on the base clears nothing if part of the change was still in effect there."""
        if any(note.kind in _DOUBTS_ABOUT_THE_BASE for note in self._experiments.notes):
            return TestVerdict("suspected", "base_not_restored")
        return verdict

    def _is_not_fixed_by(self, test: int, state: State) -> bool:
        return state in self._states and not self.passes(test, state)
