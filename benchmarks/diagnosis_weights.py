"""Fitting the diagnosis's weights, by the likelihood of the true causes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from diagnosis_cases import BUG, Case, ScoredCommit, name_of
from scipy.optimize import minimize, minimize_scalar
from scipy.sparse import block_diag, csr_array

from kcojit.arrays import Floats
from kcojit.diagnosis.barinel import Tempering, gains_over_smallest
from kcojit.diagnosis.diagnose import with_hangs_as_failures
from kcojit.diagnosis.evidence import Evidence
from kcojit.diagnosis.other_causes import CauseFeatures, OtherCauses
from kcojit.diagnosis.priors import UNIFORM, PriorFeatures, line_priors
from kcojit.diagnosis.suite import NO_OVERRIDES

# The fit is pulled towards these. The cases say little about `changed_at_import` and `stale_use`.
START = UNIFORM._replace(
    lines=PriorFeatures[float](
        changed=13,
        at_import=-1.5,
        changed_at_import=9,
        name_error=9,
        stale_use=7,
        shared_words=2,
        history=1,
        risk=0,
    ),
    tempering=0.5,
)
LINE_RIDGE = 0.1
CAUSE_RIDGE = 0.1  # There are few cases with another cause.
SLACK = 0.01  # So that a fault which no weights could find has no say.
MAX_DIAGNOSES = 1_500
BRANCH_LENGTH = 5


class Trial:
    """A case's diagnoses and their likelihoods, which no weight alters. Lines that are alike form one row."""

    def __init__(self, case: Case) -> None:
        self.case = case
        trace = with_hangs_as_failures(case.trace)
        self.evidence = Evidence(trace, case.diff, case.priors, NO_OVERRIDES, case.stale_uses)
        spectrum = self.evidence.spectrum
        is_faulty = np.array([name_of(function) in case.functions for function in spectrum.index.functions])
        self.is_faulty_line = is_faulty[spectrum.index.function_of(spectrum.ids)]
        self.has_fault = case.kind not in ("D", "E") and bool(self.evidence.failures)
        if self.has_fault:
            self._enumerate()

    def _enumerate(self) -> None:
        evidence = self.evidence
        posterior = evidence.posterior(START)
        lines = np.column_stack([*evidence.features, self.is_faulty_line, posterior.group])
        rows, self.counts = np.unique(lines, axis=0, return_counts=True)
        self.features = rows[:, :-2]
        self.is_faulty = rows[:, -2]
        self.groups = csr_array((np.ones(len(rows)), (rows[:, -1].astype(int), np.arange(len(rows)))))

        kept = np.argsort(-posterior.probabilities)[:MAX_DIAGNOSES]
        kept = kept[posterior.probabilities[kept] > 0]
        diagnoses = [posterior.diagnoses[number] for number in kept]
        members = np.concatenate(diagnoses)
        row_ends = np.cumsum([0, *map(len, diagnoses)])
        self.members = csr_array(
            (np.ones(len(members)), members, row_ends), (len(kept), self.groups.shape[0])
        )

        priors = line_priors(evidence.features, START.lines)
        log_odds = np.log(np.bincount(posterior.group, priors / (1 - priors)))
        tempered = np.log(posterior.probabilities[kept]) - self.members @ log_odds
        sizes = np.diff(row_ends)
        gains = gains_over_smallest(tempered, sizes)
        self.gains = gains / Tempering(evidence.redundancy, START.tempering).powers_of_gains(gains, sizes)


class Outcome(NamedTuple):
    """What fitted line weights make of one case with a diff."""

    case: Case
    with_diff: float  # The share of the posterior that is on the fault.
    without_diff: float
    others: OtherCauses


