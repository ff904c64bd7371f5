"""The model file: one `.npz` with a JSON manifest and the history index. Nothing in it is ever run."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from kcojit.errors import KcojitError
from kcojit.history.index import HistoryIndex
from kcojit.history.metrics import Metrics
from kcojit.risk.model import MIN_COMMITS_FOR_NORMS, Model, ModelInfo, Quality, ScoreDistribution
from kcojit.risk.predictor import Curve, Layer, Network, Predictor, as_columns

Json = Mapping[str, Any]

_LARGEST = 1e12
_MAX_LAYERS = 8  # With bounded weights, so few cannot overflow.


def dump_scorer(predictor: Predictor, norms: ScoreDistribution) -> Json:
    curves = {name: curve._asdict() for name, curve in predictor.curves.items()}
    networks = [asdict(network) for network in predictor.networks]
    return {"intercept": predictor.intercept, "curves": curves, "networks": networks, "norms": asdict(norms)}


def load_scorer(data: Json) -> tuple[Predictor, ScoreDistribution]:
    curves = {_metric(name): _load_curve(name, curve) for name, curve in dict(data["curves"]).items()}
    networks = [_load_network(network) for network in data["networks"]]
    quantiles = _ascending(data["norms"]["quantiles"])
    if not (curves or networks) or quantiles[0] < 0 or quantiles[-1] > 1:
        raise ValueError("its scores are not probabilities")
    medians = {name: _number(data["norms"]["medians"][name], least=0) for name in Metrics._fields}
    norms = ScoreDistribution(medians, quantiles, bool(data["norms"]["is_local"]))
    return Predictor(_number(data["intercept"]), curves, networks), norms


def load_card(data: Json) -> ModelInfo:
    return ModelInfo(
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


PATH = Path(__file__).with_name("builtin.json")


def builtin_scorer(history: Sequence[Metrics]) -> tuple[Predictor, ScoreDistribution]:
    """The built-in predictor, with the norms of `history` if that is long enough to have any."""
    predictor, norms = load_scorer(json.loads(PATH.read_bytes()))
    source_commits = [metrics for metrics in history if metrics.source_nf]
    if len(source_commits) >= MIN_COMMITS_FOR_NORMS:
        norms = ScoreDistribution.of(predictor, as_columns(Metrics._fields, source_commits))
    return predictor, norms


FILE_NAME = "model.npz"
FORMAT = 1
MAX_BYTES = 100 * 1024 * 1024
_MAX_EXPANDED_BYTES = 500 * 1024 * 1024
_MAX_MANIFEST_BYTES = 20 * 1024 * 1024
_MANIFEST = "manifest.json"
# All that zipfile, json and numpy raise for bytes that are not what they claim to be.
_DAMAGE = (
    *(ValueError, LookupError, TypeError, EOFError, OSError, RuntimeError, MemoryError, OverflowError),
    *(SyntaxError, re.error, zipfile.BadZipFile, zlib.error),
)


class ModelError(KcojitError):
    """The message says what is wrong; whoever knows where the model came from adds the cure."""


class NewerModelError(ModelError):
    """A later release wrote the model."""


def encode(model: Model) -> bytes:
    manifest = {
        "format": FORMAT,
        "card": asdict(model.info),
        **dump_scorer(model.predictor, model.distribution),
    }
    manifest["file_priors"] = dict(model.file_priors)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(_MANIFEST, "w") as member:
            member.write(json.dumps(manifest).encode())
        for name, array in model.history_index.pack().items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return buffer.getvalue()


def decode(content: bytes) -> Model:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _read(archive)
    except _DAMAGE as error:
        raise ModelError("is damaged") from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ModelError(f"is over the limit of {MAX_BYTES >> 20} MiB")


def _read(archive: zipfile.ZipFile) -> Model:
    if (
        sum(entry.file_size for entry in archive.infolist()) > _MAX_EXPANDED_BYTES
        or archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST_BYTES
    ):
        raise ModelError("expands past the size limit")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT:
        raise NewerModelError("was written by a newer kcojit")
    arrays = {
        name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False).ravel()
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    priors = {str(path): prior for path, prior in dict(manifest["file_priors"]).items()}
    if not all(0 <= prior <= 1 for prior in priors.values()):
        raise ValueError("its file priors are not probabilities")
    return Model(load_card(manifest["card"]), *load_scorer(manifest), HistoryIndex.unpack(arrays), priors)
