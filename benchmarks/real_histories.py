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
from kcojit.risk.samples import samples_of
from kcojit.risk.training import measure_quality
from kcojit.settings import Settings

COLUMNS = ("lines added", "source lines", "built-in", "unbalanced", "kcojit", "over added", "over source")


def measure(clone: Path) -> list[float]:
    repository = Repository.discover(clone)
    samples = samples_of(mine(repository))
    balanced = measure_quality(samples, Settings(sampler="kco"))
    plain = measure_quality(samples, Settings(sampler="none"))
    if balanced is None or plain is None:
        raise SystemExit(f"{clone} has too few defects to test on.")
    tested = samples[-balanced.commits :]
    builtin, _ = builtin_scorer([])
    source_auc = roc_auc_score(tested.labels, tested.columns["source_la"])
    return [
        balanced.baseline_auc,
        source_auc,
        roc_auc_score(tested.labels, builtin.log_odds(tested.columns)),
        plain.auc,
        balanced.auc,
        balanced.auc - balanced.baseline_auc,
        balanced.auc - source_auc,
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
