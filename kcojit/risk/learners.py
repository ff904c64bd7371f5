"""The ways to fit a predictor to rows of log(1 + metric), whose last column is the log of their maturity.

Each predictor describes a mature commit, for which that column is 0.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from kcojit.arrays import Flags, Floats
from kcojit.risk.predictor import Curve, Layer, Network, Predictor, weighted_sum

_KNOTS = 33


class TrainingSet(NamedTuple):
    features: Mapping[str, int]  # Each metric's direction: 1 if more of it can only add risk, else 0.
    real: tuple[Floats, Flags]
    balanced: tuple[Floats, Flags]


Learner = Callable[[TrainingSet], Predictor]


def fit_ensemble(training_set: TrainingSet) -> Predictor:
    """The mean log-odds of three learners that err in different ways."""
    return weighted_sum(
        [(1 / 3, fit(training_set)) for fit in (fit_linear, _fit_trees, fit_network)], shift=0
    )


def fit_linear(training_set: TrainingSet) -> Predictor:
    inputs, labels = training_set.balanced
    scaler = StandardScaler().fit(inputs)
    # Light rows make a strong penalty. The parameter for that has another name from scikit-learn 1.10 on.
    lightness = np.full(len(labels), 0.02)
    fitted = LogisticRegression(max_iter=500).fit(scaler.transform(inputs), labels, sample_weight=lightness)
    weights, (intercept,) = _unscaled(fitted.coef_.T, fitted.intercept_, scaler)
    curves = {
        name: Curve(ends, [slope * end for end in ends])
        for (name, ends), slope in zip(_ranges(training_set).items(), weights[:, 0].tolist(), strict=True)
    }
    return Predictor(float(intercept), curves)


def fit_network(training_set: TrainingSet) -> Predictor:
    inputs, labels = training_set.balanced
    scaler = StandardScaler().fit(inputs)
    fitted = MLPClassifier((32,), solver="lbfgs", alpha=30, max_iter=60, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # It stops early on purpose.
        fitted.fit(scaler.transform(inputs), labels)
    first, *others = zip(fitted.coefs_, fitted.intercepts_, strict=True)
    layers = [
        Layer(weights.tolist(), biases.tolist()) for weights, biases in (_unscaled(*first, scaler), *others)
    ]
    return Predictor(0.0, {}, [Network(_ranges(training_set), layers)])


LEARNERS: Mapping[str, Learner] = {"ensemble": fit_ensemble, "network": fit_network}


def _fit_trees(training_set: TrainingSet) -> Predictor:
    """Boosted trees that see one metric each, and only real rows: they would learn where a sampler breeds."""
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
    # They are additive, so moving one metric at a time away from a typical, mature commit maps them whole.
    typical = np.append(np.median(inputs[:, :-1], axis=0), 0.0)
    intercept = float(trees.decision_function(typical[np.newaxis])[0])
    curves = {}
    for column, name in enumerate(training_set.features):
        knots = np.unique(np.quantile(inputs[:, column], np.linspace(0, 1, _KNOTS), method="nearest"))
        probes = np.tile(typical, (len(knots), 1))
        probes[:, column] = knots
        curves[name] = Curve(knots.tolist(), (trees.decision_function(probes) - intercept).tolist())
    return Predictor(intercept, curves)


def _unscaled(weights: Floats, biases: Floats, scaler: StandardScaler) -> tuple[Floats, Floats]:
    """The same linear map, for inputs that are not standardised and have no maturity."""
    weights = weights / scaler.scale_[:, np.newaxis]
    return weights[:-1], biases - scaler.mean_ @ weights


def _ranges(training_set: TrainingSet) -> dict[str, list[float]]:
    metrics = training_set.real[0][:, :-1].T
    return {
        name: [float(values.min()), float(values.max())]
        for name, values in zip(training_set.features, metrics, strict=True)
    }
