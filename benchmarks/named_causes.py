"""The score on causes that developers named: python benchmarks/named_causes.py CLONE...

A commit counts as defective only if a later message blames it by its hash, so SZZ plays no part in the test.
Each model learns from the first 70% of the commits that change source code, and is tested on the rest.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from kcojit.arrays import Flags, Floats
from kcojit.git.repository import Repository
from kcojit.history.messages import blamed_hashes
from kcojit.history.mining import mine
from kcojit.risk.samples import TEST_SHARE, samples_of
from kcojit.risk.training import fit
from kcojit.settings import Settings

RESAMPLES = 500
MIN_HASH_LENGTH = 7


class Tested(NamedTuple):
    """Each array is (n_commits,)."""

    labels: Flags
    scores: Floats
    source_lines: Floats

    def aucs(self) -> tuple[float, float]:
        return roc_auc_score(self.labels, self.scores), roc_auc_score(self.labels, self.source_lines)

    def resampled(self, random: np.random.Generator) -> "Tested":
        rows = random.integers(len(self.labels), size=len(self.labels))
        return Tested(self.labels[rows], self.scores[rows], self.source_lines[rows])


def score_later_commits(clone: Path) -> Tested:
    history = mine(Repository.discover(clone))
    named: dict[str, list[str]] = {}
    for commit in history.commits:
        for prefix in blamed_hashes(commit.message):
            named.setdefault(prefix[:MIN_HASH_LENGTH], []).append(prefix)
    samples = samples_of(history)
    rows = sorted((row for row in history.rows if row.metrics.source_nf), key=lambda row: row.time)
    split = round(len(samples) * (1 - TEST_SHARE))
    labels = [row.id.startswith(tuple(named.get(row.id[:MIN_HASH_LENGTH], ()))) for row in rows[split:]]
    predictor = fit(samples.as_known_before(split), Settings())
    columns = samples[split:].columns
    return Tested(np.array(labels), predictor.log_odds(columns), columns["source_la"])


def main() -> None:
    print(f"{'AUC':<14}{'defects':>10}{'kcojit':>10}{'source lines':>14}")
    results = []
    for clone in map(Path, sys.argv[1:]):
        tested = score_later_commits(clone)
        results.append(tested)
        own, baseline = tested.aucs()
        print(f"{clone.name:<14}{tested.labels.sum():>10}{own:>10.3f}{baseline:>14.3f}", flush=True)
    own, baseline = np.mean([tested.aucs() for tested in results], axis=0)
    print(f"{'mean':<24}{own:>10.3f}{baseline:>14.3f}")

    random = np.random.default_rng(0)
    gains = []
    for _ in range(RESAMPLES):
        own, baseline = np.mean([tested.resampled(random).aucs() for tested in results], axis=0)
        gains.append(own - baseline)
    low, high = np.quantile(gains, [0.025, 0.975])
    print(f"The 95% interval of the mean gain is {low:+.3f} to {high:+.3f}.")


if __name__ == "__main__":
    main()
