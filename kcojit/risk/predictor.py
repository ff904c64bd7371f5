"""A fitted classifier, in a form that numpy alone can evaluate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from kcojit.arrays import Floats

# The limits are checked when a model file is loaded.
Number = Annotated[float, Meta(ge=-1e12, le=1e12)]
Columns = Mapping[str, Floats]  # An (n_commits,) array for each metric.


@dataclass(frozen=True)
class Curve:
    """A piecewise linear map from log(1 + metric) to log-odds. It is constant beyond its knots."""

    knots: Sequence[Number]
    values: Sequence[Number]

    def at(self, points: Floats | Sequence[float]) -> Floats:
        return np.asarray(np.interp(points, self.knots, self.values))


@dataclass(frozen=True)
class Layer:
    weights: Sequence[Sequence[Number]]  # (n_inputs, n_units)
    biases: Sequence[Number]  # (n_units,)


@dataclass(frozen=True)
class Network:
    """A neural network with rectified linear units between its layers, and one output."""

    # The minimum and maximum log(1 + metric) in training. Inputs are clipped to them.
    ranges: Mapping[str, Sequence[Number]]
    layers: Sequence[Layer]

    def log_odds(self, columns: Columns) -> Floats:
        """Return the (n_commits,) outputs."""
        inputs = []
        for name, (minimum, maximum) in self.ranges.items():
            inputs.append(np.clip(np.log1p(columns[name]), minimum, maximum))
        activations = np.column_stack(inputs)
        for layer in self.layers:
            output = activations @ np.array(layer.weights) + layer.biases
            activations = np.maximum(output, 0)
        return np.asarray(output[:, 0])

    def scaled(self, factor: float) -> "Network":
        """Return the network whose output is `factor` times this one's."""
        *hidden, last = self.layers
        weights = np.multiply(last.weights, factor).tolist()
        biases = np.multiply(last.biases, factor).tolist()
        return replace(self, layers=[*hidden, Layer(weights, biases)])


@dataclass(frozen=True)
class Predictor:
    """A sum of log-odds: a curve for each metric, and networks for the interactions between metrics."""

    intercept: Number
    curves: Mapping[str, Curve]
    networks: Sequence[Network] = ()

    @property
    def features(self) -> set[str]:
        """The names of the metrics that this predictor reads."""
        names = set(self.curves)
        for network in self.networks:
            names.update(network.ranges)
        return names

    def log_odds(self, columns: Columns) -> Floats:
        """Return the (n_commits,) log-odds of a defect."""
        terms = []
        for name, curve in self.curves.items():
            terms.append(curve.at(np.log1p(columns[name])))
        for network in self.networks:
            terms.append(network.log_odds(columns))
        return np.asarray(self.intercept + np.sum(terms, axis=0))

    def probabilities(self, columns: Columns) -> Floats:
        """Return the (n_commits,) probabilities of a defect."""
        return np.exp(-np.logaddexp(0, -self.log_odds(columns)))


def weighted_sum(parts: Sequence[tuple[float, Predictor]], shift: float) -> Predictor:
    """Return the predictor whose log-odds are the weighted sum of the parts' log-odds, plus `shift`."""
    weighted_curves: dict[str, list[tuple[float, Curve]]] = {}
    networks = []
    for weight, part in parts:
        for name, curve in part.curves.items():
            weighted_curves.setdefault(name, []).append((weight, curve))
        for network in part.networks:
            networks.append(network.scaled(weight))
    curves = {name: _sum_curves(terms) for name, terms in weighted_curves.items()}
    intercept = sum(weight * part.intercept for weight, part in parts)
    return Predictor(shift + intercept, curves, networks)


def as_columns(names: Sequence[str], rows: Sequence[Sequence[float]]) -> dict[str, Floats]:
    """Split (n_commits, n_names) rows into an (n_commits,) array for each name."""
    table = np.array(rows, dtype=np.float64).reshape(len(rows), len(names))
    return dict(zip(names, table.T, strict=True))


def _sum_curves(terms: Sequence[tuple[float, Curve]]) -> Curve:
    all_knots: set[float] = set()
    for _, curve in terms:
        all_knots.update(curve.knots)
    knots = sorted(all_knots)
    values = np.sum([weight * curve.at(knots) for weight, curve in terms], axis=0)
    return Curve(knots, values.tolist())
