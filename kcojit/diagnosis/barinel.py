"""Barinel (Abreu, Zoeteweij and van Gemund, ASE 2009): the posterior of each minimal set of faults.

A test passes when every fault that it runs behaves. So a fault's passing tests matter only by their number,
and only the failing tests tie faults together.

Components that the same failing tests ran form a *family*, and stand for each other in a hitting set. Those
of a family with equally many passes form an ambiguity *group*: they fit alike, and only priors part them.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Floats, Integers
from kcojit.diagnosis.staccato import staccato

Bits = NDArray[np.uint8]  # Rows packed by np.packbits.

MAX_ITERATIONS = 200
TOLERANCE = 1e-7  # On the relative change of 1 - goodness.


class Overlap(NamedTuple):
    """Which of some faults the failing tests ran. Tests that ran the same ones form a row."""

    rows: Integers  # With `faults`, the coordinates of the ones.
    faults: Integers
    repeats: Integers  # The number of tests in each row.

    @classmethod
    def of(cls, failures: Bits) -> "Overlap":
        """`failures` has a row for each fault and a bit for each test."""
        ran = np.unpackbits(failures, axis=1).T
        ran = ran[ran.any(axis=1)]
        first, kind = distinct_rows(np.packbits(ran, axis=1))
        rows, faults = np.nonzero(ran[first])
        return cls(rows, faults, np.bincount(kind))


class Fit(NamedTuple):
    log_likelihood: Floats  # For each candidate.
    goodness: Floats  # For each fault of each candidate, in order.


def distinct_rows(matrix: Bits) -> tuple[Integers, Integers]:
    """Where each distinct row first appears, and which of them each row is."""
    rows = np.ascontiguousarray(matrix).view(np.dtype((np.void, matrix.shape[1]))).ravel()
    _, first, kind = np.unique(rows, return_index=True, return_inverse=True)
    return first, kind


def fit_alone(failures: Integers, passes: Integers) -> Floats:
    """The log-likelihood of each component as the only fault, in closed form."""
    runs = failures + passes
    return _times_log(failures, failures / runs) + _times_log(passes, passes / runs)


def passes_that_fit(log_likelihood: Floats, failures: Integers, *, at_most: Integers) -> Integers:
    """`fit_alone` inverted by bisection: the fewest passes with which each fits no better than that."""
    low, high = np.zeros_like(at_most), at_most
    while (low < high).any():
        middle = (low + high) // 2
        too_good = fit_alone(failures, middle) > log_likelihood + TOLERANCE
        low, high = np.where(too_good, np.minimum(middle + 1, high), low), np.where(too_good, high, middle)
    return high


def fit_together(batches: Sequence[tuple[Overlap, Integers]]) -> Fit:
    """Fit every candidate at once, by expectation-maximisation.

    A batch is an overlap, and the passes of each (candidate, fault) among the candidates that share it.
    """
    parts = []
    row_count = fault_count = candidate_count = 0
    for overlap, batch in batches:
        copies, height, width = np.arange(len(batch))[:, None], len(overlap.repeats), batch.shape[1]
        parts.append(
            (
                (row_count + copies * height + overlap.rows).ravel(),
                (fault_count + copies * width + overlap.faults).ravel(),
                np.tile(overlap.repeats, len(batch)),
                batch.ravel(),
                np.repeat(candidate_count + copies, height),
                np.repeat(candidate_count + copies, width),
            )
        )
        row_count += len(batch) * height
        fault_count += batch.size
        candidate_count += len(batch)
    rows, faults, repeats, passes, row_owner, fault_owner = map(np.concatenate, zip(*parts, strict=True))

    def chance_of_failing(badness: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.expm1(np.bincount(rows, np.log1p(-badness)[faults]))

    failures = np.bincount(faults, repeats[rows])
    runs = failures + passes
    badness = failures / runs  # Already the optimum where no test ran two faults.
    for _ in range(MAX_ITERATIONS):
        step = np.bincount(faults, (repeats / chance_of_failing(badness))[rows]) / runs
        badness = np.minimum(badness * step, 1)
        if np.abs(step - 1).max() < TOLERANCE:
            break
    of_failures = np.bincount(row_owner, _times_log(repeats, chance_of_failing(badness)))
    of_passes = np.bincount(fault_owner, _times_log(passes, 1 - badness))
    return Fit(np.add(of_failures, of_passes, dtype=np.float64), 1 - badness)


def _times_log(count: Integers, chance: Floats) -> Floats:
    """With 0 log 0 as 0."""
    return np.multiply(count, np.log(np.where(count > 0, chance, 1)), dtype=np.float64)


MAX_CELLS = 200_000  # The work allowed for fitting sets of several faults.
NEGLIGIBLE = 0.01  # The share of the posterior that may go unfitted without a word.
_PRIOR_LIMITS = 1e-30, 1 - 1e-12
_PRIOR_PULL = 0.125  # How far a prior reorders the search. It must not bury what the tests point at.


@dataclass(frozen=True)
class Posterior:
    group: Integers  # For each component.
    share: Floats  # For each component, of its group's probability.
    diagnoses: list[tuple[int, ...]]  # Sets of groups.
    probabilities: Floats  # For each diagnosis. They sum to 1.
    truncated: bool

    def fault_probabilities(self) -> Floats:
        """For each component, the probability that it is faulty."""
        sizes = [len(diagnosis) for diagnosis in self.diagnoses]
        weights = np.repeat(self.probabilities, sizes)
        of_group = np.bincount(np.concatenate(self.diagnoses), weights, self.group.max() + 1)
        return of_group[self.group] * self.share


@dataclass(frozen=True)
class _Family:
    """Its groups, the likeliest first, and how far each falls short of that one in log posterior."""

    groups: Integers
    shortfalls: list[float]


def barinel(failures: Bits, passes: Integers, priors: Floats) -> Posterior:
    """Each argument has a row per component. `failures` has a bit per failing test, and no empty row."""
    priors = priors.clip(*_PRIOR_LIMITS)
    odds = priors / (1 - priors)
    first, family_of = distinct_rows(failures)
    masks = [int.from_bytes(row.tobytes()) for row in failures[first]]
    span = passes.max() + 1
    kinds, group = np.unique(family_of * span + passes, return_inverse=True)
    group_family, group_passes = np.divmod(kinds, span)
    group_odds = np.bincount(group, odds)
    log_odds = np.log(group_odds)
    alone = log_odds + fit_alone(np.array([mask.bit_count() for mask in masks])[group_family], group_passes)

    by_family = np.lexsort((-alone, group_family))
    bounds = np.searchsorted(group_family[by_family], np.arange(len(masks) + 1))
    strongest_prior = np.zeros(len(masks))
    np.maximum.at(strongest_prior, family_of, odds)
    search = staccato(
        masks, group_passes[by_family[bounds[:-1]]].tolist(), (strongest_prior**_PRIOR_PULL).tolist()
    )
    families = {}
    for number in {number for found in search.sets for number in found}:
        groups = by_family[bounds[number] : bounds[number + 1]]
        families[number] = _Family(groups, (alone[groups[0]] - alone[groups]).tolist())

    singles = [one for found in search.sets if len(found) == 1 for one in families[found[0]].groups.tolist()]
    diagnoses: list[tuple[int, ...]] = [(one,) for one in singles]
    scores, unfitted = alone[singles], -np.inf
    if larger := [found for found in search.sets if len(found) > 1]:
        sets = [[families[number] for number in found] for found in larger]
        overlaps = [Overlap.of(failures[first[list(found)]]) for found in larger]
        fitted, their_scores, unfitted = _fit_sets(sets, overlaps, group_passes, log_odds)
        diagnoses += fitted
        scores = np.concatenate([scores, their_scores])
    total = np.logaddexp.reduce(scores)
    truncated = search.truncated or bool(unfitted > total + np.log(NEGLIGIBLE))
    return Posterior(group, odds / group_odds[group], diagnoses, np.exp(scores - total), truncated)


def _fit_sets(
    sets: Sequence[Sequence[_Family]], overlaps: Sequence[Overlap], passes: Integers, log_odds: Floats
) -> tuple[list[tuple[int, ...]], Floats, float]:
    """The likeliest ways to take a group from each family of a set, their log posteriors, and the rest's."""

    def fit(choices: dict[int, list[tuple[int, ...]]]) -> tuple[list[tuple[int, ...]], Floats]:
        batches = {
            index: np.stack(
                [family.groups[ranks] for family, ranks in zip(sets[index], np.array(rows).T, strict=True)], 1
            )
            for index, rows in choices.items()
        }
        likelihoods = fit_together([(overlaps[index], passes[groups]) for index, groups in batches.items()])
        priors = np.concatenate([log_odds[groups].sum(axis=1) for groups in batches.values()])
        diagnoses = [tuple(row) for groups in batches.values() for row in groups.tolist()]
        return diagnoses, priors + likelihoods.log_likelihood

    # Each set's best choice is fitted, and others are estimated from it to find which deserve a fit.
    _, best = fit({index: [(0,) * len(members)] for index, members in enumerate(sets)})
    queue = [(-score, index, (0,) * len(sets[index]), 0) for index, score in enumerate(best.tolist())]
    heapq.heapify(queue)
    chosen: dict[int, list[tuple[int, ...]]] = {}
    cells, estimates = 0, []
    while queue and cells < MAX_CELLS:
        loss, index, ranks, start = heapq.heappop(queue)
        chosen.setdefault(index, []).append(ranks)
        estimates.append(-loss)
        cells += len(overlaps[index].rows) + len(ranks) ** 2
        for at in range(start, len(ranks)):
            shortfalls, rank = sets[index][at].shortfalls, ranks[at]
            if rank + 1 < len(shortfalls):
                further = (*ranks[:at], rank + 1, *ranks[at + 1 :])
                heapq.heappush(queue, (loss + shortfalls[rank + 1] - shortfalls[rank], index, further, at))
    spreads = [
        sum(np.logaddexp.reduce(np.negative(family.shortfalls)) for family in members) for members in sets
    ]
    everything = np.logaddexp.reduce(best + spreads)
    left = -np.expm1(np.logaddexp.reduce(estimates) - everything)
    return *fit(chosen), everything + np.log(left) if queue and left > 0 else -np.inf
