"""The fitted model, in a form that numpy alone evaluates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kcojit.arrays import Floats
from kcojit.risk.network import Network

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
