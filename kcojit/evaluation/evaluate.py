"""Evaluating every model on every split of every dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from kcojit.arrays import Flags, Floats
from kcojit.errors import KcojitError
from kcojit.evaluation import protocols
from kcojit.evaluation.measures import Measures, Predictions, best_threshold
from kcojit.evaluation.protocols import Dataset, Split, Trial
from kcojit.evaluation.samplers import sampler_named
from kcojit.risk.learning import LEARNERS, fit_linear, learn
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import Predictor
from kcojit.risk.samples import MIN_TESTED_PER_CLASS, Samples, can_learn
from kcojit.wording import count


class ModelSpec(NamedTuple):
    learner: str
    sampler: str | None = None  # None for the two below.

    def __str__(self) -> str:
        return f"{self.learner}, {self.sampler}" if self.sampler else self.learner


BUILT_IN, LINES_ADDED = ModelSpec("built-in"), ModelSpec("lines added")


@dataclass
class _Balancing:
    """A sampler that remembers the density of its last result: its share of metrics that are not zero."""

    name: str
    density: float | None = None

    def __call__(self, rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
        rows, labels = sampler_named(self.name)(rows, labels)
        self.density = float(np.mean(rows[:, :-1] != 0))
        return rows, labels


def predict(spec: ModelSpec, dataset: Dataset, split: Split) -> tuple[Predictions, float | None]:
    """Its predictions, and the density of the rows that it learned from, if it balanced any."""
    predictor, density = _fit(spec, dataset, split)

    def scores(samples: Samples) -> Floats:
        return samples.columns["la"] if spec == LINES_ADDED else predictor.log_odds(samples.columns)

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


def _fit(spec: ModelSpec, dataset: Dataset, split: Split) -> tuple[Predictor, float | None]:
    """As in `train`, the built-in model serves where there is too little to learn from."""
    builtin, _ = builtin_scorer([])
    if spec == BUILT_IN or not can_learn(split.training):
        return builtin, None
    if spec.sampler is None:
        return learn(split.training, {"la": 1}, sampler=sampler_named("none"), learner=fit_linear), None
    balancing = _Balancing(spec.sampler)
    prior = builtin if dataset.is_history else None  # A table lacks the metrics that make it a good prior.
    predictor = learn(
        split.training, split.features, sampler=balancing, learner=LEARNERS[spec.learner], prior=prior
    )
    return predictor, balancing.density


_GROUP_RATE = 0.25


@dataclass(frozen=True)
class ModelScores:
    measures: Measures
    density: float | None  # None for a model that balanced nothing.

    @classmethod
    def mean(cls, several: Sequence["ModelScores"]) -> "ModelScores":
        densities = [standing.density for standing in several if standing.density is not None]
        measures = Measures.mean([standing.measures for standing in several])
        return cls(measures, fmean(densities) if densities else None)


@dataclass(frozen=True)
class SetResult:
    dataset: Dataset
    standings: Mapping[ModelSpec, ModelScores]  # Means over the trials.
    predictions: Mapping[ModelSpec, Sequence[Predictions]]  # For each trial; replay has one.
    notes: Sequence[str]

    @property
    def first(self) -> ModelSpec:
        """The model under test. The others are there to compare it with."""
        return next(iter(self.standings))

    @property
    def lead(self) -> float:
        """Its AUC less that of lines added."""
        return self.standings[self.first].measures.auc - self.standings[LINES_ADDED].measures.auc


@dataclass(frozen=True)
class Group:
    name: str
    sets: Sequence[SetResult]

    @property
    def standings(self) -> dict[ModelSpec, ModelScores]:
        return {
            spec: ModelScores.mean([result.standings[spec] for result in self.sets])
            for spec in self.sets[0].standings
        }


@dataclass(frozen=True)
class Evaluation:
    protocol: str
    sets: Sequence[SetResult]

    @property
    def groups(self) -> list[Group]:
        """The KCO paper's two, and the whole where both have sets. A lone set needs none."""
        if len(self.sets) == 1:
            return []
        above = [result for result in self.sets if result.dataset.defect_rate > _GROUP_RATE]
        below = [result for result in self.sets if result.dataset.defect_rate <= _GROUP_RATE]
        groups = [
            Group(f"above {_GROUP_RATE:.0%} defects", above),
            Group(f"up to {_GROUP_RATE:.0%} defects", below),
            Group("all", self.sets if above and below else []),
        ]
        return [group for group in groups if group.sets]


