"""Labelled commits as arrays, and what was known about them at an earlier time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kcojit.arrays import Flags, Floats, Integers
from kcojit.history.metrics import Metrics
from kcojit.history.mining import History, Row
from kcojit.risk.predictor import Columns, as_columns
from kcojit.risk.pull_requests import MeasuredPull

# The metrics that a new model reads, each with its direction: 1 if more of it can only add risk, else 0.
FEATURES = {
    **dict.fromkeys(("new_code", "fix_density", "la", "ld", "nf", "nd", "ns", "entropy"), 1),
    **dict.fromkeys(("tidying", "fix", "lt", "age", "ndev", "nuc", "exp", "rexp", "sexp"), 0),
}
CALIBRATION_SHARE = 0.2
TEST_SHARE = 0.3
MIN_COMMITS = 150
MIN_LEARNED_PER_CLASS = 15
MIN_TESTED_PER_CLASS = 5
MIN_MATURITY = 0.02


@dataclass(frozen=True)
class Samples:
    """Commits, oldest first. Every array is (n_commits,), and times are Unix times."""

    columns: Columns
    times: Floats
    fixed_at: Floats  # Infinite for a commit that no fix points at.
    now: float

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Integers) -> "Samples":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Samples(columns, self.times[rows], self.fixed_at[rows], self.now)

    @property
    def labels(self) -> Flags:
        """Whether each commit is known to be defective."""
        return self.fixed_at <= self.now

    @property
    def calibration_start(self) -> int:
        """The first of the rows that are kept for calibration."""
        return round(len(self) * (1 - CALIBRATION_SHARE))

    def minority_size(self) -> int:
        """Return the number of defective rows or of clean ones, whichever is less."""
        defects = int(self.labels.sum())
        return min(defects, len(self) - defects)

    def as_known_at(self, moment: float) -> "Samples":
        """Return the rows committed before `moment`, with only the labels that were known then."""
        end = int(self.times.searchsorted(moment))
        return replace(self[:end], now=moment)

    def as_known_before(self, row: int) -> "Samples":
        """Return the rows before `row`, with only the labels that were known when it was committed."""
        return replace(self[:row], now=float(self.times[row]))

    def maturity(self) -> Floats:
        """Return, for each row, the probability that a defect in it would have been fixed by now.

        Fixes take months, so a recent commit looks clean even if it is not.
        """
        delays = np.sort((self.fixed_at - self.times)[self.labels])
        shorter_delays = delays.searchsorted(self.now - self.times, side="right")
        return np.maximum(shorter_delays / max(len(delays), 1), MIN_MATURITY)


def samples_of(history: History) -> Samples:
    """Return the commits that change source code. No fix can point at the others."""
    rows = [row for row in history.rows if row.metrics.source_nf]
    return _samples_of_rows(rows, now=history.history_index.graph.times[-1])


def samples_of_pulls(history: History, pulls: Sequence[MeasuredPull]) -> Samples:
    """Return pull requests as samples. One is defective if a fix outside it points at one of its commits."""
    graph = history.history_index.graph
    rows = []
    for pull, metrics in pulls:
        fixes: set[str] = set()
        for id in pull.commit_ids:
            fixes.update(history.fixes_by_cause.get(id, ()))
        later_fixes = graph.positions(list(fixes.difference(pull.commit_ids)))
        fixed_at = min((graph.times[position] for position in later_fixes), default=None)
        (position,) = graph.positions([pull.squashed.id])
        rows.append(Row(pull.squashed.id, graph.times[position], metrics, fixed_at))
    return _samples_of_rows(rows, now=graph.times[-1])


def _samples_of_rows(rows: Sequence[Row], now: int) -> Samples:
    rows = sorted(rows, key=lambda row: row.time)
    times = np.minimum([row.time for row in rows], now).astype(float)
    fixed_at = np.full(len(rows), np.inf)
    for index, row in enumerate(rows):
        if row.fixed_at is not None:
            fixed_at[index] = min(row.fixed_at, now)
    columns = as_columns(Metrics._fields, [row.metrics for row in rows])
    # A fix counts as known only after its own second, which many commits share in an imported history.
    return Samples(columns, times, np.maximum(fixed_at, times) + 0.5, now + 0.5)


def can_learn(samples: Samples) -> bool:
    """Return whether there are enough commits, and enough of each class, to fit a predictor."""
    earlier = samples[: samples.calibration_start]
    return len(samples) >= MIN_COMMITS and earlier.minority_size() >= MIN_LEARNED_PER_CLASS


def inputs_of(samples: Samples, features: Mapping[str, int]) -> Floats:
    """Return the (n_commits, n_features + 1) inputs: log(1 + metric) of each feature, then log(maturity)."""
    metrics = [np.log1p(samples.columns[name]) for name in features]
    return np.column_stack([*metrics, np.log(samples.maturity())])
