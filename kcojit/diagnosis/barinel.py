"""Barinel (Abreu, Zoeteweij and van Gemund, ASE 2009): the posterior of each minimal set of faults.

A test passes when every fault that it runs behaves correctly. So a fault's passing tests matter only by their
number, and only the failing tests connect faults.

Components that the same failing tests ran form a *family*, and can replace each other in a hitting set. Those
of a family with equally many passes form an ambiguity *group*: they fit equally well, and only priors differ.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Floats, Integers
from kcojit.diagnosis.staccato import staccato

Bits = NDArray[np.uint8]  # Rows of bits, eight to a byte.

MAX_ITERATIONS = 200
MAX_CELLS = 200_000  # The work allowed for fitting sets of several faults.
MAX_UNFITTED = 0.01  # If more of the posterior is not fitted, the result is marked as truncated.
TOLERANCE = 1e-7  # On the relative change of a failure rate.

_PRIOR_LIMITS = 1e-30, 1 - 1e-12
_PRIOR_EXPONENT = 0.125  # How far a prior reorders the search. It must not hide what the tests point at.


@dataclass(frozen=True)
class Posterior:
    group: Integers  # Shape (components,).
    share: Floats  # Shape (components,): each one's share of its group's probability.
    diagnoses: list[tuple[int, ...]]  # Sets of groups.
    probabilities: Floats  # Shape (diagnoses,).
    truncated: bool

    def fault_probabilities(self) -> Floats:
        """Return the probability that each component is faulty, with shape (components,)."""
        weights = np.repeat(self.probabilities, self._sizes())
        of_group = np.bincount(np.concatenate(self.diagnoses), weights, self.group.max() + 1)
        return of_group[self.group] * self.share

    def likeliest_size(self) -> int:
        """Return the likeliest number of faults."""
        return int(np.bincount(self._sizes(), self.probabilities).argmax())

    def mixed_with(self, other: "Posterior", weight: float) -> "Posterior":
        """Return the average with a posterior of the same spectrum, which gets that `weight`."""
        totals: dict[tuple[int, ...], float] = defaultdict(float)
        for posterior, factor in ((self, 1 - weight), (other, weight)):
            for diagnosis, probability in zip(posterior.diagnoses, posterior.probabilities, strict=True):
                totals[diagnosis] += factor * probability

        of_component = (1 - weight) * self.fault_probabilities() + weight * other.fault_probabilities()
        of_group = np.bincount(self.group, of_component)[self.group]
        share = np.divide(of_component, of_group, out=self.share.copy(), where=of_group > 0)
        probabilities = np.array(list(totals.values()))
        return Posterior(self.group, share, list(totals), probabilities, self.truncated or other.truncated)

    def _sizes(self) -> list[int]:
        return [len(diagnosis) for diagnosis in self.diagnoses]


class Overlap(NamedTuple):
    """A sparse matrix of which faults the failing tests ran. Tests that ran the same faults share a row."""

    rows: Integers  # With `faults`, the coordinates of the ones.
    faults: Integers
    repeats: Integers  # Shape (rows,): the number of tests in each.

    @classmethod
    def of(cls, failures: Bits) -> Self:
        """`failures` has a row for each fault and a bit for each test."""
        ran = np.unpackbits(failures, axis=1).T
        ran = ran[ran.any(axis=1)]
        first, row_of_test = _distinct_rows(np.packbits(ran, axis=1))
        rows, faults = np.nonzero(ran[first])
        return cls(rows, faults, np.bincount(row_of_test))


@dataclass(frozen=True)
class _Family:
    groups: Integers  # The likeliest first.
    shortfalls: list[float]  # How far each group's log posterior is below the first one's.


class Tempering(NamedTuple):
    """How far to discount the likelihood, because the many failures of one fault mostly repeat each other."""

    redundancy: float  # How many times over one fault would have enough failures.
    exponent: float

    def power(self, faults: Integers) -> Floats:
        """Return the power to which the likelihood is raised, if this many faults share the failures."""
        powers: Floats = np.maximum(self.redundancy / faults, 1) ** -self.exponent
        return powers

    def powers_of_gains(self, gains: Floats, sizes: Integers) -> Floats:
        """Return each diagnosis's power. Its faults share the failures only if that fits them better."""
        return self.power(np.where(gains > 0, sizes, 1))


NO_TEMPERING = Tempering(1, 0)


