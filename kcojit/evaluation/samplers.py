"""The samplers that KCO is compared with: MAHAKIL, MWMOTE, ORB, and those of imbalanced-learn.

Rows are (n_rows, n_features), and labels are (n_rows,).
"""

from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from scipy.special import expit
from sklearn.cluster import AgglomerativeClustering
from sklearn.covariance import EmpiricalCovariance
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from kcojit.arrays import Flags, Floats, Integers
from kcojit.errors import KcojitError
from kcojit.evaluation import ExtraSamplerName
from kcojit.risk.learning import SAMPLERS, Sampler

# MWMOTE's parameters.
MAX_PARENTS = 3000  # Weighing and clustering are quadratic.
_NOISE_NEIGHBOURS = 5  # k1 in the paper.
_BORDER_NEIGHBOURS = 3  # k2 in the paper; k3 is half the minority.
_CLOSENESS_CUT_OFF = 5
_CLUSTER_SPREAD = 3

# ORB's parameters.
_DECAY = 0.99
_WINDOW = 100
_TARGET = 0.4  # The share of commits that should be predicted defective.
_CLEAN_BOOST = 10
_DEFECT_BOOST = 12
_STEEPNESS = 1.5
_NOISE_COPIES = 3  # A defective row that equals this many earlier clean ones is skipped.
_LEARNING_RATE = 0.01

_IMBALANCED_LEARN: dict[str, tuple[str, str]] = {
    ExtraSamplerName.UNDERSAMPLING: ("under_sampling", "RandomUnderSampler"),
    ExtraSamplerName.SMOTE: ("over_sampling", "SMOTE"),
    ExtraSamplerName.BORDERLINE_SMOTE: ("over_sampling", "BorderlineSMOTE"),
    ExtraSamplerName.ADASYN: ("over_sampling", "ADASYN"),
}


def sampler_named(name: str) -> Sampler:
    """Return a sampler, or raise an error if its library is not installed."""
    if name in SAMPLERS:
        return SAMPLERS[name]
    if name == ExtraSamplerName.MAHAKIL:
        return partial(_oversample, mahakil)
    if name == ExtraSamplerName.MWMOTE:
        return partial(_oversample, mwmote)
    if name == ExtraSamplerName.ORB:
        return orb
    if find_spec("imblearn") is None:
        raise KcojitError(
            f"the sampler {name} needs imbalanced-learn. "
            "Run 'pipx inject kcojit imbalanced-learn', or 'pip install imbalanced-learn' beside kcojit."
        )
    return partial(_from_imblearn, *_IMBALANCED_LEARN[name])


def mahakil(minority: Floats, majority: Floats) -> Floats:
    """Return the new rows that balance the classes: midpoints of rows paired by Mahalanobis distance."""
    missing = len(majority) - len(minority)
    pairs = len(minority) // 2
    distances = EmpiricalCovariance().fit(minority).mahalanobis(minority)
    ranked = minority[np.argsort(-distances, kind="stable")]
    # The outer half pairs with the inner half, rank by rank. Each pair's descendants lie between the two.
    lineages = np.stack([ranked[:pairs], ranked[pairs : 2 * pairs]])
    children = minority[:0]
    while len(children) < missing:
        wanted = missing - len(children)
        generation = (lineages[:-1] + lineages[1:]) / 2
        lineages = np.insert(lineages, range(1, len(lineages)), generation, axis=0)
        candidates = generation.swapaxes(0, 1).reshape(-1, minority.shape[1])
        evenly = np.linspace(0, len(candidates), min(wanted, len(candidates)), endpoint=False).astype(int)
        children = np.concatenate([children, candidates[evenly]])
    return children


def mwmote(minority: Floats, majority: Floats) -> Floats:
    """Return the new rows that balance the classes, interpolated in minority clusters near the border."""
    random = np.random.default_rng(0)
    missing = len(majority) - len(minority)
    parents = random.permutation(_without_noise(minority, majority))[:MAX_PARENTS]
    clusters = _clusters(parents)
    chosen = random.choice(len(parents), missing, p=_selection_probabilities(parents, majority))
    members = [np.flatnonzero(clusters == cluster) for cluster in range(clusters.max() + 1)]
    mates = np.array([random.choice(members[cluster]) for cluster in clusters[chosen]], dtype=int)
    return np.asarray(parents[chosen] + random.random((missing, 1)) * (parents[mates] - parents[chosen]))