# Is told the number of fits to come, and returns what to call after each.
Progress = Callable[[int], Callable[[], object]]


class TooFewCommitsError(KcojitError):
    """A dataset has too few commits of one class to test on."""


def evaluate(
    datasets: Sequence[Dataset],
    specs: Sequence[ModelSpec],
    protocol: str,
    *,
    retrainings: int = 8,
    progress: Progress = lambda fits: lambda: None,
) -> Evaluation:
    """The built-in model and lines added alone always take part."""
    everyone = list(dict.fromkeys([*specs, BUILT_IN, LINES_ADDED]))
    plans = [_plan(dataset, datasets, protocol, retrainings) for dataset in datasets]
    tick = progress(len(everyone) * sum(len(trial) for trials in plans for trial in trials))
    with threadpool_limits(1):
        results = [_run(*plan, everyone, protocol, tick) for plan in zip(datasets, plans, strict=True)]
    return Evaluation(protocol, results)


def _plan(dataset: Dataset, datasets: Sequence[Dataset], protocol: str, retrainings: int) -> list[Trial]:
    """The trials that test enough commits of each class."""
    samples = dataset.samples
    split: Callable[[], list[Trial]] = {
        "replay": lambda: protocols.replay(dataset, retrainings),
        "holdout": lambda: protocols.holdout(dataset),
        "10-fold": lambda: protocols.ten_fold(dataset),
        "cross-project": lambda: protocols.cross_project(dataset, datasets),
        "timewise": lambda: protocols.timewise(dataset),
    }[protocol]
    trials = [
        trial
        for trial in (split() if samples.minority_size() >= MIN_TESTED_PER_CLASS else [])
        if samples[np.concatenate([part.tested for part in trial])].minority_size() >= MIN_TESTED_PER_CLASS
    ]
    if not trials:
        known = count(samples.labels.sum(), "known defect")
        raise TooFewCommitsError(
            f"{dataset.name} has too little for the {protocol} protocol to test on: "
            f"{dataset.size} with {known}. Use a longer history."
        )
    return trials


def _run(
    dataset: Dataset,
    trials: list[Trial],
    everyone: list[ModelSpec],
    protocol: str,
    tick: Callable[[], object],
) -> SetResult:
    standings, predictions = {}, {}
    for spec in everyone:
        pooled, densities = [], []
        for trial in trials:
            parts = []
            for split in trial:
                part, density = predict(spec, dataset, split)
                parts.append(part)
                densities += [] if density is None else [density]
                tick()
            pooled.append(Predictions.pooled(parts))
        measures = Measures.mean([Measures.of(trial_predictions) for trial_predictions in pooled])
        standings[spec] = ModelScores(measures, fmean(densities) if densities else None)
        predictions[spec] = pooled
    return SetResult(dataset, standings, predictions, [*dataset.notes, *_caveats(dataset, trials, protocol)])


def _caveats(dataset: Dataset, trials: list[Trial], protocol: str) -> Iterator[str]:
    learned = [can_learn(split.training) for trial in trials for split in trial]
    if not all(learned):
        yield (
            f"the built-in model stood in for {learned.count(False)} of {count(len(learned), 'training')}, "
            "with too few commits or known defects to learn from"
        )
    if protocol in ("replay", "holdout"):
        if not dataset.has_dates:
            yield "it has no dates, so its rows count as oldest first"
        if not dataset.has_fix_dates:
            yield "it has no fix dates, so each label counts as known at once, sooner than in real use"
