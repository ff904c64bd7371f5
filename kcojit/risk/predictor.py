"""The fitted model, in a form that numpy alone evaluates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kcojit.arrays import Floats


@dataclass(frozen=True)
class Layer:
    weights: Sequence[Sequence[float]]  # A row for each input, a column for each unit.
    biases: Sequence[float]


@dataclass(frozen=True)
class Network:
    """Rectified linear units between the layers, and one output."""

    # The least and greatest log(1 + metric) of each input. Beyond what it was fitted to, it stays level.
    ranges: Mapping[str, Sequence[float]]
    layers: Sequence[Layer]

    def log_odds(self, columns: Mapping[str, Floats]) -> Floats:
        signal = np.column_stack(
            [np.clip(np.log1p(columns[name]), least, most) for name, (least, most) in self.ranges.items()]
        )
        for layer in self.layers:
            output = signal @ np.array(layer.weights) + layer.biases
            signal = np.maximum(output, 0)
        return np.asarray(output[:, 0])

    def scaled(self, factor: float) -> "Network":
        *hidden, last = self.layers
        output = Layer(np.multiply(last.weights, factor).tolist(), np.multiply(last.biases, factor).tolist())
        return replace(self, layers=[*hidden, output])


Columns = Mapping[str, Floats]


class Curve(NamedTuple):
    """Log-odds by log(1 + metric): straight between knots, level beyond them."""

    knots: Sequence[float]
    values: Sequence[float]


@dataclass(frozen=True)
class Predictor:
    """Its log-odds are a sum: of a curve for each metric, and of networks for how the metrics interact."""

    intercept: float
    curves: Mapping[str, Curve]
    networks: Sequence[Network] = ()

    def log_odds(self, columns: Columns) -> Floats:
        shares = [np.interp(np.log1p(columns[name]), *curve) for name, curve in self.curves.items()]
        shares += [network.log_odds(columns) for network in self.networks]
        return np.asarray(self.intercept + np.sum(shares, axis=0))

    def probabilities(self, columns: Columns) -> Floats:
        return np.exp(-np.logaddexp(0, -self.log_odds(columns)))


def weighted_sum(parts: Sequence[tuple[float, Predictor]], shift: float) -> Predictor:
    """The predictor whose log-odds are the weighted sum of theirs, plus `shift`."""
    curves = {}
    for name in dict.fromkeys(name for _, part in parts for name in part.curves):
        shares = [(weight, part.curves[name]) for weight, part in parts if name in part.curves]
        knots = sorted({knot for _, curve in shares for knot in curve.knots})
        values = np.sum([weight * np.interp(knots, *curve) for weight, curve in shares], axis=0)
        curves[name] = Curve(knots, values.tolist())
    networks = [network.scaled(weight) for weight, part in parts for network in part.networks]
    return Predictor(shift + sum(weight * part.intercept for weight, part in parts), curves, networks)


def as_columns(names: Sequence[str], rows: Sequence[Sequence[float]]) -> dict[str, Floats]:
    table = np.array(rows, dtype=np.float64).reshape(len(rows), len(names))
    return dict(zip(names, table.T, strict=True))