def orb(rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
    """Repeat the rows, which are in time order, at the rates of Oversampling Rate Boosting.

    ORB trains an online ensemble. Here one online logistic model sets the rates, and the repeated rows are
    the result, so that the same learner follows every sampler.
    """
    random = np.random.default_rng(0)
    inputs = np.column_stack([scale(rows), np.ones(len(rows))])
    weights = np.zeros(inputs.shape[1])
    repeats = np.zeros(len(rows), dtype=int)
    predictions: deque[bool] = deque(maxlen=_WINDOW)
    clean_rows: Counter[bytes] = Counter()
    defect_share = 0.5
    for index, (row, is_defective) in enumerate(zip(inputs, labels.tolist(), strict=True)):
        probability = float(expit(row @ weights))
        predictions.append(probability > 0.5)
        defect_share = _DECAY * defect_share + (1 - _DECAY) * is_defective
        clean_rows[row.tobytes()] += not is_defective
        if is_defective and clean_rows[row.tobytes()] >= _NOISE_COPIES:
            continue
        own_share = defect_share if is_defective else 1 - defect_share
        rate = max((1 - own_share) / own_share, 1)
        predicted_share = sum(predictions) / len(predictions)
        repeats[index] = round(random.poisson(rate) * boost(predicted_share, is_defective))
        weights += _LEARNING_RATE * repeats[index] * (is_defective - probability) * row
    return rows.repeat(repeats, axis=0), labels.repeat(repeats)


def boost(predicted_share: float, is_defective: bool) -> float:
    """Return ORB's factor for a row. It is 1 unless the row's class is predicted too seldom."""
    if is_defective:
        shortfall = (_STEEPNESS ** (_TARGET - predicted_share) - 1) / (_STEEPNESS**_TARGET - 1)
        strength = _DEFECT_BOOST
    else:
        shortfall = (_STEEPNESS**predicted_share - _STEEPNESS**_TARGET) / (_STEEPNESS - _STEEPNESS**_TARGET)
        strength = _CLEAN_BOOST
    return float(1 + max(shortfall, 0) * strength)


def _without_noise(minority: Floats, majority: Floats) -> Floats:
    """Return the minority rows that have another as a neighbour, or all rows if that leaves no pair."""
    search = NearestNeighbors(n_neighbors=_NOISE_NEIGHBOURS + 1).fit(np.concatenate([minority, majority]))
    neighbours = search.kneighbors(minority, return_distance=False)  # Each row is one of its own.
    kept = minority[(neighbours < len(minority)).sum(axis=1) > 1]
    return np.asarray(kept if len(kept) >= 2 else minority)


def _selection_probabilities(parents: Floats, majority: Floats) -> Floats:
    """Return (n_parents,) probabilities, highest for parents that are near the border and sparse."""
    nearest = NearestNeighbors(n_neighbors=_BORDER_NEIGHBOURS).fit(majority)
    border = majority[np.unique(nearest.kneighbors(parents, return_distance=False))]
    distances, near = NearestNeighbors(n_neighbors=len(parents) // 2).fit(parents).kneighbors(border)
    closeness = 1 / np.maximum(distances / parents.shape[1], 1 / _CLOSENESS_CUT_OFF)
    density = closeness / closeness.sum(axis=1, keepdims=True)
    weights = np.bincount(near.ravel(), (closeness * density).ravel(), minlength=len(parents))
    return np.asarray(weights / weights.sum())


def _clusters(parents: Floats) -> Integers:
    gaps, _ = NearestNeighbors(n_neighbors=1).fit(parents).kneighbors()
    clustering = AgglomerativeClustering(
        None, linkage="average", distance_threshold=_CLUSTER_SPREAD * gaps.mean()
    )
    return np.asarray(clustering.fit_predict(parents))


def _oversample(
    make_rows: Callable[[Floats, Floats], Floats], rows: Floats, labels: Flags
) -> tuple[Floats, Flags]:
    minority = bool(labels.mean() <= 0.5)
    children = make_rows(rows[labels == minority], rows[labels != minority])
    new_labels = np.full(len(children), minority)
    return np.concatenate([rows, children]), np.concatenate([labels, new_labels])


def _from_imblearn(module: str, name: str, rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
    sampler = getattr(import_module(f"imblearn.{module}"), name)(random_state=0)
    try:
        new_rows, new_labels = sampler.fit_resample(rows, labels)
    except (ValueError, RuntimeError):
        if name != "ADASYN":
            raise
        return rows, labels  # It refuses classes that are nearly even, or that have no border.
    return new_rows, new_labels
