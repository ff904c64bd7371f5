"""The fault predictor: a random forest on files, balanced by KCO."""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from kcojit.arrays import Flags, Floats
from kcojit.proneness.snapshots import Labelling, Snapshot
from kcojit.risk.kco import KCO

LEAST_PER_CLASS = 10
_TREES = 60
_ROWS_PER_TREE = 3_000
_LANDMARKS = 200


def file_priors(snapshots: Sequence[Snapshot], labelling: Labelling = "most modified") -> dict[str, float]:
    """The chance of each file of the last snapshot, learned from the others. The likeliest come first."""
    if not (lesson := balanced(snapshots[:-1], labelling)):
        return {}
    chances = fit_forest(*lesson).predict_proba(inputs(snapshots[-1]))[:, 1].round(4).tolist()
    return dict(sorted(zip(snapshots[-1].paths, chances, strict=True), key=lambda pair: (-pair[1], pair[0])))


def inputs(snapshot: Snapshot) -> Floats:
    """On a log scale, or the few huge files would decide KCO's distances."""
    return np.log1p(snapshot.measures)


def balanced(snapshots: Sequence[Snapshot], labelling: Labelling) -> tuple[Floats, Flags] | None:
    """Rows and labels to learn from, unless there are too few faulty files or too few healthy ones."""
    labels = np.array([label for snapshot in snapshots for label in snapshot.labels(labelling)], bool)
    if min(labels.sum(), (~labels).sum()) < LEAST_PER_CLASS:
        return None
    return KCO(n_landmarks=_LANDMARKS).fit_resample(np.concatenate([*map(inputs, snapshots)]), labels)


def fit_forest(rows: Floats, labels: Flags) -> RandomForestClassifier:
    most = min(len(rows), _ROWS_PER_TREE)
    return RandomForestClassifier(_TREES, min_samples_leaf=5, max_samples=most, random_state=0).fit(
        rows, labels
    )
