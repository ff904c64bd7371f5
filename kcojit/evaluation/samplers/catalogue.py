"""Every sampler, by name."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from kcojit.arrays import Flags, Floats
from kcojit.errors import KcojitError
from kcojit.evaluation.samplers.mahakil import mahakil
from kcojit.evaluation.samplers.mwmote import mwmote
from kcojit.evaluation.samplers.orb import orb
from kcojit.risk.learning import SAMPLERS, Sampler

_BREEDERS = {"mahakil": mahakil, "mwmote": mwmote}
_IMBALANCED_LEARN = {
    "undersampling": ("under_sampling", "RandomUnderSampler"),
    "smote": ("over_sampling", "SMOTE"),
    "borderline-smote": ("over_sampling", "BorderlineSMOTE"),
    "adasyn": ("over_sampling", "ADASYN"),
}


def sampler_named(name: str) -> Sampler:
    if name in _BREEDERS:
        return partial(_top_up, _BREEDERS[name])
    if name not in _IMBALANCED_LEARN:
        return {**SAMPLERS, "orb": orb}[name]
    if find_spec("imblearn") is None:
        raise KcojitError(
            f"the sampler {name} needs imbalanced-learn. "
            "Run 'pipx inject kcojit imbalanced-learn', or 'pip install imbalanced-learn' beside kcojit."
        )
    return partial(_borrow, *_IMBALANCED_LEARN[name])


def _top_up(breed: Callable[[Floats, Floats], Floats], rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
    rarer = bool(labels.mean() <= 0.5)
    children = breed(rows[labels == rarer], rows[labels != rarer])
    return np.concatenate([rows, children]), np.concatenate([labels, np.full(len(children), rarer)])


def _borrow(module: str, name: str, rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
    sampler = getattr(import_module(f"imblearn.{module}"), name)(random_state=0)
    try:
        new_rows, new_labels = sampler.fit_resample(rows, labels)
    except (ValueError, RuntimeError):
        if name != "ADASYN":
            raise
        return rows, labels  # It refuses classes that are nearly even, or that have no border.
    return new_rows, new_labels
