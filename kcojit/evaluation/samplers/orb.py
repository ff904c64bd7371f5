"""ORB (Cabral et al., ICSE 2019): repeats each row of a stream, the more when predictions lean against it.

ORB trains an online ensemble. Here one online logistic model steers the rates, and the repeated rows are the
result, so that the same learner follows every sampler.
"""

from collections import Counter, deque

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import scale

from kcojit.arrays import Flags, Floats

_FADING = 0.99
_WINDOW = 100
_TARGET = 0.4  # The share of commits that should be predicted defective.
_CLEAN_BOOST, _DEFECT_BOOST, _STEEPNESS = 10, 12, 1.5
_NOISE_TWINS = 3  # A defective row that equals this many earlier clean ones is skipped.
_LEARNING_RATE = 0.01


def orb(rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
    """`rows` are in time order."""
    random = np.random.default_rng(0)
    inputs = np.column_stack([scale(rows), np.ones(len(rows))])
    weights, repeats = np.zeros(inputs.shape[1]), np.zeros(len(rows), dtype=int)
    predictions: deque[bool] = deque(maxlen=_WINDOW)
    clean_rows: Counter[bytes] = Counter()
    defect_share = 0.5
    for at, (row, is_defective) in enumerate(zip(inputs, labels.tolist(), strict=True)):
        probability = float(expit(row @ weights))
        predictions.append(probability > 0.5)
        defect_share = _FADING * defect_share + (1 - _FADING) * is_defective
        clean_rows[row.tobytes()] += not is_defective
        if is_defective and clean_rows[row.tobytes()] >= _NOISE_TWINS:
            continue
        own_share = defect_share if is_defective else 1 - defect_share
        rate = max((1 - own_share) / own_share, 1)
        repeats[at] = round(random.poisson(rate) * boost(sum(predictions) / len(predictions), is_defective))
        weights += _LEARNING_RATE * repeats[at] * (is_defective - probability) * row
    return rows.repeat(repeats, axis=0), labels.repeat(repeats)


def boost(predicted_share: float, is_defective: bool) -> float:
    """1 unless the row's class is predicted too seldom; at most 1 more than the class's boost."""
    if is_defective:
        shortfall = (_STEEPNESS ** (_TARGET - predicted_share) - 1) / (_STEEPNESS**_TARGET - 1)
    else:
        shortfall = (_STEEPNESS**predicted_share - _STEEPNESS**_TARGET) / (_STEEPNESS - _STEEPNESS**_TARGET)
    return float(1 + max(shortfall, 0) * (_DEFECT_BOOST if is_defective else _CLEAN_BOOST))
