"""Choosing the experiments. They ask in turn: is it this change, which part of it, and which commit?

`conclusion` decides what the runs show. This module only runs tests until that is enough.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from kcojit.diagnosis.result import Diagnosis
from kcojit.experiments import mutations
from kcojit.experiments.change import Change, Files
from kcojit.experiments.conclusion import MIN_REPEATS, MIN_RUNS_TO_BLAME, MIN_RUNS_TO_CLEAR, Observations
from kcojit.experiments.hunks import Group, Hunks
from kcojit.experiments.reruns import Rerunner
from kcojit.experiments.search import MAX_CAUSES, HunkSearch
from kcojit.traces.reruns import MAX_NOTED_PATHS, Experiments, Mutation, Note, State
from kcojit.traces.trace import MODULE, TestResult, Trace
from kcojit.wording import name_few

# The repeated runs take a sample of the failing tests, if all of them would take longer than this.
MAX_SAMPLE_SECONDS = 2.0
MAX_SAMPLE_TESTS = 200
MIN_SAMPLE_TESTS = 3
MAX_PASSES_ALONE = 4
MAX_RUNS_FOR_CHANCE = 8
MAX_MUTATIONS = 6
MAX_OTHER_TESTS = 20  # The passing tests that a mutation must not break.
MAX_COMMITS_ONE_BY_ONE = 3  # Beyond the newest few, commits are bisected.

Tests = Collection[int]


class Investigation:
    def __init__(
        self,
        trace: Trace,
        diagnosis: Diagnosis,
        change: Change,
        hunks: Hunks,
        rerunner: Rerunner,
        experiments: Experiments,
    ) -> None:
        self._trace = trace
        self._diagnosis = diagnosis
        self._change = change
        self._hunks = hunks
        self._rerunner = rerunner
        self._experiments = experiments
        self._failing = rerunner.failing
        self._decisive_states: list[State] = []
        self._asked: defaultdict[State, set[int]] = defaultdict(set)  # Whether or not they then ran.

    @property
    def _seen(self) -> Observations:
        return self._rerunner.observations

    def run(self) -> None:
        everything = range(len(self._failing))
        sample = _sample(self._failing, everything)
        self._investigate(sample)

        # The other tests run once in each state that decided something, and then get a turn of their own.
        rest = [test for test in everything if test not in sample]
        if rest:
            for state in dict.fromkeys([State(), *self._decisive_states]):
                self._run(state, rest)
            undecided = [test for test in rest if self._seen.verdict(test).reason == "undecided"]
            if undecided:
                self._investigate(_sample(self._failing, undecided))

        self._try_mutations()
        self._find_commit()

    def _investigate(self, tests: Tests) -> None:
        head, base = State(), self._seen.base()
        is_hang = any(self._failing[test].outcome == "unfinished" for test in tests)
        if is_hang:  # A run that ends shows how long to wait for one that does not.
            self._run(base, tests)
        for _ in range(MIN_REPEATS):
            self._run(head, tests)
        if not any(self._seen.has_run(test, head) for test in tests):
            self._experiments.notes.append(Note("cannot_rerun"))
            return

        failing_alone = self._failing_alike_in(head, tests)
        if failing_alone:
            if not is_hang:
                self._run(base, failing_alone)
            self._check_base_failures(failing_alone)
            self._find_causes(failing_alone, in_context=False)
        self._check_order(self._passing_in(head, tests))
        self._check_chance(tests)
        self._check_need_for_earlier_tests(tests)

    def _check_base_failures(self, tests: Tests) -> None:
        base = self._seen.base()
        tests = self._failing_alike_in(base, tests)
        if not tests:
            return
        self._check_copy(tests)
        while tests := self._failing_alike_in(base, tests):
            if max(map(self._seen.runs_that_clear, tests)) >= MIN_RUNS_TO_CLEAR:
                break
            if not self._run_again(base, tests):
                break
        self._decisive_states.append(base)

    def _check_copy(self, tests: Tests) -> None:
        """Undoing has no effect if the tests do not run the copy, or use files that were built before."""
        reads = self._rerunner.watch_built_files(self._change)
        in_copy = self._rerunner.run(State(), {}, tests, "checking the scratch copy", is_recorded=True)
        ran = {path for test in tests for path in self._failing[test].lines.paths}
        ran |= {frame.path for test in tests for frame in self._failing[test].traceback}
        missing = sorted(ran - in_copy.files.keys())
        built = sorted({*self._change.ignored_among(ran), *reads.files_read()})
        if missing:
            self._experiments.notes.append(Note("not_the_copy", tuple(missing[:MAX_NOTED_PATHS])))
        elif built:
            self._experiments.notes.append(Note("build_inputs", tuple(built[:MAX_NOTED_PATHS])))

    def _find_causes(self, tests: Tests, *, in_context: bool) -> None:
        base = self._seen.base(in_context=in_context)
        with_tests = self._seen.base_with_tests(in_context=in_context)
        tests = [test for test in tests if self._seen.verdict(test).verdict == "suspected"]
        tests = [test for test in tests if not self._seen.is_random(test)]
        if not tests:
            return
        self._run_once(with_tests, tests)

        def passing_tests(undone: Group) -> set[int]:
            state = State(undone, in_context=in_context)
            self._run_once(state, tests)
            return set(self._passing_in(state, tests))

        search = HunkSearch(self._hunks, self._diagnosis, passing_tests)
        # The rest of the change cannot be searched for a test that fails the same without it.
        left = {test for test in tests if not self._seen.fails_alike(test, base)}
        for _ in range(MAX_CAUSES):
            left = {test for test in left if not self._seen.is_random(test)}
            fix = search.next_fix(left, set(self._passing_in(with_tests, left))) if left else None
            if fix is None:
                break
            self._establish(State(fix.undone, in_context=in_context), tests)
            left -= fix.tests
        self._blame_whole_change(left, in_context=in_context)

    def _blame_whole_change(self, tests: Tests, *, in_context: bool) -> None:
        base = self._seen.base(in_context=in_context)
        with_tests = self._seen.base_with_tests(in_context=in_context)
        needing_old_code = set(self._passing_in(base, tests)) - set(self._passing_in(with_tests, tests))
        if needing_old_code and base != with_tests:
            self._run_once(self._seen.only_tests_undone(in_context=in_context), needing_old_code)
        for state in (base, with_tests):
            unblamed = [test for test in tests if self._seen.verdict(test).verdict == "suspected"]
            if self._passing_in(state, unblamed):
                self._establish(state, unblamed)

    def _establish(self, state: State, tests: Tests) -> None:
        """Repeat the runs with and without the hunks, until chance cannot explain the difference."""
        head = State(in_context=state.in_context)
        self._decisive_states.append(state)
        for _ in range(2 * MIN_RUNS_TO_BLAME):
            fixed = self._passing_in(state, tests)
            if not fixed or self._seen.is_established(state):
                return
            passes = min(self._seen.passes(test, state) for test in fixed)
            failures = min(self._seen.failures(test, head) for test in fixed)
            # Each run of a test that hangs takes its whole time limit.
            is_hang = any(self._failing[test].outcome == "unfinished" for test in fixed)
            needs_head = failures < MIN_REPEATS or (failures < passes and not is_hang)
            self._run(head if needs_head else state, tests)

    def _check_order(self, tests: Tests) -> None:
        """Tests that pass alone depend on chance, on other tests, or on being recorded."""
        head = State()
        while tests := self._passing_in(head, tests):
            if self._seen.passes(tests[0], head) >= MAX_PASSES_ALONE:
                break
            if not self._run_again(head, tests):
                break
        if not tests:
            return
        base = self._seen.base(in_context=True)
        with_tests = self._seen.base_with_tests(in_context=True)
        self._run(base, tests)
        self._decisive_states.append(base)
        new = [test for test in tests if not self._seen.has_run(test, base)]
        if new and with_tests != base:
            self._run(with_tests, new)
            self._run(self._seen.base_with_tests(), new)
        tests = [test for test in tests if self._seen.verdict(test).verdict == "suspected"]
        if tests:
            self._run(State(in_context=True), tests)
            self._find_causes(self._failing_in(State(in_context=True), tests), in_context=True)

    def _check_chance(self, tests: Tests) -> None:
        """A test that fails only sometimes clears the change if it also fails without it."""
        base = self._seen.base()
        for _ in range(MAX_RUNS_FOR_CHANCE):
            tests = [test for test in tests if self._seen.verdict(test).reason == "chance_with_change"]
            if not tests or not self._run_again(base, tests):
                return

    def _check_need_for_earlier_tests(self, tests: Tests) -> None:
        """A test that needs what earlier tests set up fails alone on any code, so that proves nothing."""
        reasons = ("fails_on_base", "other_error_in_copy")
        tests = [test for test in tests if self._seen.verdict(test).reason in reasons]
        if not tests or not self._rerunner.has_time_for_context:
            return
        head, base = State(in_context=True), self._seen.base(in_context=True)
        self._run(base, tests)
        tests = self._passing_in(base, tests)
        if tests:
            self._decisive_states.append(base)
            self._run(head, tests)
            self._find_causes(self._failing_alike_in(head, tests), in_context=True)

    def _try_mutations(self) -> None:
        results = [self._seen.verdict(test) for test in range(len(self._failing))]
        if any(result.verdict == "confirmed" for result in results):
            return
        reasons = ("new_test", "passes_on_base")
        open_tests = [
            test for test, result in enumerate(results) if result.reason in reasons and not result.in_context
        ]
        if not open_tests:
            return
        tests, root = _sample(self._failing, open_tests), self._change.repository.root
        for mutation in mutations.mutations_of(self._diagnosis, root)[:MAX_MUTATIONS]:
            state, files = State(mutation=mutation), mutations.files_with(mutation, root)
            label = f"{mutations.RULES[mutation.rule].description} at {mutation.path}:{mutation.line}"
            for _ in range(MIN_REPEATS):
                self._rerunner.run(
                    state, files, tests, label, must_pass=self._passing_tests_through(mutation)
                )
                if len(self._passing_in(state, tests)) < len(tests):
                    break
            if self._seen.working_mutation():
                return

    def _passing_tests_through(self, mutation: Mutation) -> list[str]:
        passed = [
            test
            for test in self._trace.tests
            if test.outcome == "passed" and mutation.path in test.lines.paths
        ]
        through = [test for test in passed if mutation.line in test.lines.by_path()[mutation.path]]
        through.sort(key=lambda test: test.duration)
        return [test.id for test in through[:MAX_OTHER_TESTS]]

    def _find_commit(self) -> None:
        """Look for the newest commit at which a test fails while it passes on the parent."""
        commits = self._experiments.commits
        results = {test: self._seen.verdict(test) for test in range(len(self._failing))}
        blamed = [test for test, result in results.items() if result.verdict == "confirmed"]
        blamed = blamed or [test for test, result in results.items() if result.verdict == "caused_by_change"]
        if not blamed or not commits or self._seen.first_bad_commit(blamed):
            return
        # A test that the base has too can be run at every commit as it was then.
        test = max(
            blamed,
            key=lambda test: (self._seen.passes(test, self._seen.base()), -self._failing[test].duration),
        )

        def passes_at(commit: str) -> bool | None:
            if self._seen.passes_at(test, commit) is None:
                state = State(commit=commit, in_context=results[test].in_context)
                self._rerunner.run(state, self._files_at(commit, test), [test], f"at commit {commit[:7]}")
            return self._seen.passes_at(test, commit)

        good, bad = -1, len(commits) - 1
        if passes_at(commits[bad].id) is not False:
            return
        while bad - good > 1:
            is_recent = len(commits) - bad <= MAX_COMMITS_ONE_BY_ONE
            middle = bad - 1 if is_recent else (good + bad) // 2
            passes = passes_at(commits[middle].id)
            if passes is None:
                return
            good, bad = (middle, bad) if passes else (good, middle)
        passes_at(commits[bad].parent)

    def _files_at(self, commit: str, test: int) -> Files:
        files = self._change.files_at(commit)
        if not self._seen.passes(test, self._seen.base(in_context=self._seen.verdict(test).in_context)):
            files.pop(self._failing[test].parts.file, None)  # A new test is kept as it is now.
        return files

    def _run(self, state: State, tests: Tests) -> None:
        self._rerunner.run(state, self._hunks.files_with(state.undone), tests, self._label(state))
        self._asked[state].update(tests)

    def _run_once(self, state: State, tests: Tests) -> None:
        if not self._asked[state].issuperset(tests):
            self._run(state, tests)

    def _run_again(self, state: State, tests: Tests) -> bool:
        """Run the tests, and return whether any of them ran."""
        self._run(state, tests)
        last = self._experiments.reruns[-1]
        return bool(last.passed or last.failed or last.failed_differently)

    def _passing_in(self, state: State, tests: Tests) -> list[int]:
        return [test for test in tests if self._seen.passes(test, state) and not self._seen.is_random(test)]

    def _failing_in(self, state: State, tests: Tests) -> list[int]:
        return [test for test in tests if self._seen.failures(test, state) and not self._seen.is_random(test)]

    def _failing_alike_in(self, state: State, tests: Tests) -> list[int]:
        return [test for test in self._failing_in(state, tests) if self._seen.fails_alike(test, state)]

    def _label(self, state: State) -> str:
        if not state.undone:
            label = "with the change"
        elif state.undone == self._seen.base().undone:
            label = "on the base"
        elif state.undone == self._seen.base_with_tests().undone:
            label = "undoing all but the failing tests"
        else:
            places = self._seen.places(state.undone)
            names = [place.path if place.name == MODULE else place.name for place in places]
            label = f"undoing {name_few(names, 3)}"
        return f"{label}, after the other tests" if state.in_context else label


def _sample(failing: Sequence[TestResult], tests: Tests) -> list[int]:
    """Choose quick tests, and take the kinds of error in turn, since each may have its own cause."""
    by_error = defaultdict(list)
    for test in sorted(tests, key=lambda test: failing[test].duration):
        by_error[failing[test].exception, failing[test].traceback[-1:]].append(test)
    in_turn = [test for test in chain.from_iterable(zip_longest(*by_error.values())) if test is not None]

    sample: list[int] = []
    seconds = 0.0
    for test in in_turn[:MAX_SAMPLE_TESTS]:
        seconds += failing[test].duration
        is_new_error = len(sample) < min(len(by_error), MIN_SAMPLE_TESTS)
        if seconds > MAX_SAMPLE_SECONDS and not is_new_error:
            break
        sample.append(test)
    return sample
