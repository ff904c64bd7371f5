"""The model file: one `.npz` with a JSON manifest and the history index. Nothing in it is ever run.

The built-in model is the part of a manifest that scores commits, and is read here too.
"""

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

import msgspec
import numpy as np

from kcojit.errors import KcojitError
from kcojit.history.index import HistoryIndex
from kcojit.history.metrics import Metrics
from kcojit.risk.model import Model, ModelInfo, Probability, PullRequestNorms, ScoreDistribution
from kcojit.risk.predictor import Network, Predictor, as_columns

FILE_NAME = "model.npz"
FORMAT = 1
BUILTIN_PATH = Path(__file__).with_name("builtin.json")
MAX_BYTES = 100 * 1024 * 1024
MAX_EXPANDED_BYTES = 500 * 1024 * 1024
MAX_MANIFEST_BYTES = 20 * 1024 * 1024
MAX_LAYERS = 8  # With bounded weights, so few layers cannot overflow.
MIN_COMMITS_FOR_DISTRIBUTION = 30

_MANIFEST = "manifest.json"
# Everything that zipfile, json, msgspec and numpy raise for damaged data.
_DECODING_ERRORS = (
    *(ValueError, LookupError, TypeError, EOFError, OSError, RuntimeError, MemoryError, OverflowError),
    *(SyntaxError, re.error, zipfile.BadZipFile, zlib.error, msgspec.ValidationError),
)


class ModelError(KcojitError):
    """A model cannot be used. The caller knows where it came from, and adds that and a hint."""


class NewerModelError(ModelError):
    """A later release wrote the model."""


def encode(model: Model) -> bytes:
    manifest = {
        "format": FORMAT,
        "card": asdict(model.info),
        **dump_scorer(model.predictor, model.distribution),
        "file_priors": dict(model.file_priors),
        "pull_requests": asdict(model.pull_norms) if model.pull_norms else None,
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(_MANIFEST, "w") as member:
            member.write(json.dumps(manifest).encode())
        for name, array in model.history_index.pack().items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return buffer.getvalue()


def decode(content: bytes) -> Model:
    """Load a model from untrusted bytes, or raise ModelError."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _read_archive(archive)
    except _DECODING_ERRORS as error:
        raise ModelError("is damaged") from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ModelError(f"is over the limit of {MAX_BYTES >> 20} MiB")


def builtin_scorer(history: Sequence[Metrics]) -> tuple[Predictor, ScoreDistribution]:
    """Return the built-in predictor, with its distribution on `history` if that is long enough."""
    predictor, distribution = load_scorer(json.loads(BUILTIN_PATH.read_bytes()))
    source_commits = [metrics for metrics in history if metrics.source_nf]
    if len(source_commits) >= MIN_COMMITS_FOR_DISTRIBUTION:
        distribution = ScoreDistribution.of(predictor, as_columns(Metrics._fields, source_commits))
    return predictor, distribution


def dump_scorer(predictor: Predictor, distribution: ScoreDistribution) -> dict[str, Any]:
    """Return the part of a manifest that scores commits."""
    return {**asdict(predictor), "norms": asdict(distribution)}


def load_scorer(manifest: Mapping[str, Any]) -> tuple[Predictor, ScoreDistribution]:
    """Read what `dump_scorer` wrote. A model names its own features, and needs no other metric."""
    predictor = msgspec.convert(manifest, Predictor)
    distribution = msgspec.convert(manifest["norms"], ScoreDistribution)
    _check_ascending(distribution.quantiles)
    for name, curve in predictor.curves.items():
        _check_ascending(curve.knots)
        if len(curve.knots) != len(curve.values):
            raise ValueError(f"the curve for {name} is incomplete")
    for network in predictor.networks:
        _check_network(network)

    if not predictor.features:
        raise ValueError("the model has no features")
    if not predictor.features.issubset(distribution.medians):
        raise ValueError("a metric has no median")
    if not predictor.features.issubset(Metrics._fields):
        raise NewerModelError("uses a metric that only a newer kcojit measures")
    return predictor, distribution


def _read_archive(archive: zipfile.ZipFile) -> Model:
    expanded_bytes = sum(entry.file_size for entry in archive.infolist())
    if expanded_bytes > MAX_EXPANDED_BYTES or archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise ModelError("expands past the size limit")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT:
        raise NewerModelError("was written by a newer kcojit")
    info = msgspec.convert(manifest["card"], ModelInfo)
    predictor, distribution = load_scorer(manifest)
    file_priors = msgspec.convert(manifest["file_priors"], dict[str, Probability])
    pull_norms = None
    if manifest.get("pull_requests") is not None:
        pull_norms = msgspec.convert(manifest["pull_requests"], PullRequestNorms)
        _check_ascending(pull_norms.distribution.quantiles)

    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            array = np.lib.format.read_array(archive.open(name), allow_pickle=False)
            arrays[name.removesuffix(".npy")] = array.ravel()
    return Model(info, predictor, distribution, HistoryIndex.unpack(arrays), file_priors, pull_norms)


def _check_network(network: Network) -> None:
    for bounds in network.ranges.values():
        _check_ascending(bounds)
        if len(bounds) != 2:
            raise ValueError("a range needs two numbers")
    if not network.ranges or not 1 <= len(network.layers) <= MAX_LAYERS:
        raise ValueError("a network has no inputs, no layers or too many layers")
    width = len(network.ranges)
    for layer in network.layers:
        if np.shape(layer.weights) != (width, len(layer.biases)):
            raise ValueError("the layers of a network do not fit together")
        width = len(layer.biases)
    if width != 1:
        raise ValueError("the layers of a network do not end in one output")


def _check_ascending(numbers: Sequence[float]) -> None:
    if not numbers or any(first > second for first, second in pairwise(numbers)):
        raise ValueError("numbers are missing or out of order")
