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
from kcojit.traces.reruns import Experiments, Rerun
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
