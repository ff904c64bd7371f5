"""A project's labelled commits, and the ways to split them into training and test sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
from sklearn.model_selection import StratifiedKFold

from kcojit.arrays import Integers
from kcojit.errors import KcojitError
from kcojit.evaluation import ProtocolName
from kcojit.history.mining import History
from kcojit.risk.samples import FEATURES, TEST_SHARE, Samples, can_learn, samples_of
from kcojit.wording import DAY, count

_FOLDS = 10
_PERIOD_COMMITS = 150


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: Samples  # A metric that the source lacks has a default value, for the built-in model.
    features: Mapping[str, int]  # The learner's features that the source has.
    is_history: bool = False
    has_dates: bool = True  # Without them, each row counts as one day.
    has_fix_dates: bool = True  # Without them, a label is known from its commit on.
    notes: Sequence[str] = ()  # What reading left out or changed.

    @classmethod
    def of_history(cls, name: str, history: History) -> "Dataset":
        return cls(name, samples_of(history), FEATURES, is_history=True)

    @property
    def size(self) -> str:
        """The number of commits, in words. In a history, only commits to source code count."""
        commits = count(len(self.samples), "commit")
        if self.is_history:
            return f"{commits} to source code"
        return commits

    @property
    def defect_rate(self) -> float:
        return float(self.samples.labels.mean())


@dataclass(frozen=True)
class Split:
    training: Samples
    features: Mapping[str, int]
    tested: Integers  # Rows of the dataset under test.


Trial = Sequence[Split]  # Splits whose predictions are measured together.


def make_trials(
    protocol: str, dataset: Dataset, datasets: Sequence[Dataset], retrainings: int
) -> list[Trial]:
    """Return the trials in which `protocol` tests on `dataset`, which is one of `datasets`."""
    match ProtocolName(protocol):
        case ProtocolName.REPLAY:
            return replay(dataset, retrainings)
        case ProtocolName.HOLDOUT:
            return holdout(dataset)
        case ProtocolName.TEN_FOLD:
            return ten_fold(dataset)
        case ProtocolName.CROSS_PROJECT:
            return cross_project(dataset, datasets)
        case ProtocolName.TIMEWISE:
            return timewise(dataset)


def replay(dataset: Dataset, retrainings: int) -> list[Trial]:
    """Test each commit of the later half on a model that knows only what was known at an earlier midnight."""
    samples = dataset.samples
    rows = np.linspace(len(samples) // 2, len(samples), min(retrainings, len(samples)), endpoint=False)
    midnights = np.unique(samples.times[rows.astype(int)] // DAY * DAY)
    bounds = pairwise([*samples.times.searchsorted(midnights), len(samples)])
    splits = []
    for midnight, (start, end) in zip(midnights, bounds, strict=True):
        just_before = float(np.nextafter(midnight, -np.inf))  # A fix exactly at midnight is a tested commit.
        splits.append(Split(samples.as_known_at(just_before), dataset.features, np.arange(start, end)))
    return [splits]


def holdout(dataset: Dataset) -> list[Trial]:
    """Train on the first 70% of the commits, and test on the rest."""
    samples = dataset.samples
    start = round(len(samples) * (1 - TEST_SHARE))
    split = Split(samples.as_known_before(start), dataset.features, np.arange(start, len(samples)))
    return [[split]]


def ten_fold(dataset: Dataset) -> list[Trial]:
    """Test each stratified tenth on a model of the other nine."""
    samples = dataset.samples
    if samples.minority_size() < _FOLDS:
        return []
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
    random = np.random.default_rng(0)
    splits = []
    for training, tested in folds.split(samples.times, samples.labels):
        # Without shuffling, calibration would fit the newest commits but be tested on all.
        splits.append(Split(samples[random.permutation(training)], dataset.features, tested))
    return [splits]


def cross_project(dataset: Dataset, datasets: Sequence[Dataset]) -> list[Trial]:
    """Train on each other project in turn, on the metrics that both projects have."""
    if len(datasets) < 2:
        raise KcojitError(
            "cross-project learns from one project for another. Give --data two or more tables."
        )
    trials: list[Trial] = []
    for other in datasets:
        if other is dataset:
            continue
        shared = {name: direction for name, direction in other.features.items() if name in dataset.features}
        trials.append([Split(other.samples, shared, np.arange(len(dataset.samples)))])
    return trials


def timewise(dataset: Dataset) -> list[Trial]:
    """Train on periods i and i + 1, and test on i + 4 and i + 5. A period is one month or more."""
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