def fit_lines(trials: Sequence[Trial], commits: Sequence[ScoredCommit]) -> tuple[PriorFeatures[float], float]:
    """Return the weights of the lines' features, and the tempering.

    Few cases have several commits, so the weight of risk comes from the `commits` of real histories.
    """
    trials = [trial for trial in trials if trial.has_fault]
    # A row is a kind of line in one trial.
    features = np.concatenate([trial.features for trial in trials])  # Shape (rows, features).
    features[:, PriorFeatures._fields.index("risk")] = 0
    counts = np.concatenate([trial.counts for trial in trials])
    is_faulty = np.concatenate([trial.is_faulty for trial in trials])
    gains = np.concatenate([trial.gains for trial in trials])  # Shape (diagnoses,).
    groups = block_diag([trial.groups for trial in trials], "csr")  # Shape (groups, rows).
    members = block_diag([trial.members for trial in trials], "csr")  # Shape (diagnoses, groups).
    sizes = members @ np.ones(members.shape[1])
    trial_of_row = np.repeat(np.arange(len(trials)), [len(trial.counts) for trial in trials])
    trial_of = np.repeat(np.arange(len(trials)), [len(trial.gains) for trial in trials])
    starts = np.flatnonzero(np.diff(trial_of, prepend=-1))
    redundancy = np.array([trial.evidence.redundancy for trial in trials])[trial_of]
    redundancy = np.maximum(redundancy / np.where(gains > 0, sizes, 1), 1)  # As in `Tempering`.

    def loss(values: Floats) -> float:
        weights, tempering = values[:-1], values[-1]
        odds = counts * np.exp(features @ weights)
        odds /= np.bincount(trial_of_row, odds)[trial_of_row]
        group_odds = groups @ odds
        scores = members @ np.log(group_odds) + gains * redundancy**-tempering
        posterior = np.exp(scores - np.logaddexp.reduceat(scores, starts)[trial_of])
        precision = members @ (groups @ (odds * is_faulty) / group_odds) / sizes
        on_fault = np.bincount(trial_of, posterior * precision)
        return float(LINE_RIDGE * np.square(weights - START.lines).sum() - np.log(on_fault + SLACK).sum())

    bounds = [(-30, 30)] * len(START.lines) + [(0, 1)]
    start = [*START.lines, START.tempering]
    *weights, tempering = minimize(loss, start, method="L-BFGS-B", bounds=bounds, tol=1e-5).x
    risk = minimize_scalar(lambda weight: -np.log(guilty_share(commits, weight)).sum(), bounds=(0, 2)).x
    fitted = PriorFeatures(*weights)._replace(risk=risk)
    return PriorFeatures(*np.round(fitted, 1).tolist()), round(float(tempering), 2)


def outcome_of(trial: Trial, lines: PriorFeatures[float], tempering: float) -> Outcome:
    evidence = trial.evidence
    if not evidence.failures:
        return Outcome(trial.case, 0, 0, evidence.other_causes(None))
    weights = UNIFORM._replace(lines=lines, tempering=tempering)
    posteriors = evidence.posterior(weights), evidence.posterior(weights.without_diff())
    shares = []
    for posterior in posteriors:
        probabilities = posterior.fault_probabilities()
        shares.append(probabilities @ trial.is_faulty_line / probabilities.sum())
    return Outcome(trial.case, shares[0], shares[1], evidence.other_causes(posteriors[0]))


def fit_diff_misleads(outcomes: Sequence[Outcome]) -> float:
    """Return the weight of the posterior without the diff that makes the true faults likeliest."""
    shares = np.array([(each.with_diff, each.without_diff) for each in outcomes])
    shares = shares[shares.sum(axis=1) > 0]
    fit = minimize_scalar(lambda weight: -np.log(shares @ [1 - weight, weight]).sum(), bounds=(0, 1))
    return round(float(fit.x), 2)


def fit_causes(outcomes: Sequence[Outcome]) -> CauseFeatures:
    """Fit on the red pull requests alone, since the bugs' simulated diffs hold nothing but source."""
    labelled = []
    for case, _, _, others in outcomes:
        if case.kind != BUG:
            is_file = [case.kind == "E" and file.path in case.files for file in others.files]
            is_true = np.array([case.kind not in ("D", "E"), case.kind == "D", *is_file])
            if is_true.any():
                labelled.append((others, is_true))

    def loss(values: Floats) -> float:
        weights = CauseFeatures(*values)
        on_cause = [others.probabilities(weights) @ is_true for others, is_true in labelled]
        return float(CAUSE_RIDGE * values @ values - np.log(on_cause).sum())

    fit = minimize(loss, np.zeros(len(CauseFeatures._fields)), method="L-BFGS-B", tol=1e-5)
    return CauseFeatures(*np.round(fit.x, 1).tolist())


def guilty_share(commits: Sequence[ScoredCommit], weight: float) -> Floats:
    """For each run of commits that holds a defect, return the share of the prior on the guilty commits."""
    runs = np.array(commits[: len(commits) // BRANCH_LENGTH * BRANCH_LENGTH]).reshape(-1, BRANCH_LENGTH, 3)
    lines, risk, is_buggy = runs[runs[..., 2].any(axis=1)].T
    odds = lines * (risk / lines) ** weight
    shares: Floats = (odds * is_buggy).sum(axis=0) / odds.sum(axis=0)
    return shares
