"""Labelled commits in time order, and what was known about them on a given day."""

from dataclasses import dataclass, replace

import numpy as np

from kcojit.arrays import Flags, Floats, Integers
from kcojit.risk.predictor import Columns

_LEAST_MATURITY = 0.02


@dataclass(frozen=True)
class Samples:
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
        return self.fixed_at <= self.now

    def rarer_class(self) -> int:
        """The number of defective rows or of clean ones, whichever is less."""
        defects = int(self.labels.sum())
        return min(defects, len(self) - defects)

    def as_known_at(self, moment: float) -> "Samples":
        """The rows committed before `moment`, with only the labels that had arrived by then."""
        return replace(self[: int(self.times.searchsorted(moment))], now=moment)

    def as_known_before(self, row: int) -> "Samples":
        """The earlier rows, with only the labels that had arrived when `row` was committed."""
        return replace(self[:row], now=float(self.times[row]))

    def maturity(self) -> Floats:
        """For each row, the chance that a defect in it would have been fixed by now.

        Fixes take months, so a recent commit looks clean whatever it hides.
        """
        delays = np.sort((self.fixed_at - self.times)[self.labels])
        arrived = delays.searchsorted(self.now - self.times, side="right") / max(len(delays), 1)
        return np.maximum(arrived, _LEAST_MATURITY)
