from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import minimize

from kcojit.diagnosis import barinel as barinel_module
from kcojit.diagnosis import staccato as staccato_module
from kcojit.diagnosis.barinel import Overlap, barinel, fit_together


def spectrum(rows):
    """'110F 101P': the components that each test ran, then whether it failed."""
    rows = rows.split()
    return np.array([[bit == "1" for bit in row[:-1]] for row in rows]), np.array(
        [row[-1] == "F" for row in rows]
    )


def solve(ran, failed, priors=0.1):
    return barinel(
        np.packbits(ran[failed].T, axis=1), ran[~failed].sum(axis=0), np.ones(ran.shape[1]) * priors
    )


def by_components(posterior):
    """Each diagnosis as a set of components, numbered from 1."""
    return {
        tuple(sorted(int(member) + 1 for member in members)): chance * posterior.share[list(members)].prod()
        for groups, chance in zip(posterior.diagnoses, posterior.probabilities, strict=True)
        for members in product(*(np.flatnonzero(posterior.group == group) for group in groups))
    }


@pytest.mark.parametrize(
    ("rows", "priors", "expected"),
    [
        ("110F 011F 100F 101P", 0.1, {(1, 2): 0.8710, (1, 3): 0.1290}),
        ("110F 011F 100F 101P", (0.1, 0.05, 0.4), {(1, 2): 0.3476, (1, 3): 0.6524}),
        ("110F 101F 100P", 0.1, {(1,): 0.5714, (2, 3): 0.4286}),
        ("1100F 0011F 1000P", 0.1, {(1, 3): 0.1, (1, 4): 0.1, (2, 3): 0.4, (2, 4): 0.4}),
        ("11F 11P " * 1000 + "01P", 0.1, {(1,): 0.6666, (2,): 0.3334}),
        ("11F", (0, 1), {(1,): 0, (2,): 1}),
    ],
    ids=["paper", "paper with priors", "one or two", "ambiguous", "underflow", "certain priors"],
)
def test_known_posteriors(rows, priors, expected):
    posterior = solve(*spectrum(rows), priors)

    assert by_components(posterior) == pytest.approx(expected, abs=1e-3)
    assert not posterior.truncated


@pytest.mark.parametrize(("faults", "likelihood"), [([0, 1], 1 / 4), ([0, 2], 1 / 27)])
def test_known_likelihood(faults, likelihood):
    ran, failed = spectrum("110F 011F 100F 101P")
    overlap = Overlap.of(np.packbits(ran[failed].T[faults], axis=1))

    log_likelihood = fit_together([(overlap, ran[~failed].sum(axis=0)[None, faults])])

    assert np.exp(log_likelihood) == pytest.approx([likelihood], abs=1e-6)


def test_known_fault_probabilities():
    assert solve(*spectrum("1100F 0011F 1000P")).fault_probabilities() == pytest.approx([0.2, 0.8, 0.5, 0.5])


def brute_force(ran, failed, priors):
    """Every subset, and a general optimiser on the likelihood as defined."""

    def hits_all(members):
        return ran[failed][:, list(members)].any(axis=1).all()

    def likelihood(members):
        def loss(log_goodness):
            passing = ran[:, list(members)] @ log_goodness
            return -passing[~failed].sum() - np.log(-np.expm1(passing[failed])).sum()

        bounds = [(-30, -1e-6)] * len(members)
        return np.exp(-minimize(loss, [-1.0] * len(members), bounds=bounds, tol=1e-12).fun)

    scores = {
        tuple(member + 1 for member in members): (priors / (1 - priors))[list(members)].prod()
        * likelihood(members)
        for size in range(1, ran.shape[1] + 1)
        for members in combinations(range(ran.shape[1]), size)
        if hits_all(members) and not any(map(hits_all, combinations(members, size - 1)))
    }
    return {members: score / sum(scores.values()) for members, score in scores.items()}


@pytest.mark.parametrize("seed", range(40))
def test_it_agrees_with_brute_force(seed):
    dice = np.random.default_rng(seed)
    ran = dice.random((12, 8)) < 0.4
    failed = (np.arange(12) < 2 + seed % 6) & ran.any(axis=1)
    ran = ran[:, ran[failed].any(axis=0)]
    priors = dice.uniform(0.01, 0.4, ran.shape[1])

    assert by_components(solve(ran, failed, priors)) == pytest.approx(
        brute_force(ran, failed, priors), abs=1e-4
    )


@pytest.mark.parametrize(
    ("module", "budget"),
    [(staccato_module, "MAX_STEPS"), (staccato_module, "MAX_MEMBERS"), (barinel_module, "MAX_CELLS")],
)
def test_a_search_cut_short_says_so_and_keeps_only_minimal_sets_and_every_single(monkeypatch, module, budget):
    ran = np.random.default_rng(1).random((12, 14)) < 0.5
    failed = np.arange(12) < 8
    ran[:, 0] = True
    complete = by_components(solve(ran, failed, 0.3))
    monkeypatch.setattr(module, budget, 5)

    posterior = solve(ran, failed, 0.3)

    assert posterior.truncated
    assert {(1,)} < by_components(posterior).keys() < complete.keys()
    assert posterior.probabilities.sum() == pytest.approx(1)


def test_hundreds_of_separate_faults_still_get_an_answer():
    ran = np.eye(600, dtype=bool)

    assert solve(ran, np.ones(600, bool)).fault_probabilities() == pytest.approx(np.ones(600))
