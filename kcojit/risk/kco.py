"""Kernel Crossover Oversampling (PLOS ONE, doi:10.1371/journal.pone.0299585).

Kernel PCA and spectral clustering are quadratic in the number of rows. Both are therefore fitted on a sample,
the landmarks, and extended to the other rows. When every row is a landmark, they are exact.
"""

import math
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.utils.validation import check_random_state, validate_data
from threadpoolctl import threadpool_limits

from kcojit.arrays import Flags, Floats, Integers

CLUSTERS = 10
PARENT_CLUSTERS = 3
DIMENSIONS = 2
MIN_EIGENVALUE = 1e-10  # Anything smaller is a rounding error.
_CHUNK_ROWS = 512
_DISTINCT_DECIMALS = 6


class KCO(BaseEstimator):  # type: ignore[misc]
    """Adds synthetic minority rows, bred from those in the regions where the minority is densest.

    Parameters
    ----------
    pfp : the share of the result that the minority class should make up, between 0 and 1.
    random_state : a seed, a `numpy.random.RandomState`, or None for a new result each time.
    n_landmarks : how many rows the projection and clusters are fitted on. Up to this size, KCO is exact.

    Attributes
    ----------
    minority_class_ : the rarer label; the greater one in a tie.
    projection_ : (n_samples, 2), each row's kernel PCA coordinates.
    clusters_ : (n_samples,), each row's cluster.
    parents_ : the indices of the rows from which the synthetic ones descend.

    Examples
    --------
    >>> X, y = KCO().fit_resample([[0], [1], [2], [7], [9]], ["ok", "ok", "ok", "bug", "bug"])
    >>> X[5:].tolist(), y[5:].tolist()
    ([[8.0]], ['bug'])
    """

    def __init__(
        self,
        pfp: float = 0.5,
        random_state: int | np.random.RandomState | None = 0,
        *,
        n_landmarks: int = 1000,
    ) -> None:
        self.pfp = pfp
        self.random_state = random_state
        self.n_landmarks = n_landmarks

    def fit(self, X: Any, y: Any) -> Self:
        """Find the projection, the clusters and the parents, without breeding."""
        self._fit(*self._validate(X, y), check_random_state(self.random_state))
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return X (n_samples, n_features) and y (n_samples,), each followed by the synthetic rows.

        pandas objects come back as pandas objects, and anything else as arrays.
        """
        rows, labels = self._validate(X, y)
        random = check_random_state(self.random_state)
        self._fit(rows, labels, random)
        minority = int(np.count_nonzero(labels == self.minority_class_))
        missing = _shortfall(minority, len(rows), self.pfp)
        children = _breed(rows[self.parents_], missing, minority, random)
        resampled = np.concatenate([rows, children])
        label_sources = np.concatenate([np.arange(len(rows)), np.full(missing, self.parents_[0])])
        if hasattr(X, "iloc"):
            resampled = type(X)(resampled, columns=X.columns)
        if hasattr(y, "iloc"):
            return resampled, y.iloc[label_sources].reset_index(drop=True)
        return resampled, labels[label_sources]

    def project(self, X: Any) -> Floats:
        """Map any (n_rows, n_features) rows, such as the synthetic ones, to (n_rows, 2) coordinates."""
        return self._projection.transform(np.asarray(X, dtype=np.float64))

    def _validate(self, X: Any, y: Any) -> tuple[Floats, NDArray[Any]]:
        if not (isinstance(self.pfp, Real) and 0 < float(self.pfp) < 1):
            raise ValueError(f"pfp is {self.pfp!r}. Give a share between 0 and 1, such as 0.5.")
        if not (isinstance(self.n_landmarks, Integral) and self.n_landmarks >= CLUSTERS):
            raise ValueError(f"n_landmarks is {self.n_landmarks!r}. Give a whole number from {CLUSTERS} up.")
        if y is None:
            raise ValueError("y is None. Give a label for each row.")
        rows, labels = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite=False)
        if not np.isfinite(rows).all():
            raise ValueError("X holds NaN or infinity. Fill in or drop those values first.")
        classes = len(np.unique(labels))
        if classes != 2:
            raise ValueError(f"KCO balances two classes, and y has {classes}. Give rows of exactly two.")
        return rows, labels

    def _fit(self, rows: Floats, labels: NDArray[Any], random: np.random.RandomState) -> None:
        classes, sizes = np.unique(labels, return_counts=True)
        self.minority_class_ = classes[0 if sizes[0] < sizes[1] else 1]
        landmarks = np.sort(random.permutation(len(rows))[: self.n_landmarks])
        with threadpool_limits(1):  # Threads reorder sums, and a last digit can move a row's cluster.
            self._projection = _Projection(np.asarray(rows, dtype=np.float64), landmarks)
            self.projection_ = self.project(rows)
            self.clusters_ = _cluster(self.projection_, landmarks, random)
        self.parents_ = _choose_parents(rows, labels == self.minority_class_, self.clusters_)


class _Projection:
    """Kernel PCA with an RBF kernel, on the standardised columns that vary.

    scikit-learn's `KernelPCA` finds the same axes, but mirrors some. That reorders the points for k-means,
    so a seed would give other clusters. It also fails on equal rows.
    """

    def __init__(self, rows: Floats, landmarks: Integers) -> None:
        """Fit the scaler on all (n_samples, n_features) rows, and the axes on the landmark rows."""
        self._varying = (rows != rows[0]).any(axis=0)
        if not self._varying.any():
            return
        self._extremes = np.abs(rows[:, self._varying]).max(axis=0)
        self._scaler = StandardScaler().fit(self._bound(rows))
        self._landmarks = self._scaler.transform(self._bound(rows[landmarks]))
        kernel = rbf_kernel(self._landmarks)
        self._centerer = KernelCenterer().fit(kernel)
        values, vectors = _leading_eigenpairs(self._centerer.transform(kernel), DIMENSIONS)
        self._axes = np.zeros((len(landmarks), DIMENSIONS))  # An axis without variance stays 0.
        self._axes[:, : len(values)] = vectors / np.sqrt(values)

    def transform(self, rows: Floats) -> Floats:
        """Map (n_rows, n_features) rows to (n_rows, 2) coordinates."""
        coordinates = np.zeros((len(rows), DIMENSIONS))
        if len(rows) == 0 or not self._varying.any():
            return coordinates
        points = self._scaler.transform(self._bound(rows))
        # In chunks, because the whole (n_rows, n_landmarks) kernel can take gigabytes.
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            kernel = rbf_kernel(points[chunk], self._landmarks)
            coordinates[chunk] = self._centerer.transform(kernel, copy=False) @ self._axes
        return coordinates

    def _bound(self, rows: Floats) -> Floats:
        """Divide the varying columns by their extremes, so that their squares cannot overflow."""
        return np.asarray(rows[:, self._varying] / self._extremes)


def _cluster(projection: Floats, landmarks: Integers, random: np.random.RandomState) -> Integers:
    """Return the (n_samples,) clusters of the (n_samples, 2) projection.

    Each row joins the cluster of its nearest landmark, so equal rows always share one.
    """
    rounded = projection[landmarks].round(_DISTINCT_DECIMALS)
    points, weights = np.unique(rounded, axis=0, return_counts=True)
    embedding = _spectral_embedding(points, weights)
    embedding /= np.abs(embedding).max()
    embedding = embedding.round(_DISTINCT_DECIMALS)
    # K-means cannot fill more clusters than there are distinct points.
    distinct = len(np.unique(embedding, axis=0))
    k_means = KMeans(min(CLUSTERS, distinct), n_init=10, random_state=random)
    labels = k_means.fit_predict(embedding, sample_weight=weights)
    _, nearest = KDTree(points).query(projection)
    return np.asarray(labels[nearest], dtype=np.intp)


def _spectral_embedding(points: Floats, weights: Integers) -> Floats:
    """Return the normalised-cut embedding (Shi and Malik) of (n_points, 2) points: (n_points, up to 10).

    Point i stands for `weights[i]` equal rows. scikit-learn's spectral clustering takes no weights.
    """
    affinity = rbf_kernel(points, gamma=1) * weights * weights[:, None]
    scale = 1 / np.sqrt(affinity.sum(axis=1, keepdims=True))
    _, vectors = _leading_eigenpairs(affinity * scale * scale.T, CLUSTERS)
    return np.asarray(vectors * scale)


def _leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the (k,) largest eigenvalues of a symmetric (n, n) matrix, and their (n, k) vectors.

    k is at most `count`. Eigenvalues that are only rounding errors are left out.
    """
    size = len(matrix)
    count = min(count, size)
    values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1))
    if len(values) < count:  # LAPACK can return too few when eigenvalues tie.
        values, vectors = eigh(matrix)
    largest_first = np.flatnonzero(values > MIN_EIGENVALUE)[::-1]
    kept = largest_first[:count]
    return values[kept], vectors[:, kept]


