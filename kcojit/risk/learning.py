"""Balancing, fitting and calibrating a predictor on labelled commits.

The last column of the inputs is log(maturity). A predictor describes a mature commit, for which that is 0.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from kcojit.arrays import Flags, Floats
from kcojit.risk.kco import KCO
from kcojit.risk.predictor import Curve, Layer, Network, Predictor, weighted_sum
from kcojit.risk.samples import Samples, inputs_of
from kcojit.settings import LearnerName, SamplerName

MAX_KNOTS = 33
MIN_HALF_LIFE = 300  # In mature commits.
MIN_WEIGHT = 0.02  # Calibration must never reverse a ranking.

_HALF_LIFE_SHARE = 0.04
_PRIOR_DEFECTS = 1000  # With this many known defects, a history's own fit counts as much as the prior.
# The standard deviations of calibration's parameters around their expected values.
_WEIGHT_DEVIATION = 0.2
_SHIFT_DEVIATION = 2.0


class TrainingSet(NamedTuple):
    """(n_rows, n_features + 1) inputs and (n_rows,) labels, before and after balancing."""

    features: Mapping[str, int]
    real: tuple[Floats, Flags]
    balanced: tuple[Floats, Flags]


Sampler = Callable[[Floats, Flags], tuple[Floats, Flags]]
Learner = Callable[[TrainingSet], Predictor]


def fit_linear(training_set: TrainingSet) -> Predictor:
    """Fit a strongly regularised logistic regression."""
    inputs, labels = training_set.balanced
    scaler = StandardScaler().fit(inputs)
    # A weight of 0.02 on every row equals C=0.02, but C rounds differently and would change the scores.
    regression = LogisticRegression(max_iter=500)
    regression.fit(scaler.transform(inputs), labels, sample_weight=np.full(len(labels), 0.02))
    weights, (intercept,) = _unscale(regression.coef_.T, regression.intercept_, scaler)
    slopes = weights[:, 0].tolist()
    curves = {}
    for (name, (minimum, maximum)), slope in zip(_ranges(training_set).items(), slopes, strict=True):
        curves[name] = Curve([minimum, maximum], [slope * minimum, slope * maximum])
    return Predictor(float(intercept), curves)


def fit_trees(training_set: TrainingSet) -> Predictor:
    """Fit boosted trees of one metric each. They get only real rows, or they would learn the sampler."""
    inputs, labels = training_set.real
    trees = HistGradientBoostingClassifier(
        max_iter=100,
        learning_rate=0.05,
        max_depth=2,
        min_samples_leaf=40,
        max_bins=32,
        interaction_cst="no_interactions",
        monotonic_cst=[*training_set.features.values(), 1],
        early_stopping=False,
        random_state=0,
    ).fit(inputs, labels)
    # The trees are additive, so varying one metric at a time in a typical, mature commit describes them.
    typical = np.append(np.median(inputs[:, :-1], axis=0), 0.0)
    intercept = float(trees.decision_function(typical[np.newaxis])[0])
    curves = {}
    for column, name in enumerate(training_set.features):
        quantiles = np.quantile(inputs[:, column], np.linspace(0, 1, MAX_KNOTS), method="nearest")
        knots = np.unique(quantiles)
        variants = np.tile(typical, (len(knots), 1))
        variants[:, column] = knots
        values = trees.decision_function(variants) - intercept
        curves[name] = Curve(knots.tolist(), values.tolist())
    return Predictor(intercept, curves)


def fit_network(training_set: TrainingSet) -> Predictor:
    """Fit a neural network with one hidden layer."""
    inputs, labels = training_set.balanced
    scaler = StandardScaler().fit(inputs)
    network = MLPClassifier((32,), solver="lbfgs", alpha=30, max_iter=60, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # It stops early on purpose.
        network.fit(scaler.transform(inputs), labels)
    weights, biases = _unscale(network.coefs_[0], network.intercepts_[0], scaler)
    hidden = Layer(weights.tolist(), biases.tolist())
    output = Layer(network.coefs_[1].tolist(), network.intercepts_[1].tolist())
    return Predictor(0.0, {}, [Network(_ranges(training_set), [hidden, output])])


def fit_ensemble(training_set: TrainingSet) -> Predictor:
    """Average the log-odds of three learners that make different mistakes."""
    parts = [(1 / 3, fit(training_set)) for fit in (fit_linear, fit_trees, fit_network)]
    return weighted_sum(parts, shift=0)


LEARNERS: Mapping[str, Learner] = {LearnerName.ENSEMBLE: fit_ensemble, LearnerName.NETWORK: fit_network}
SAMPLERS: Mapping[str, Sampler] = {
    SamplerName.KCO: lambda rows, labels: KCO(pfp=0.5, random_state=0).fit_resample(rows, labels),
    SamplerName.NONE: lambda rows, labels: (rows, labels),
}


def learn(
    samples: Samples,
    features: Mapping[str, int],
    *,
    sampler: Sampler,
    learner: Learner = fit_ensemble,
    prior: Predictor | None = None,
) -> Predictor:
    """Return a predictor of the probability that a fix will ever point at a commit.

    `features` gives each metric's direction: 1 if more of it can only add risk, else 0.
    Balancing inflates probabilities, so a fit to the earlier rows is calibrated on the later, unbalanced
    ones. The same step weighs it against the `prior`, which counts for less the more defects are known.
    The weights are then applied to a fit to all rows, whose intercept is corrected last.
    """
    split = samples.calibration_start
    maturity = samples.maturity()
    inputs = inputs_of(samples, features)

    def fit(end: int) -> Predictor:
        real = inputs[:end], samples.labels[:end]
        return learner(TrainingSet(features, real, sampler(*real)))

    priors = []
    expected_weights = [1.0]
    if prior:
        priors = [prior]
        own_weight = 1 - _PRIOR_DEFECTS / (_PRIOR_DEFECTS + samples.labels.sum())
        expected_weights = [own_weight, 1 - own_weight]

    later = samples[split:]
    # With one thread, sums run in one order, so the same history gives the same model.
    with threadpool_limits(1):
        parts = [fit(split), *priors]
        log_odds = np.column_stack([part.log_odds(later.columns) for part in parts])
        *weights, shift = _calibrate(log_odds, later.labels, maturity[split:], expected_weights)

        parts = [fit(len(samples)), *priors]
        blend = weighted_sum(list(zip(weights, parts, strict=True)), shift)
        return replace(blend, intercept=blend.intercept + _fit_shift(blend, samples, maturity))


def recalibrate(predictor: Predictor, samples: Samples) -> tuple[float, float]:
    """Return the weight and the shift that fit a predictor's log-odds to another kind of change."""
    log_odds = predictor.log_odds(samples.columns)[:, np.newaxis]
    weight, shift = _calibrate(log_odds, samples.labels, samples.maturity(), [1.0])
    return weight, shift


