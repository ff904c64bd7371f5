"""From the posterior of lines to that of functions, files and sets of files."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from kcojit.arrays import Floats, Integers
from kcojit.diagnosis.barinel import Posterior
from kcojit.diagnosis.result import Explanation

SMALLEST = 1e-5  # Sets of several files multiply, so the less likely ones go unlisted.
_DIGITS = 12  # Beyond these, sums differ by their order alone.
_CHUNK = 1_000


def chance_of_fault(posterior: Posterior, unit_of: Integers, units: int) -> Floats:
    """For each function or file, the sum over its lines, except that two faults in one count once."""
    innocence = _shares(posterior, unit_of, units)
    innocence.data = np.log1p(-np.minimum(innocence.data, 1 - 1e-15))
    total = np.zeros(units)
    for start in range(0, len(posterior.diagnoses), _CHUNK):
        diagnoses = posterior.diagnoses[start : start + _CHUNK]
        groups, ends = np.concatenate(diagnoses), np.cumsum([0, *map(len, diagnoses)])
        members = csr_array((np.ones(len(groups)), groups, ends), (len(diagnoses), innocence.shape[0]))
        guilt = members @ innocence
        guilt.data = -np.expm1(guilt.data)
        total += guilt.T @ posterior.probabilities[start : start + _CHUNK]
    return np.array([settled(chance) for chance in total.tolist()])


def explanations(posterior: Posterior, file_of: Integers, paths: Sequence[str]) -> tuple[Explanation, ...]:
    """The posterior of each set of files, best first."""
    shares = _shares(posterior, file_of, len(paths))
    spread = {}  # For each group, its files by their share.
    for group in {group for diagnosis in posterior.diagnoses for group in diagnosis}:
        row = slice(*shares.indptr[group : group + 2])
        pairs = zip(shares.data[row].tolist(), shares.indices[row].tolist(), strict=True)
        spread[group] = sorted(pairs, reverse=True)

    totals: dict[frozenset[int], float] = defaultdict(float)
    best = posterior.probabilities.max()
    for diagnosis, probability in zip(posterior.diagnoses, posterior.probabilities.tolist(), strict=True):
        floor = SMALLEST if len(diagnosis) > 1 else 0
        if probability < min(floor, best):
            continue
        sets: dict[frozenset[int], float] = {frozenset(): probability}
        for group in diagnosis:
            sets = _extended(sets, spread[group], floor)
        for files, chance in sets.items():
            totals[files] += chance
    found = (
        Explanation(tuple(paths[file] for file in sorted(files)), settled(p)) for files, p in totals.items()
    )
    return tuple(sorted(found, key=lambda explanation: (-explanation.probability, explanation.files)))


def settled(probability: float) -> float:
    """Without rounding noise, so that equals tie and nothing exceeds 1."""
    return min(float(f"{probability:.{_DIGITS}g}"), 1.0)


def _shares(posterior: Posterior, unit_of: Integers, units: int) -> csr_array:
    """How each group's probability divides among the units."""
    return csr_array((posterior.share, (posterior.group, unit_of)), (posterior.group.max() + 1, units))


def _extended(
    sets: dict[frozenset[int], float], files: Sequence[tuple[float, int]], floor: float
) -> dict[frozenset[int], float]:
    """Each set with each file added, down to `floor`. A set always keeps its likeliest extension."""
    larger: dict[frozenset[int], float] = defaultdict(float)
    for members, chance in sets.items():
        for rank, (share, file) in enumerate(files):
            if rank and chance * share < floor:
                break
            larger[members | {file}] += chance * share
    return larger
