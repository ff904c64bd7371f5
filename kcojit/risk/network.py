"""A fitted neural network, as plain numbers that numpy alone evaluates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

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
