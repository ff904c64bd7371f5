"""KCO's view of the data: a kernel PCA projection, split by spectral clustering.

Both steps are quadratic in the rows that they are fitted on, so they are fitted on landmarks and extended
to the rest. When every row is a landmark, they are exact.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel

from kcojit.arrays import Floats, Integers

_DIMENSIONS = 2
_CHUNK_ROWS = 128  # Their kernel values stay in the processor's cache.
_NEGLIGIBLE_EIGENVALUE = 1e-10
_DISTINCT_DECIMALS = 6


class Projection:
    """Kernel PCA with an RBF kernel, on the standardised columns that vary."""

    def __init__(self, rows: Floats, landmarks: Integers) -> None:
        self._varying = (rows != rows[0]).any(axis=0)
        # Dividing by the extremes first keeps their squares within the float range.
        self._extremes = np.abs(rows[:, self._varying]).max(axis=0)
        bounded = rows[:, self._varying] / self._extremes
        self._means, self._deviations = bounded.mean(axis=0), bounded.std(axis=0)
        self._landmarks = self._standardise(rows[landmarks])
        self._gamma = 1 / max(self._landmarks.shape[1], 1)
        self._axes, self._centre = np.zeros((len(landmarks), _DIMENSIONS)), np.zeros(_DIMENSIONS)
        if self._landmarks.size:
            kernel = rbf_kernel(self._landmarks, gamma=self._gamma)
            means = kernel.mean(axis=0)
            values, vectors = _leading_eigenpairs(kernel - means - means[:, None] + means.mean(), _DIMENSIONS)
            # Centring the axes once spares centring each row's kernel values.
            self._axes[:, : len(values)] = (vectors - vectors.mean(axis=0)) / np.sqrt(values)
            self._centre = means @ self._axes

    def __call__(self, rows: Floats) -> Floats:
        """The (n, 2) coordinates of the rows."""
        return (
            _kernel_product(self._standardise(rows), self._landmarks, self._gamma, self._axes) - self._centre
        )

    def _standardise(self, rows: Floats) -> Floats:
        return np.asarray((rows[:, self._varying] / self._extremes - self._means) / self._deviations)


def cluster(projection: Floats, landmarks: Integers, count: int, random: np.random.RandomState) -> Integers:
    """Each row's cluster, from 0: that of its nearest landmark. Equal rows always share one."""
    points, weights = np.unique(projection[landmarks].round(_DISTINCT_DECIMALS), axis=0, return_counts=True)
    embedding = _spectral_embedding(points, weights, count)
    # K-means cannot fill more clusters than there are points that it can tell apart.
    embedding = (embedding / np.abs(embedding).max()).round(_DISTINCT_DECIMALS)
    k_means = KMeans(min(count, len(np.unique(embedding, axis=0))), n_init=10, random_state=random)
    labels = k_means.fit_predict(embedding, sample_weight=weights)
    _, nearest = KDTree(points).query(projection)
    return np.asarray(labels[nearest], dtype=np.intp)


def _kernel_product(rows: Floats, landmarks: Floats, gamma: float, axes: Floats) -> Floats:
    """`rbf_kernel(rows, landmarks) @ axes`, without ever holding that kernel."""
    # -|x - l|² = 2 x·l - |x|² - |l|², which two more columns turn into a single product.
    left = np.column_stack([rows, np.square(rows).sum(axis=1), np.ones(len(rows))])
    right = gamma * np.vstack([2 * landmarks.T, -np.ones(len(landmarks)), -np.square(landmarks).sum(axis=1)])
    product = np.empty((len(rows), axes.shape[1]))
    for start in range(0, len(rows), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        exponents = left[chunk] @ right
        product[chunk] = np.exp(exponents, out=exponents) @ axes
    return product


def _spectral_embedding(points: Floats, weights: Integers, count: int) -> Floats:
    """The normalised-cut embedding (Shi and Malik), in which a point stands for `weights` equal rows."""
    affinity = rbf_kernel(points, gamma=1) * weights * weights[:, None]
    scale = 1 / np.sqrt(affinity.sum(axis=1, keepdims=True))
    _, vectors = _leading_eigenpairs(affinity * scale * scale.T, count)
    return np.asarray(vectors * scale)


def _leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Up to `count` eigenvalues and their vectors, largest first, leaving out what is only rounding error."""
    size = len(matrix)
    values, vectors = eigh(matrix, subset_by_index=(max(size - count, 0), size - 1))
    if len(values) < min(count, size):  # LAPACK's search for a subset can come back short among ties.
        values, vectors = eigh(matrix)
    kept = np.flatnonzero(values > _NEGLIGIBLE_EIGENVALUE)[::-1][:count]
    return values[kept], vectors[:, kept]
