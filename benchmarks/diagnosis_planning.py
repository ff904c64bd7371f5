"""The paper's experiment: diagnose from a few observed tests, then let the planner ask for more."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from diagnosis_cases import Case

from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.planner import troubleshoot
from kcojit.diagnosis.priors import UNIFORM, Weights
from kcojit.diagnosis.result import Diagnosis
from kcojit.traces.trace import Trace

OBSERVED = (25, 70, 130)
ON_OFFER = 100  # Other tests, from which the planner chooses.
MAX_TESTS = 20


def experiment(case: Case, weights: Weights, observed: int) -> Iterator[tuple[str, list[float]]]:
    """For each prior: weighted precision and recall, the tests planned, and the precision after them."""
    rng = random.Random(f"{sorted(case.functions)} {observed}")
    tests = case.trace.tests
    failure = rng.choice([test for test in tests if test.outcome == "failed"])
    others = [test for test in tests if test is not failure]
    rng.shuffle(others)
    on_offer = [replace(test, outcome="unrun") for test in others[observed - 1 :][:ON_OFFER]]
    start = replace(case.trace, tests=[failure, *others[: observed - 1], *on_offer])
    synthetic = {path: 0.6 if path in case.files else rng.uniform(0.01, 0.4) for path in case.trace.files}

    def run_first(ids: Sequence[str]) -> Trace:
        return Trace({}, [test for test in tests if test.id == ids[0]])

    for name, priors, weighting in (
        ("uniform", None, UNIFORM),
        (
            "learned, history alone",
            case.priors,
            UNIFORM._replace(lines=UNIFORM.lines._replace(history=weights.lines.history)),
        ),
        ("learned, as shipped", case.priors, weights),
        ("synthetic", synthetic, UNIFORM._replace(lines=UNIFORM.lines._replace(history=1))),
    ):
        diagnoser = partial(diagnose, file_priors=priors, weights=weighting)
        search = troubleshoot(start, diagnoser, run_first, max_tests=MAX_TESTS)
        first = diagnoser(start) if search.steps else search.diagnosis
        yield name, [*_weighted(case, first), len(search.steps), _weighted(case, search.diagnosis)[0]]


def _weighted(case: Case, found: Diagnosis) -> list[float]:
    total = np.zeros(2)
    for files, probability in found.explanations:
        total += probability * len(case.files.intersection(files)) / np.array([len(files), len(case.files)])
    return list(total)
