"""How well a set of faults explains the tests, with each fault's goodness fitted.

A test passes when every fault that it runs behaves. So a fault's passing tests matter only by their number,
and only the failing tests tie faults together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Floats, Integers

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
