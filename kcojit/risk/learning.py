"""Balancing, fitting and calibrating a predictor on labelled commits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from threadpoolctl import threadpool_limits

from kcojit.arrays import Flags, Floats, Integers
from kcojit.risk.kco import KCO
from kcojit.risk.learners import Learner, TrainingSet, fit_ensemble
from kcojit.risk.predictor import Columns, Predictor, weighted_sum

_MIN_MATURITY = 0.02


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
        return np.maximum(arrived, _MIN_MATURITY)


Sampler = Callable[[Floats, Flags], tuple[Floats, Flags]]

SAMPLERS: Mapping[str, Sampler] = {
    "kco": lambda rows, labels: KCO(pfp=0.5, random_state=0).fit_resample(rows, labels),
    "none": lambda rows, labels: (rows, labels),
}
_MIN_COMMITS = 150
_MIN_PER_CLASS = 15
_CALIBRATION_SHARE = 0.2
_HALF_LIFE_SHARE, _MIN_HALF_LIFE = 0.04, 300
_PRIOR_DEFECTS = 1000  # With this many known defects, a history's own fit is expected to equal the prior.
# How far calibration strays from its expectations without evidence. It never turns a ranking round.
_WEIGHT_LEEWAY, _SHIFT_LEEWAY, _MIN_WEIGHT = 0.2, 2.0, 0.02


def can_learn(samples: Samples) -> bool:
    earlier = samples[: _calibration_start(samples)]
    return len(samples) >= _MIN_COMMITS and earlier.rarer_class() >= _MIN_PER_CLASS


def learn(
    samples: Samples,
    features: Mapping[str, int],
    *,
    sampler: Sampler,
    learner: Learner = fit_ensemble,
    prior: Predictor | None = None,
) -> Predictor:
    """A predictor of the chance that a fix will ever point at a commit.

    `features` gives each metric's direction: 1 if more of it can only add risk, 0 if it is free.
    Balancing inflates probabilities, so a fit to the earlier rows is calibrated on the later, unbalanced
    ones. The same step weighs it against the `prior`, which counts for less the more defects are known.
    The weights are then applied to a fit to all rows, whose level is set last.
    """
    split, maturity = _calibration_start(samples), samples.maturity()
    inputs = inputs_of(samples, features)

    def fit(rows: slice) -> Predictor:
        real = inputs[rows], samples.labels[rows]
        return learner(TrainingSet(features, real, sampler(*real)))

    later = samples[split:]
    priors = [prior] if prior else []
    own_share = 1 - _PRIOR_DEFECTS / (_PRIOR_DEFECTS + samples.labels.sum())
    # One thread: sums then run in one order, so that the same history gives the same model.
    with threadpool_limits(1):
        trial = fit(np.s_[:split])
        log_odds = np.column_stack([part.log_odds(later.columns) for part in (trial, *priors)])
        expected = [own_share, 1 - own_share] if prior else [1.0]
        *weights, shift = _calibrate(log_odds, later.labels, maturity[split:], expected)
        final = fit(np.s_[:])
        blend = weighted_sum(list(zip(weights, (final, *priors), strict=True)), shift)
        return replace(blend, intercept=blend.intercept + _level(blend, samples, maturity))


def inputs_of(samples: Samples, features: Mapping[str, int]) -> Floats:
    """The rows as samplers and learners see them."""
    metrics = [np.log1p(samples.columns[name]) for name in features]
    return np.column_stack([*metrics, np.log(samples.maturity())])


def _calibration_start(samples: Samples) -> int:
    return round(len(samples) * (1 - _CALIBRATION_SHARE))


def _calibrate(log_odds: Floats, labels: Flags, maturity: Floats, expected: list[float]) -> list[float]:
    """Platt's method: a weight per column, then a shift."""
    start = np.array([*expected, 0.0])
    leeway = np.array([_WEIGHT_LEEWAY] * len(expected) + [_SHIFT_LEEWAY])

    def loss(parameters: Floats) -> float:
        surprise = float((((parameters - start) / leeway) ** 2).sum() / 2)
        return surprise + float(_losses(log_odds @ parameters[:-1] + parameters[-1], labels, maturity).sum())

    bounds = [(_MIN_WEIGHT, None)] * len(expected) + [(None, None)]
    return [float(value) for value in minimize(loss, start, bounds=bounds).x]


def _level(predictor: Predictor, samples: Samples, maturity: Floats) -> float:
    """The shift that suits the real rows, the recent ones most: defect rates drift.

    Recency is counted in mature rows, so that a few late labels cannot swing every score.
    """
    log_odds, labels = predictor.log_odds(samples.columns), samples.labels
    half_life = max(_MIN_HALF_LIFE, _HALF_LIFE_SHARE * len(samples))
    weights = 0.5 ** (maturity[::-1].cumsum()[::-1] / half_life)

    def loss(shift: float) -> float:
        return (shift / _SHIFT_LEEWAY) ** 2 / 2 + float(weights @ _losses(log_odds + shift, labels, maturity))

    return float(minimize_scalar(loss).x)


def _losses(log_odds: Floats, labels: Flags, maturity: Floats) -> Floats:
    """A row shows its defect with the chance `maturity`."""
    seen = np.clip(expit(log_odds) * maturity, 1e-9, 1 - 1e-9)
    return np.asarray(-np.log(np.where(labels, seen, 1 - seen)))
