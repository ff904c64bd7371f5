"""The JSON part of a model. Readers raise KeyError, TypeError or ValueError on anything else."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from kcojit.history.metrics import Metrics
from kcojit.risk.model import Card, Norms, Quality
from kcojit.risk.network import Layer, Network
from kcojit.risk.predictor import Curve, Predictor

Json = Mapping[str, Any]

_LARGEST = 1e12
_MAX_LAYERS = 8  # With bounded weights, so few cannot overflow.


def dump_scorer(predictor: Predictor, norms: Norms) -> Json:
    curves = {name: curve._asdict() for name, curve in predictor.curves.items()}
    networks = [asdict(network) for network in predictor.networks]
    return {"intercept": predictor.intercept, "curves": curves, "networks": networks, "norms": asdict(norms)}


def load_scorer(data: Json) -> tuple[Predictor, Norms]:
    curves = {_metric(name): _load_curve(name, curve) for name, curve in dict(data["curves"]).items()}
    networks = [_load_network(network) for network in data["networks"]]
    quantiles = _ascending(data["norms"]["quantiles"])
    if not (curves or networks) or quantiles[0] < 0 or quantiles[-1] > 1:
        raise ValueError("its scores are not probabilities")
    medians = {name: _number(data["norms"]["medians"][name], least=0) for name in Metrics._fields}
    norms = Norms(medians, quantiles, bool(data["norms"]["is_local"]))
    return Predictor(_number(data["intercept"]), curves, networks), norms


def load_card(data: Json) -> Card:
    return Card(
        trained_at=_number(data["trained_at"], least=0, most=1e11),
        tip=bytes.fromhex(data["tip"]).hex(),
        commits=int(_number(data["commits"])),
        defects=int(_number(data["defects"])),
        sampler=str(data["sampler"]),
        is_builtin=bool(data["is_builtin"]),
        quality=None if data["quality"] is None else _load_quality(data["quality"]),
    )


def _load_quality(data: Json) -> Quality:
    return Quality(
        commits=int(_number(data["commits"])),
        defects=int(_number(data["defects"])),
        auc=_number(data["auc"], least=0, most=1),
        baseline_auc=_number(data["baseline_auc"], least=0, most=1),
    )


def _load_curve(name: str, data: Json) -> Curve:
    knots, values = _ascending(data["knots"]), [_number(value) for value in data["values"]]
    if len(knots) != len(values):
        raise ValueError(f"its curve for {name} is incomplete")
    return Curve(knots, values)


def _load_network(data: Json) -> Network:
    ranges = {_metric(name): _ascending(ends) for name, ends in dict(data["ranges"]).items()}
    layers = [_load_layer(layer) for layer in data["layers"]]
    widths = [len(ranges), *(len(layer.biases) for layer in layers)]
    if not (
        {len(ends) for ends in ranges.values()} == {2}
        and 1 <= len(layers) <= _MAX_LAYERS
        and [np.shape(layer.weights) for layer in layers] == list(pairwise(widths))
        and widths[-1] == 1
    ):
        raise ValueError("the layers of its network do not fit together")
    return Network(ranges, layers)


def _load_layer(data: Json) -> Layer:
    weights = [[_number(weight) for weight in row] for row in data["weights"]]
    return Layer(weights, [_number(bias) for bias in data["biases"]])


def _metric(name: str) -> str:
    if name not in Metrics._fields:
        raise ValueError("it uses a metric that kcojit does not measure")
    return name


def _ascending(values: list[Any]) -> list[float]:
    numbers = [_number(value) for value in values]
    if not numbers or any(first > second for first, second in pairwise(numbers)):
        raise ValueError("its numbers are out of order")
    return numbers


def _number(value: object, least: float = -_LARGEST, most: float = _LARGEST) -> float:
    if not isinstance(value, int | float) or not least <= value <= most:
        raise ValueError("it holds a number that is out of range")
    return value