def barinel(
    failures: Bits, passes: Integers, priors: Floats, tempering: Tempering = NO_TEMPERING
) -> Posterior:
    """Return the posterior of the minimal sets of components that explain every failure.

    `failures` has a row for each component, none of them empty, with a bit for each failing test.
    `passes` and `priors` have shape (components,).
    """
    power = float(tempering.power(np.array(1)))
    priors = priors.clip(*_PRIOR_LIMITS)
    odds = priors / (1 - priors)
    first_of_family, family_of = _distinct_rows(failures)
    family_bits = failures[first_of_family]
    masks = [int.from_bytes(row.tobytes()) for row in family_bits]
    family_failures = np.array([mask.bit_count() for mask in masks])

    # One integer holds both a family and a number of passes, so that `unique` finds the groups.
    radix = passes.max() + 1
    codes, group_of = np.unique(family_of * radix + passes, return_inverse=True)
    group_family, group_passes = np.divmod(codes, radix)
    group_odds = np.bincount(group_of, odds)
    log_odds = np.log(group_odds)
    score_alone = log_odds + power * fit_alone(family_failures[group_family], group_passes)

    by_family = np.lexsort((-score_alone, group_family))
    family_starts = np.searchsorted(group_family[by_family], np.arange(len(masks) + 1))
    best_groups = by_family[family_starts[:-1]]
    best_odds = np.zeros(len(masks))
    np.maximum.at(best_odds, family_of, odds)
    search = staccato(masks, group_passes[best_groups].tolist(), (best_odds**_PRIOR_EXPONENT).tolist())

    families = {}
    for family in set().union(*search.sets):
        groups = by_family[family_starts[family] : family_starts[family + 1]]
        families[family] = _Family(groups, (score_alone[groups[0]] - score_alone[groups]).tolist())

    singles: list[int] = []
    sets = []
    overlaps = []
    for members in search.sets:
        if len(members) == 1:
            singles += families[members[0]].groups.tolist()
        else:
            sets.append([families[family] for family in members])
            overlaps.append(Overlap.of(family_bits[list(members)]))

    diagnoses: list[tuple[int, ...]] = [(group,) for group in singles]
    scores = score_alone[singles]
    log_unfitted = -np.inf
    if sets:
        larger, larger_scores, log_unfitted = _fit_sets(sets, overlaps, group_passes, log_odds, power)
        diagnoses += larger
        scores = np.concatenate([scores, larger_scores])
    truncated = search.truncated or bool(log_unfitted > np.logaddexp.reduce(scores) + np.log(MAX_UNFITTED))

    # So far every diagnosis is tempered as one fault would be, which would hide that there are several.
    sizes = np.array([len(diagnosis) for diagnosis in diagnoses])
    log_priors = np.add.reduceat(log_odds[np.concatenate(diagnoses)], sizes.cumsum() - sizes)
    gains = gains_over_smallest((scores - log_priors) / power, sizes)
    scores = log_priors + tempering.powers_of_gains(gains, sizes) * gains
    probabilities = np.exp(scores - np.logaddexp.reduce(scores))
    return Posterior(group_of, odds / group_odds[group_of], diagnoses, probabilities, truncated)


def gains_over_smallest(log_likelihoods: Floats, sizes: Integers) -> Floats:
    """Return how much better each diagnosis fits than the best of those with the fewest faults."""
    gains: Floats = log_likelihoods - log_likelihoods[sizes == sizes.min()].max()
    return gains


def fit_alone(failures: Integers, passes: Integers) -> Floats:
    """Return the log-likelihood of each component as the only fault. All have shape (components,)."""
    runs = failures + passes
    return _times_log(failures, failures / runs) + _times_log(passes, passes / runs)


def passes_that_fit(log_likelihood: Floats, failures: Integers, *, at_most: Integers) -> Integers:
    """Invert `fit_alone` by bisection: return the fewest passes with which each fits no better than given."""
    low = np.zeros_like(at_most)
    high = at_most
    while (low < high).any():
        middle = (low + high) // 2
        fits_better = fit_alone(failures, middle) > log_likelihood + TOLERANCE
        low = np.where(fits_better, np.minimum(middle + 1, high), low)
        high = np.where(fits_better, high, middle)
    return high