def _calibrate(log_odds: Floats, labels: Flags, maturity: Floats, expected: list[float]) -> list[float]:
    """Return a weight for each column of the (n_rows, n_parts) log-odds, then a shift (Platt scaling)."""
    start = np.array([*expected, 0.0])
    deviations = np.array([_WEIGHT_DEVIATION] * len(expected) + [_SHIFT_DEVIATION])

    def loss(parameters: Floats) -> float:
        penalty = (((parameters - start) / deviations) ** 2).sum() / 2
        calibrated = log_odds @ parameters[:-1] + parameters[-1]
        return float(penalty + _log_losses(calibrated, labels, maturity).sum())

    bounds = [(MIN_WEIGHT, None)] * len(expected) + [(None, None)]
    return [float(value) for value in minimize(loss, start, bounds=bounds).x]


def _fit_shift(predictor: Predictor, samples: Samples, maturity: Floats) -> float:
    """Return the shift in log-odds that fits the real rows. Defect rates drift, so recent rows count most.

    Age is counted in mature rows, so that a few late labels cannot change every score.
    """
    log_odds = predictor.log_odds(samples.columns)
    labels = samples.labels
    half_life = max(MIN_HALF_LIFE, _HALF_LIFE_SHARE * len(samples))
    ages = maturity[::-1].cumsum()[::-1]
    weights = 0.5 ** (ages / half_life)

    def loss(shift: float) -> float:
        penalty = (shift / _SHIFT_DEVIATION) ** 2 / 2
        return penalty + float(weights @ _log_losses(log_odds + shift, labels, maturity))

    return float(minimize_scalar(loss).x)


def _log_losses(log_odds: Floats, labels: Flags, maturity: Floats) -> Floats:
    """Return the (n_rows,) log losses, given that a defect is known with the probability `maturity`."""
    known = np.clip(expit(log_odds) * maturity, 1e-9, 1 - 1e-9)
    return np.asarray(-np.log(np.where(labels, known, 1 - known)))


def _unscale(weights: Floats, biases: Floats, scaler: StandardScaler) -> tuple[Floats, Floats]:
    """Return the same linear map for raw inputs without maturity: (n_features, n_units) and (n_units,)."""
    weights = weights / scaler.scale_[:, np.newaxis]
    return weights[:-1], biases - scaler.mean_ @ weights


def _ranges(training_set: TrainingSet) -> dict[str, list[float]]:
    """Return the minimum and maximum of each feature in the real rows."""
    inputs, _ = training_set.real
    ranges = {}
    for name, values in zip(training_set.features, inputs[:, :-1].T, strict=True):
        ranges[name] = [float(values.min()), float(values.max())]
    return ranges
