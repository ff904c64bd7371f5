"""A project's labelled commits, and the ways to split them into training and test sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
from sklearn.model_selection import StratifiedKFold

from kcojit.arrays import Integers
from kcojit.errors import KcojitError
from kcojit.history.mining import History
from kcojit.risk.samples import FEATURES, TEST_SHARE, Samples, can_learn, samples_of
from kcojit.wording import DAY, count


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: Samples  # With every metric: one that the source lacks has a stand-in, for the built-in model.
    features: Mapping[str, int]  # Those of the learner's that the source has.
    is_history: bool = False
    has_dates: bool = True  # Without them, each row counts as one day.
    has_fix_dates: bool = True  # Without them, a label is known from its commit on.
    notes: Sequence[str] = ()  # What reading left out or changed.

    @classmethod
    def of_history(cls, name: str, history: History) -> "Dataset":
        return cls(name, samples_of(history), FEATURES, is_history=True)

    @property
    def size(self) -> str:
        """In words. Of a history, only the commits that a fix could point at count."""
        return count(len(self.samples), "commit") + (" to source code" if self.is_history else "")

    @property
    def defect_rate(self) -> float:
        return float(self.samples.labels.mean())


_FOLDS = 10
_PERIOD_COMMITS = 150


@dataclass(frozen=True)
class Split:
    training: Samples
    features: Mapping[str, int]
    tested: Integers  # Rows of the dataset under test.


Trial = Sequence[Split]  # Splits whose predictions are measured together.


def replay(dataset: Dataset, retrainings: int) -> list[Trial]:
    """The later half, each commit scored by a model from an earlier midnight, and the fixes made by then."""
    samples = dataset.samples
    starts = np.linspace(len(samples) // 2, len(samples), min(retrainings, len(samples)), endpoint=False)
    nights = np.unique(samples.times[starts.astype(int)] // DAY * DAY)
    bounds = pairwise([*samples.times.searchsorted(nights), len(samples)])
    eves = np.nextafter(nights, -np.inf).tolist()  # A fix at midnight sharp is among the tested commits.
    splits = [
        Split(samples.as_known_at(eve), dataset.features, np.arange(start, end))
        for eve, (start, end) in zip(eves, bounds, strict=True)
    ]
    return [splits]


def holdout(dataset: Dataset) -> list[Trial]:
    samples = dataset.samples
    start = round(len(samples) * (1 - TEST_SHARE))
    return [[Split(samples.as_known_before(start), dataset.features, np.arange(start, len(samples)))]]


def ten_fold(dataset: Dataset) -> list[Trial]:
    """Training rows are shuffled, or calibration would suit the newest commits and be tested on all."""
    samples = dataset.samples
    if samples.minority_size() < _FOLDS:
        return []
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(samples.times, samples.labels)
    shuffled = np.random.default_rng(0).permutation
    return [[Split(samples[shuffled(training)], dataset.features, tested) for training, tested in folds]]


def cross_project(dataset: Dataset, everyone: Sequence[Dataset]) -> list[Trial]:
    """A trial for each other project, on the metrics that both have."""
    if len(everyone) < 2:
        raise KcojitError(
            "cross-project learns from one project for another. Give --data two or more tables."
        )
    trials: list[Trial] = []
    for other in everyone:
        if other is not dataset:
            shared = {
                name: direction for name, direction in other.features.items() if name in dataset.features
            }
            trials.append([Split(other.samples, shared, np.arange(len(dataset.samples)))])
    return trials


def timewise(dataset: Dataset) -> list[Trial]:
    """Periods i and i + 1 for i + 4 and i + 5. A period is a month, or more where commits are few."""
    if not dataset.has_dates:
        raise KcojitError(f"{dataset.name} has no dates, which timewise needs. Add a 'time' column.")
    samples = dataset.samples
    months = samples.times.astype("datetime64[s]").astype("datetime64[M]").astype(int)
    months_per_period = ceil(_PERIOD_COMMITS * len(np.unique(months)) / len(samples))
    periods = (months - months[0]) // months_per_period
    trials: list[Trial] = []
    for first in range(periods[-1] - 4):
        start, end, test_start, test_end = periods.searchsorted([first, first + 2, first + 4, first + 6])
        if can_learn(samples[start:end]):
            trials.append([Split(samples[start:end], dataset.features, np.arange(test_start, test_end))])
    return trials
