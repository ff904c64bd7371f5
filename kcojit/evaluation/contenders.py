"""The models that are compared, and what each says of commits that it has not seen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kcojit.arrays import Flags, Floats
from kcojit.evaluation.dataset import Dataset
from kcojit.evaluation.measures import Predictions, best_threshold
from kcojit.evaluation.protocols import Split
from kcojit.evaluation.samplers.catalogue import sampler_named
from kcojit.risk.builtin import builtin_scorer
from kcojit.risk.learners import LEARNERS, fit_linear
from kcojit.risk.learning import can_learn, learn
from kcojit.risk.predictor import Predictor
from kcojit.risk.samples import Samples


class Contender(NamedTuple):
    learner: str
    sampler: str | None = None  # None for the two below.

    def __str__(self) -> str:
        return f"{self.learner}, {self.sampler}" if self.sampler else self.learner


BUILT_IN, LINES_ADDED = Contender("built-in"), Contender("lines added")


@dataclass
class _Balancing:
    """A sampler that remembers the density of its last result: its share of metrics that are not zero."""

    name: str
    density: float | None = None

    def __call__(self, rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
        rows, labels = sampler_named(self.name)(rows, labels)
        self.density = float(np.mean(rows[:, :-1] != 0))
        return rows, labels


def predict(contender: Contender, dataset: Dataset, split: Split) -> tuple[Predictions, float | None]:
    """Its predictions, and the density of the rows that it learned from, if it balanced any."""
    predictor, density = _fit(contender, dataset, split)

    def scores(samples: Samples) -> Floats:
        return samples.columns["la"] if contender == LINES_ADDED else predictor.log_odds(samples.columns)

    tested = dataset.samples[split.tested]
    predictions = Predictions(
        rows=split.tested,
        labels=tested.labels,
        lines_added=tested.columns["la"],
        scores=scores(tested),
        probabilities=predictor.probabilities(tested.columns),
        maturity=dataset.samples.maturity()[split.tested],
        flagged=scores(tested) >= best_threshold(split.training.labels, scores(split.training)),
    )
    return predictions, density


def _fit(contender: Contender, dataset: Dataset, split: Split) -> tuple[Predictor, float | None]:
    """As in `train`, the built-in model serves where there is too little to learn from."""
    builtin, _ = builtin_scorer([])
    if contender == BUILT_IN or not can_learn(split.training):
        return builtin, None
    if contender.sampler is None:
        return learn(split.training, {"la": 1}, sampler=sampler_named("none"), learner=fit_linear), None
    balancing = _Balancing(contender.sampler)
    prior = builtin if dataset.is_history else None  # A table lacks the metrics that make it a good prior.
    predictor = learn(
        split.training, split.features, sampler=balancing, learner=LEARNERS[contender.learner], prior=prior
    )
    return predictor, balancing.density
