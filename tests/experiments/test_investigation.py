"""The choice of experiments, against tests whose outcome is a known function of the undone hunks."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from kcojit.diagnosis.result import Diagnosis
from kcojit.experiments.change import Content, FileVersions
from kcojit.experiments.conclusion import Observations, conclude
from kcojit.experiments.hunks import Hunks
from kcojit.experiments.investigation import Investigation
from kcojit.traces.reruns import BranchCommit, Experiments, Hunk, Note, Rerun, State
from kcojit.traces.trace import TestResult, Trace


def source(functions, value):
    return Content("".join(f"def f{number}():\n    return {value}\n" for number in range(functions)).encode())


def investigate(passes, functions=6):
    """`passes(undone, in_context)` is the outcome of the one failing test. Hunk 3 is the function f3."""
    failing = [TestResult("test_a.py::test_a", "failed")]
    trace = Trace({}, failing)
    hunks = Hunks([FileVersions("a.py", "a.py", source(functions, 1), source(functions, 2))], trace, failing)
    experiments = Experiments(tests=[failing[0].id], hunks=hunks.records)
    rerunner = SimpleNamespace(failing=failing, observations=Observations(experiments))

    def run(state, files, tests, label, *, is_recorded=False):
        outcome = {"passed" if passes(state.undone, state.in_context) else "failed": tuple(tests)}
        experiments.reruns.append(Rerun(state, **outcome, is_recorded=is_recorded))
        rerunner.observations = Observations(experiments)
        return trace

    rerunner.run = run
    rerunner.has_time_for_context = True
    rerunner.watch_built_files = lambda change: SimpleNamespace(files_read=list)
    change = SimpleNamespace(ignored_among=lambda paths: [], repository=SimpleNamespace(root=None))
    Investigation(trace, Diagnosis(None, 0, None), change, hunks, rerunner, experiments).run()
    conclusion = conclude([experiments])
    return conclusion.of(failing[0].id), conclusion.runs


@pytest.mark.parametrize("chance", [0.5, 0.8])
def test_a_test_that_fails_by_chance_seldom_gets_a_false_verdict(chance):
    generator = random.Random(0)

    verdicts = Counter(investigate(lambda *_: generator.random() < chance)[0].verdict for _ in range(1_000))

    assert verdicts["confirmed"] + verdicts["caused_by_change"] + verdicts["already_failing"] <= 30
    assert verdicts["unreliable"] >= 800


def test_chance_that_the_change_brings_is_not_cleared():
    generator = random.Random(0)

    def passes(undone, _):
        return 3 in undone or generator.random() < 0.5

    verdicts = Counter(investigate(passes)[0].verdict for _ in range(300))

    assert verdicts["unreliable"] + verdicts["already_failing"] <= 15


@pytest.mark.parametrize("needed", [{0}, {17}, {39}, {2, 30}, {5, 6, 7}])
def test_the_search_finds_exactly_the_hunks_that_matter(needed):
    result, _ = investigate(lambda undone, _: needed <= undone, functions=40)

    assert (result.verdict, {place.name for place in result.places}) == (
        "confirmed",
        {f"f{n}" for n in needed},
    )


def test_a_change_that_must_be_undone_whole_is_blamed_whole():
    result, _ = investigate(lambda undone, _: len(undone) == 20, functions=20)

    assert (result.verdict, result.places) == ("caused_by_change", ())


def test_a_failure_that_no_rerun_repeats_is_unreliable():
    assert investigate(lambda *_: True)[0][:2] == ("unreliable", "not_reproduced")


def test_a_test_that_needs_earlier_tests_does_not_clear_the_change():
    result, _ = investigate(lambda undone, in_context: in_context and 3 in undone)

    assert (result.verdict, [place.name for place in result.places]) == ("confirmed", ["f3"])


def test_a_test_that_never_passes_is_already_failing():
    assert investigate(lambda *_: False)[0].verdict == "already_failing"


def record_of(*reruns, **fields):
    hunks = [Hunk("a.py", "f", 1, 1), Hunk("test_a.py", "test_a", 1, 1, is_own_code=True)]
    return Observations(Experiments(tests=["test_a.py::test_a"], hunks=hunks, reruns=list(reruns), **fields))


def test_a_flaky_test_that_the_change_adds_is_not_cleared():
    with_test = State(frozenset([0]))

    seen = record_of(Rerun(with_test, passed=(0,)), Rerun(with_test, failed=(0,)))

    assert seen.verdict(0).reason == "chance_with_change"


def test_chance_on_the_base_does_not_clear_an_upgraded_dependency():
    base = State(frozenset([0, 1]))

    seen = record_of(Rerun(base, passed=(0,)), Rerun(base, failed=(0,)), notes=[Note("dependencies")])

    assert seen.verdict(0).reason == "base_not_restored"


@pytest.mark.parametrize(("outcome", "named"), [("failed", "b"), ("failed_differently", None)])
def test_a_commit_is_named_only_for_the_same_error(outcome, named):
    reruns = Rerun(State(commit="a"), passed=(0,)), Rerun(State(commit="b"), **{outcome: (0,)})

    seen = record_of(*reruns, commits=[BranchCommit("b", "a"), BranchCommit("c", "b")])

    assert seen.first_bad_commit([0]) == named
