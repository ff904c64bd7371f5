"""How well the file predictor foresees which files the next fixes change, beside simpler learners.

    python benchmarks/file_predictor.py CLONE...

Each of a history's last three periods is predicted from those before it.
Precision, recall and F1 are at one half.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from kcojit.git.commits import resolve_commit
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.risk.file_priors import (
    MEASURES,
    CodeMetrics,
    Labelling,
    Snapshot,
    balanced,
    fit_forest,
    inputs,
    take_snapshots,
)

TESTED_PERIODS = 3
LEARNERS: dict[str, tuple[Callable[..., Any], Sequence[str]]] = {
    "random forest": (fit_forest, ()),
    "  without lizard's measures": (fit_forest, CodeMetrics._fields),
    "decision tree": (DecisionTreeClassifier(min_samples_leaf=5, random_state=0).fit, ()),
    "naive Bayes": (GaussianNB().fit, ()),
}


def trials(snapshots: Sequence[Snapshot], labelling: Labelling) -> Iterator[tuple[str, list[float]]]:
    """Precision, recall, F1 and AUC, for each learner and tested period."""
    for period in range(len(snapshots) - 1)[-TESTED_PERIODS:]:
        if not (training_set := balanced(snapshots[:period], labelling)):
            continue
        (rows, labels), tested = training_set, snapshots[period]
        truth = tested.labels(labelling)
        for name, (fit, left_out) in LEARNERS.items():
            used = np.isin(MEASURES, left_out, invert=True)
            chances = fit(rows[:, used], labels).predict_proba(inputs(tested)[:, used])[:, 1]
            scores = precision_recall_fscore_support(truth, chances > 0.5, average="binary", zero_division=0)
            yield name, [*scores[:3], roc_auc_score(truth, chances)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", metavar="CLONE", nargs="+", type=Path)
    clones = parser.parse_args().clones
    table: dict[tuple[str, str], dict[Path, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for clone in clones:
        repository = Repository.discover(clone)
        snapshots = take_snapshots(repository, mine(repository, resolve_commit(repository, "HEAD")))
        for labelling in get_args(Labelling):
            for name, figures in trials(snapshots, labelling):
                table[labelling, name][clone].append(figures)

    print(f"{'':44}precision recall    F1   AUC   AUC of " + ", ".join(clone.stem for clone in clones))
    for (labelling, name), by_clone in table.items():
        means = np.array([np.mean(by_clone[clone] or [[np.nan] * 4], 0) for clone in clones])
        precision, recall, f1, auc = np.nanmean(means, 0)
        each = " ".join(f"{auc:.2f}" for auc in means[:, 3])
        print(f"{labelling:<15}{name:<29}{precision:>9.2f}{recall:>7.2f}{f1:>6.2f}{auc:>6.3f}   {each}")


if __name__ == "__main__":
    main()
