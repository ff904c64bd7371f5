"""Fitting the prior's weights, by the likelihood of the true faults."""

from collections.abc import Sequence

import numpy as np
from diagnosis_cases import Case, ScoredCommit
from scipy.optimize import minimize, minimize_scalar
from scipy.sparse import block_diag, csr_array

from kcojit.arrays import Floats
from kcojit.diagnosis.barinel import barinel
from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.priors import Weights, line_priors, prior_features
from kcojit.diagnosis.spectrum import Spectrum

START: Weights = Weights(changed=10, changed_at_import=8, at_import=0, shared_words=1, history=0, risk=0)
RIDGE = 0.02
SLACK = 0.01  # So that a bug which no weights could find has no say.
BRANCH_LENGTH = 5


class Trial:
    """A case's diagnoses with their likelihoods, which no prior alters. Lines that are alike form one row."""

    def __init__(self, case: Case, *, with_diff: bool) -> None:
        line_index = LineIndex(case.trace)
        spectrum = Spectrum(
            case.trace, line_index, line_index.ids_of(case.diff.changed_lines() if with_diff else {})
        )
        features = prior_features(spectrum, case.priors, [])
        priors = line_priors(features, START)
        posterior = barinel(spectrum.failure_bits()[0], spectrum.effective_passes(), priors)
        is_faulty = np.array([f"{each.path}::{each.name}" in case.functions for each in line_index.functions])
        lines = np.column_stack([*features, is_faulty[line_index.function_of(spectrum.ids)], posterior.group])
        rows, self.counts = np.unique(lines, axis=0, return_counts=True)
        self.features, self.is_faulty = rows[:, :-2], rows[:, -2]
        self.groups = csr_array((np.ones(len(rows)), (rows[:, -1].astype(int), np.arange(len(rows)))))

        least = [1e-7 * (len(diagnosis) > 1) for diagnosis in posterior.diagnoses]
        kept = np.flatnonzero(posterior.probabilities > least)
        diagnoses = [posterior.diagnoses[number] for number in kept]
        members, ends = np.concatenate(diagnoses), np.cumsum([0, *map(len, diagnoses)])
        self.members = csr_array((np.ones(len(members)), members, ends), (len(kept), self.groups.shape[0]))
        log_odds = np.log(np.bincount(posterior.group, priors / (1 - priors)))
        self.log_likelihood = np.log(posterior.probabilities[kept]) - self.members @ log_odds


def fit_weights(trials: Sequence[Trial], commits: Sequence[ScoredCommit]) -> Weights:
    """The simulated diffs have no commits, so the weight of risk comes from the `commits` of real history."""
    features, counts, is_faulty, log_likelihood = (
        np.concatenate([getattr(trial, name) for trial in trials])
        for name in ("features", "counts", "is_faulty", "log_likelihood")
    )
    groups = block_diag([trial.groups for trial in trials], "csr")
    members = block_diag([trial.members for trial in trials], "csr")
    sizes = members @ np.ones(members.shape[1])
    trial_of_row = np.repeat(np.arange(len(trials)), [len(trial.counts) for trial in trials])
    trial_of = np.repeat(np.arange(len(trials)), [len(trial.log_likelihood) for trial in trials])
    starts = np.flatnonzero(np.diff(trial_of, prepend=-1))

    def loss(weights: Floats) -> float:
        odds = counts * np.exp(features @ weights)
        odds /= np.bincount(trial_of_row, odds)[trial_of_row]
        scores = members @ np.log(groups @ odds) + log_likelihood
        posterior = np.exp(scores - np.logaddexp.reduceat(scores, starts)[trial_of])
        precision = members @ (groups @ (odds * is_faulty) / (groups @ odds)) / sizes
        return float(
            RIDGE * weights @ weights - np.log(np.bincount(trial_of, posterior * precision) + SLACK).sum()
        )

    # The loss has a second valley, in which the diff counts for much more.
    fits = [minimize(loss, np.multiply(START, scale), method="L-BFGS-B") for scale in (1, 2)]
    fitted = Weights(*min(fits, key=lambda fit: fit.fun).x.tolist())
    risk = minimize_scalar(lambda weight: -np.log(blame(commits, weight)).sum(), bounds=(0, 2)).x
    return Weights(*np.round(fitted._replace(risk=risk), 1).tolist())


def blame(commits: Sequence[ScoredCommit], weight: float) -> Floats:
    """For each run of commits that holds a defect, the share of the prior that falls on the guilty."""
    runs = np.array(commits[: len(commits) // BRANCH_LENGTH * BRANCH_LENGTH]).reshape(-1, BRANCH_LENGTH, 3)
    lines, risk, is_buggy = runs[runs[..., 2].any(axis=1)].T
    odds = lines * (risk / lines) ** weight
    shares: Floats = (odds * is_buggy).sum(axis=0) / odds.sum(axis=0)
    return shares
