"""MWMOTE (Barua et al., IEEE TKDE 2014): new rows near the minority rows that are hardest to learn."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.neighbors import NearestNeighbors

from kcojit.arrays import Floats, Integers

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