def _choose_parents(rows: Floats, is_minority: Flags, clusters: Integers) -> Integers:
    """Return the indices of the minority rows in the three clusters with the highest minority share.

    More clusters are added until two parents differ. `rows` is (n_samples, n_features), and the other
    arguments are (n_samples,).
    """
    minority = np.bincount(clusters, weights=is_minority)
    share = minority / np.bincount(clusters).clip(min=1)
    ranking = np.lexsort((-minority, -share))
    for kept in range(PARENT_CLUSTERS, CLUSTERS + 1):
        parents = np.flatnonzero(is_minority & np.isin(clusters, ranking[:kept]))
        if (rows[parents] != rows[parents[0]]).any():
            break
    return parents


def _shortfall(minority: int, total: int, pfp: float) -> int:
    """Return the fewest new rows that bring the minority up to its share."""
    share = Fraction(float(pfp)).limit_denominator(10**12)  # As a float, 0.4 is a little over two fifths.
    missing = (share * total - minority) / (1 - share)
    return max(math.ceil(missing), 0)


def _breed(parents: Floats, count: int, first_generation: int, random: np.random.RandomState) -> Floats:
    """Return (count, n_features) children of the (n_parents, n_features) parents.

    Each child is halfway between a parent and its mate: another parent at first, and later an earlier child.
    """
    children = np.empty((count, parents.shape[1]), dtype=parents.dtype)
    born = 0
    while born < count:
        # Each later generation doubles the children, so a tiny minority does not need thousands of them.
        size = min(born or first_generation, count - born)
        chosen = random.randint(len(parents), size=size)
        if born:
            mates = children[random.randint(born, size=size)]
        else:
            steps = random.randint(1, max(len(parents), 2), size=size)  # A lone parent mates with itself.
            mates = parents[(chosen + steps) % len(parents)]
        children[born : born + size] = parents[chosen] / 2 + mates / 2
        born += size
    return children
