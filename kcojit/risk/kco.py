"""Kernel Crossover Oversampling (PLOS ONE, doi:10.1371/journal.pone.0299585)."""

import math
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_random_state, validate_data
from threadpoolctl import threadpool_limits

from kcojit.arrays import Flags, Floats, Integers
from kcojit.risk.kco_clusters import Projection, cluster

CLUSTERS = 10
PARENT_CLUSTERS = 3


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
        """The original rows and labels, then the synthetic ones: pandas for pandas, else arrays."""
        rows, labels = self._validate(X, y)
        random = check_random_state(self.random_state)
        self._fit(rows, labels, random)
        minority = int(np.count_nonzero(labels == self.minority_class_))
        missing = _shortfall(minority, len(rows), self.pfp)
        resampled = np.concatenate([rows, _breed(rows[self.parents_], missing, minority, random)])
        label_sources = np.concatenate([np.arange(len(rows)), np.full(missing, self.parents_[0])])
        return (
            type(X)(resampled, columns=X.columns) if hasattr(X, "iloc") else resampled,
            y.iloc[label_sources].reset_index(drop=True) if hasattr(y, "iloc") else labels[label_sources],
        )

    def project(self, X: Any) -> Floats:
        """The coordinates of any rows, such as the synthetic ones, in the fitted projection."""
        return self._projection(np.asarray(X, dtype=np.float64))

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
        if (classes := len(np.unique(labels))) != 2:
            raise ValueError(f"KCO balances two classes, and y has {classes}. Give rows of exactly two.")
        return rows, labels

    def _fit(self, rows: Floats, labels: NDArray[Any], random: np.random.RandomState) -> None:
        classes, sizes = np.unique(labels, return_counts=True)
        self.minority_class_ = classes[0 if sizes[0] < sizes[1] else 1]
        landmarks = np.sort(random.permutation(len(rows))[: self.n_landmarks])
        with threadpool_limits(1):  # Threads reorder sums, and a last digit can move a row's cluster.
            self._projection = Projection(np.asarray(rows, dtype=np.float64), landmarks)
            self.projection_ = self.project(rows)
            self.clusters_ = cluster(self.projection_, landmarks, CLUSTERS, random)
        self.parents_ = _choose_parents(rows, labels == self.minority_class_, self.clusters_)


def _choose_parents(rows: Floats, is_minority: Flags, clusters: Integers) -> Integers:
    """The minority rows of the three clusters with least majority; of more, until two parents differ."""
    minority = np.bincount(clusters, weights=is_minority)
    share = minority / np.bincount(clusters).clip(min=1)
    ranking = np.lexsort((-minority, -share))
    for kept in range(PARENT_CLUSTERS, CLUSTERS + 1):
        parents = np.flatnonzero(is_minority & np.isin(clusters, ranking[:kept]))
        if (rows[parents] != rows[parents[0]]).any():
            break
    return parents


def _shortfall(minority: int, total: int, pfp: float) -> int:
    """The fewest new rows that bring the minority up to its share."""
    share = Fraction(float(pfp)).limit_denominator(10**12)  # As a float, 0.4 is a little over two fifths.
    return max(math.ceil((share * total - minority) / (1 - share)), 0)


def _breed(parents: Floats, count: int, first_generation: int, random: np.random.RandomState) -> Floats:
    """`count` children, each halfway between a parent and its mate: first another parent, later a child."""
    children = np.empty((count, parents.shape[1]), dtype=parents.dtype)
    born = 0
    while born < count:
        # Each later generation doubles the brood, so a tiny minority does not need thousands of them.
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
