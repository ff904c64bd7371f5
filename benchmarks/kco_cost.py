"""KCO's time, in fits of a gradient-boosted model on the same rows, and its memory. One thread each."""

import argparse
import resource
import sys
import time
from collections.abc import Callable

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from kcojit import KCO
from kcojit.arrays import Flags, Floats

FEATURES = 14
REPEATS = 3
MAX_FITS = 4
MAX_MEGABYTES = 500


def commit_like_table(size: int) -> tuple[Floats, Flags]:
    """Skewed counts that grow together, with about one row in seven defective."""
    random = np.random.default_rng(0)
    bulk = random.normal(size=size)
    rows = np.exp(1 + bulk[:, None] * random.random(FEATURES) + random.normal(size=(size, FEATURES))).round()
    return rows, bulk + random.logistic(size=size) > 2.1


def best_seconds(work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(seconds() for _ in range(REPEATS))


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows, labels = commit_like_table(parser.parse_args().rows)
    with threadpool_limits(1):
        kco = best_seconds(lambda: KCO().fit_resample(rows, labels))
        megabytes = peak_megabytes()
        fit = best_seconds(lambda: HistGradientBoostingClassifier(early_stopping=False).fit(rows, labels))
    print(f"{len(rows):,} rows of {FEATURES} features, {labels.mean():.0%} defective")
    print(f"time:   {kco / fit:.2f} fits ({kco:.2f} s against {fit:.2f} s); the limit is {MAX_FITS}")
    print(f"memory: {megabytes:.0f} MB for the whole process; the limit is {MAX_MEGABYTES}")
    return int(kco > MAX_FITS * fit or megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    raise SystemExit(main())
