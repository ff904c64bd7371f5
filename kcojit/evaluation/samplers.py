"""The ways of balancing classes that KCO is compared with.

ORB trains an online ensemble. Here one online logistic model steers the rates, and the repeated rows are the
result, so that the same learner follows every sampler.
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
from kcojit.risk.learning import SAMPLERS, Sampler


def mahakil(minority: Floats, majority: Floats) -> Floats:
    """The rows that bring the minority level with the majority."""
    missing, pairs = len(majority) - len(minority), len(minority) // 2
    distances = EmpiricalCovariance().fit(minority).mahalanobis(minority)
    ranked = minority[np.argsort(-distances, kind="stable")]
    # The outer half pairs with the inner half, rank by rank. Each pair's descendants lie between the two.
    lineages = np.stack([ranked[:pairs], ranked[pairs : 2 * pairs]])
    children = minority[:0]
    while (wanted := missing - len(children)) > 0:
        generation = (lineages[:-1] + lineages[1:]) / 2
        lineages = np.insert(lineages, range(1, len(lineages)), generation, axis=0)
        brood = generation.swapaxes(0, 1).reshape(-1, minority.shape[1])
        evenly = np.linspace(0, len(brood), min(wanted, len(brood)), endpoint=False).astype(int)
        children = np.concatenate([children, brood[evenly]])
    return children


_NOISE_NEIGHBOURS, _BORDER_NEIGHBOURS = 5, 3  # k1 and k2; k3 is half the minority.
_CLOSENESS_CUT_OFF = 5
_CLUSTER_SPREAD = 3
_MAX_PARENTS = 3000  # Weighing and clustering are quadratic.


def mwmote(minority: Floats, majority: Floats) -> Floats:
    """The rows that bring the minority level with the majority."""
    random, missing = np.random.default_rng(0), len(majority) - len(minority)
    parents = random.permutation(_without_noise(minority, majority))[:_MAX_PARENTS]
    clusters = _clusters(parents)
    chosen = random.choice(len(parents), missing, p=_selection_chances(parents, majority))
    members = [np.flatnonzero(clusters == cluster) for cluster in range(clusters.max() + 1)]
    mates = np.array([random.choice(members[cluster]) for cluster in clusters[chosen]], dtype=int)
    return np.asarray(parents[chosen] + random.random((missing, 1)) * (parents[mates] - parents[chosen]))


def _without_noise(minority: Floats, majority: Floats) -> Floats:
    """The minority rows that have another among their neighbours; all of them, if that leaves no pair."""
    search = NearestNeighbors(n_neighbors=_NOISE_NEIGHBOURS + 1).fit(np.concatenate([minority, majority]))
    neighbours = search.kneighbors(minority, return_distance=False)  # Each row is one of its own.
    kept = minority[(neighbours < len(minority)).sum(axis=1) > 1]
    return np.asarray(kept if len(kept) >= 2 else minority)


def _selection_chances(parents: Floats, majority: Floats) -> Floats:
    """Each majority row on the border shares out weight to the parents near it, most where they are few."""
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


_BREEDERS = {"mahakil": mahakil, "mwmote": mwmote}
_IMBALANCED_LEARN = {
    "undersampling": ("under_sampling", "RandomUnderSampler"),
    "smote": ("over_sampling", "SMOTE"),
    "borderline-smote": ("over_sampling", "BorderlineSMOTE"),
    "adasyn": ("over_sampling", "ADASYN"),
}


def sampler_named(name: str) -> Sampler:
    if name in _BREEDERS:
        return partial(_oversample, _BREEDERS[name])
    if name not in _IMBALANCED_LEARN:
        return {**SAMPLERS, "orb": orb}[name]
    if find_spec("imblearn") is None:
        raise KcojitError(
            f"the sampler {name} needs imbalanced-learn. "
            "Run 'pipx inject kcojit imbalanced-learn', or 'pip install imbalanced-learn' beside kcojit."
        )
    return partial(_from_imblearn, *_IMBALANCED_LEARN[name])


def _oversample(
    breed: Callable[[Floats, Floats], Floats], rows: Floats, labels: Flags
) -> tuple[Floats, Flags]:
    rarer = bool(labels.mean() <= 0.5)
    children = breed(rows[labels == rarer], rows[labels != rarer])
    return np.concatenate([rows, children]), np.concatenate([labels, np.full(len(children), rarer)])


def _from_imblearn(module: str, name: str, rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
    sampler = getattr(import_module(f"imblearn.{module}"), name)(random_state=0)
    try:
        new_rows, new_labels = sampler.fit_resample(rows, labels)
    except (ValueError, RuntimeError):
        if name != "ADASYN":
            raise
        return rows, labels  # It refuses classes that are nearly even, or that have no border.
    return new_rows, new_labels
