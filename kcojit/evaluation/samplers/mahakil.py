"""MAHAKIL (Bennin et al., IEEE TSE 2018): children of minority rows that are unlike each other."""

import numpy as np
from sklearn.covariance import EmpiricalCovariance

from kcojit.arrays import Floats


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