def fit_together(batches: Sequence[tuple[Overlap, Integers]]) -> Floats:
    """Return the log-likelihood of each candidate set of faults, fitted by expectation-maximisation.

    A batch is an overlap, and the passes of the candidates that share it, with shape (candidates, faults).
    All candidates are fitted at once, as the blocks of one sparse matrix.
    """
    blocks = []
    row_count = fault_count = candidate_count = 0
    for overlap, batch in batches:
        copies = np.arange(len(batch))[:, None]
        height = len(overlap.repeats)
        width = batch.shape[1]
        block = (
            (row_count + copies * height + overlap.rows).ravel(),
            (fault_count + copies * width + overlap.faults).ravel(),
            np.tile(overlap.repeats, len(batch)),
            batch.ravel(),
            np.repeat(candidate_count + copies, height),
            np.repeat(candidate_count + copies, width),
        )
        blocks.append(block)
        row_count += len(batch) * height
        fault_count += batch.size
        candidate_count += len(batch)
    rows, faults, repeats, passes, row_owner, fault_owner = map(np.concatenate, zip(*blocks, strict=True))

    def row_failure_rates(rates: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.expm1(np.bincount(rows, np.log1p(-rates)[faults]))

    failures = np.bincount(faults, repeats[rows])
    runs = failures + passes
    rates = failures / runs  # One minus the paper's goodness. It is the optimum if no test ran two faults.
    for _ in range(MAX_ITERATIONS):
        step = np.bincount(faults, (repeats / row_failure_rates(rates))[rows]) / runs
        rates = np.minimum(rates * step, 1)
        if np.abs(step - 1).max() < TOLERANCE:
            break
    of_failures = np.bincount(row_owner, _times_log(repeats, row_failure_rates(rates)))
    of_passes = np.bincount(fault_owner, _times_log(passes, 1 - rates))
    return np.add(of_failures, of_passes, dtype=np.float64)


def _fit_sets(
    sets: Sequence[Sequence[_Family]],
    overlaps: Sequence[Overlap],
    passes: Integers,
    log_odds: Floats,
    power: float,
) -> tuple[list[tuple[int, ...]], Floats, float]:
    """Fit the likeliest ways to take one group from each family of a set.

    Return those diagnoses, their log posteriors, and an estimate of the log posterior of all the others.
    `passes` and `log_odds` have shape (groups,). A *choice* is the rank of a group in each family.
    """

    def fit(choices: dict[int, list[tuple[int, ...]]]) -> tuple[list[tuple[int, ...]], Floats]:
        diagnoses: list[tuple[int, ...]] = []
        batches = []
        log_priors = []
        for number, rows in choices.items():
            columns = zip(sets[number], np.array(rows).T, strict=True)
            groups = np.stack([family.groups[ranks] for family, ranks in columns], axis=1)
            diagnoses += map(tuple, groups.tolist())
            batches.append((overlaps[number], passes[groups]))
            log_priors.append(log_odds[groups].sum(axis=1))
        return diagnoses, np.concatenate(log_priors) + power * fit_together(batches)

    # Each set's best choice is fitted. The others are estimated from it, to find which deserve a fit.
    _, best = fit({number: [(0,) * len(families)] for number, families in enumerate(sets)})
    queue = [(-score, number, (0,) * len(sets[number]), 0) for number, score in enumerate(best.tolist())]
    heapq.heapify(queue)
    chosen: dict[int, list[tuple[int, ...]]] = {}
    estimates = []
    cells = 0
    while queue and cells < MAX_CELLS:
        loss, number, choice, start = heapq.heappop(queue)
        chosen.setdefault(number, []).append(choice)
        estimates.append(-loss)
        cells += len(overlaps[number].rows) + len(choice) ** 2
        for position in range(start, len(choice)):
            shortfalls = sets[number][position].shortfalls
            rank = choice[position]
            if rank + 1 < len(shortfalls):
                next_choice = (*choice[:position], rank + 1, *choice[position + 1 :])
                next_loss = loss + shortfalls[rank + 1] - shortfalls[rank]
                heapq.heappush(queue, (next_loss, number, next_choice, position))

    diagnoses, scores = fit(chosen)
    log_total = np.logaddexp.reduce(best + [_log_choices(families) for families in sets])
    unfitted_share = -np.expm1(np.logaddexp.reduce(estimates) - log_total)
    if not queue or unfitted_share <= 0:
        return diagnoses, scores, -np.inf
    return diagnoses, scores, log_total + np.log(unfitted_share)


def _log_choices(families: Sequence[_Family]) -> float:
    """Return the log of the summed posterior of all choices, relative to the best choice."""
    return float(sum(np.logaddexp.reduce(np.negative(family.shortfalls)) for family in families))


def _distinct_rows(matrix: Bits) -> tuple[Integers, Integers]:
    """Return where each distinct row first appears, and which of them each row is."""
    rows = np.ascontiguousarray(matrix).view(np.dtype((np.void, matrix.shape[1]))).ravel()
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
    return first, inverse


def _times_log(count: Integers, probability: Floats) -> Floats:
    """Return count * log(probability), where 0 * log(0) is 0."""
    return np.multiply(count, np.log(np.where(count > 0, probability, 1)), dtype=np.float64)
