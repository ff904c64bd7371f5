"""What the score knows beyond diff size: python benchmarks/real_histories.py CLONE...

Each model learns from the first 70% of the commits that change source code, with the labels known by
then, and is tested on the rest. Name repositories that the built-in model was not fitted to.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.training import samples_of, train

COLUMNS = ("lines added", "source lines", "built-in", "unbalanced", "kcojit", "gain")


def measure(clone: Path) -> list[float]:
    repository = Repository.discover(clone)
    history = mine(repository)
    balanced, plain = (train(history, name).info.quality for name in ("kco", "none"))
    if balanced is None or plain is None:
        raise SystemExit(f"{clone} has too few defects to test on.")
    tested = samples_of(history)[-balanced.commits :]
    peers = (tested.columns["source_la"], builtin_scorer([])[0].log_odds(tested.columns))
    return [
        balanced.baseline_auc,
        *(roc_auc_score(tested.labels, scores) for scores in peers),
        plain.auc,
        balanced.auc,
        balanced.auc - balanced.baseline_auc,
    ]


def show(name: str, cells: list[str]) -> None:
    print(f"{name:<16}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    show("AUC", list(COLUMNS))
    rows = []
    for clone in map(Path, sys.argv[1:]):
        rows.append(measure(clone))
        show(clone.stem, [f"{value:.3f}" for value in rows[-1]])
    show("mean", [f"{value:.3f}" for value in np.mean(rows, axis=0)])
