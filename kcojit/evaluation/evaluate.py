"""Evaluating every model on every split of every dataset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from kcojit.arrays import Flags, Floats
from kcojit.errors import KcojitError
from kcojit.evaluation import ProtocolName
from kcojit.evaluation.measures import Measures, Predictions, best_threshold
from kcojit.evaluation.protocols import Dataset, Split, Trial, make_trials
from kcojit.evaluation.samplers import sampler_named
from kcojit.risk.learning import LEARNERS, fit_linear, learn
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import Predictor
from kcojit.risk.samples import MIN_TESTED_PER_CLASS, Samples, can_learn
from kcojit.settings import SamplerName
from kcojit.wording import count

# A function that is given the number of fits to come, and returns a function to call after each fit.
Progress = Callable[[int], Callable[[], object]]

_GROUP_RATE = 0.25  # The KCO paper groups its datasets by this defect rate.


class TooFewCommitsError(KcojitError):
    """A dataset has too few commits of one class to test on."""


class ModelSpec(NamedTuple):
    learner: str
    sampler: str | None = None  # None for the two baselines.

    def __str__(self) -> str:
        return f"{self.learner}, {self.sampler}" if self.sampler else self.learner


BUILT_IN = ModelSpec("built-in")
LINES_ADDED = ModelSpec("lines added")


@dataclass(frozen=True)
class ModelScores:
    measures: Measures
    density: float | None  # The share of balanced training values that are not 0. None without a sampler.

    @classmethod
    def mean(cls, several: Sequence["ModelScores"]) -> "ModelScores":
        measures = Measures.mean([scores.measures for scores in several])
        return cls(measures, _mean_density([scores.density for scores in several]))


@dataclass(frozen=True)
class SetResult:
    """How every model did on one dataset."""

    dataset: Dataset
    by_model: Mapping[ModelSpec, ModelScores]  # Means over the trials.
    predictions: Mapping[ModelSpec, Sequence[Predictions]]  # For each trial; replay has one.
    notes: Sequence[str]

    @property
    def first(self) -> ModelSpec:
        """The model under test. The others are there for comparison."""
        return next(iter(self.by_model))

    @property
    def auc_gain(self) -> float:
        """The first model's AUC minus that of lines added."""
        return self.by_model[self.first].measures.auc - self.by_model[LINES_ADDED].measures.auc


@dataclass(frozen=True)
class Group:
    """Datasets whose results are averaged."""

    name: str
    sets: Sequence[SetResult]

    @property
    def by_model(self) -> dict[ModelSpec, ModelScores]:
        means = {}
        for spec in self.sets[0].by_model:
            means[spec] = ModelScores.mean([result.by_model[spec] for result in self.sets])
        return means


@dataclass(frozen=True)
class Evaluation:
    protocol: str
    sets: Sequence[SetResult]

    @property
    def groups(self) -> list[Group]:
        """The sets with a high defect rate, those with a low one, and all. A single set has no groups."""
        if len(self.sets) == 1:
            return []
        high = [result for result in self.sets if result.dataset.defect_rate > _GROUP_RATE]
        low = [result for result in self.sets if result.dataset.defect_rate <= _GROUP_RATE]
        groups = []
        if high:
            groups.append(Group(f"above {_GROUP_RATE:.0%} defects", high))
        if low:
            groups.append(Group(f"up to {_GROUP_RATE:.0%} defects", low))
        if high and low:
            groups.append(Group("all", self.sets))
        return groups


def _no_progress(_fits: int) -> Callable[[], None]:
    return lambda: None


def evaluate(
    datasets: Sequence[Dataset],
    specs: Sequence[ModelSpec],
    protocol: str,
    *,
    retrainings: int = 8,
    progress: Progress = _no_progress,
) -> Evaluation:
    """Evaluate `specs` on each dataset, together with the built-in model and lines added alone."""
    all_specs = list(dict.fromkeys([*specs, BUILT_IN, LINES_ADDED]))
    plans = []
    fits = 0
    for dataset in datasets:
        trials = _usable_trials(dataset, datasets, protocol, retrainings)
        plans.append((dataset, trials))
        fits += len(all_specs) * sum(map(len, trials))

    after_fit = progress(fits)
    results = []
    with threadpool_limits(1):
        for dataset, trials in plans:
            by_model = {}
            predictions = {}
            for spec in all_specs:
                by_model[spec], predictions[spec] = _run_trials(spec, dataset, trials, after_fit)
            results.append(SetResult(dataset, by_model, predictions, _notes(dataset, trials, protocol)))
    return Evaluation(protocol, results)


def predict(spec: ModelSpec, dataset: Dataset, split: Split) -> tuple[Predictions, float | None]:
    """Fit a model to one split. Return its predictions, and the density of its balanced rows, if any."""
    predictor, density = _fit(spec, dataset, split)

    def score(samples: Samples) -> Floats:
        if spec == LINES_ADDED:
            return samples.columns["la"]
        return predictor.log_odds(samples.columns)

    tested = dataset.samples[split.tested]
    scores = score(tested)
    threshold = best_threshold(split.training.labels, score(split.training))
    predictions = Predictions(
        rows=split.tested,
        labels=tested.labels,
        lines_added=tested.columns["la"],
        scores=scores,
        probabilities=predictor.probabilities(tested.columns),
        maturity=dataset.samples.maturity()[split.tested],
        flagged=scores >= threshold,
    )
    return predictions, density


def _usable_trials(
    dataset: Dataset, datasets: Sequence[Dataset], protocol: str, retrainings: int
) -> list[Trial]:
    """Return the trials that test enough commits of each class."""
    samples = dataset.samples
    trials = []
    if samples.minority_size() >= MIN_TESTED_PER_CLASS:
        for trial in make_trials(protocol, dataset, datasets, retrainings):
            tested = np.concatenate([split.tested for split in trial])
            if samples[tested].minority_size() >= MIN_TESTED_PER_CLASS:
                trials.append(trial)
    if not trials:
        known = count(samples.labels.sum(), "known defect")
        raise TooFewCommitsError(
            f"{dataset.name} has too little data for the {protocol} protocol: "
            f"{dataset.size} with {known}. Use a longer history."
        )
    return trials


def _run_trials(
    spec: ModelSpec, dataset: Dataset, trials: list[Trial], after_fit: Callable[[], object]
) -> tuple[ModelScores, list[Predictions]]:
    """Return a model's mean scores, and its predictions in each trial."""
    by_trial = []
    densities = []
    for trial in trials:
        by_split = []
        for split in trial:
            predictions, density = predict(spec, dataset, split)
            by_split.append(predictions)
            densities.append(density)
            after_fit()
        by_trial.append(Predictions.pooled(by_split))
    measures = Measures.mean([Measures.of(predictions) for predictions in by_trial])
    return ModelScores(measures, _mean_density(densities)), by_trial


def _fit(spec: ModelSpec, dataset: Dataset, split: Split) -> tuple[Predictor, float | None]:
    """Return a predictor and its density. As in `train`, too little data gives the built-in predictor."""
    builtin, _ = builtin_scorer([])
    if spec == BUILT_IN or not can_learn(split.training):
        return builtin, None
    if spec.sampler is None:
        sampler = sampler_named(SamplerName.NONE)
        return learn(split.training, {"la": 1}, sampler=sampler, learner=fit_linear), None

    sampler = sampler_named(spec.sampler)
    densities = []

    def balance(rows: Floats, labels: Flags) -> tuple[Floats, Flags]:
        rows, labels = sampler(rows, labels)
        densities.append(float(np.mean(rows[:, :-1] != 0)))
        return rows, labels

    prior = builtin if dataset.is_history else None  # A table lacks the metrics that make it a good prior.
    predictor = learn(
        split.training, split.features, sampler=balance, learner=LEARNERS[spec.learner], prior=prior
    )
    return predictor, densities[-1]  # The last fit is the one to all rows.


def _mean_density(densities: Sequence[float | None]) -> float | None:
    known = [density for density in densities if density is not None]
    return fmean(known) if known else None


def _notes(dataset: Dataset, trials: list[Trial], protocol: str) -> list[str]:
    """Return what a reader must know to judge the results."""
    notes = list(dataset.notes)
    learned: list[bool] = []
    for trial in trials:
        learned.extend(can_learn(split.training) for split in trial)
    if not all(learned):
        notes.append(
            f"used the built-in model for {learned.count(False)} of {count(len(learned), 'training')}, "
            "with too few commits or known defects to learn from"
        )
    if protocol in (ProtocolName.REPLAY, ProtocolName.HOLDOUT):
        if not dataset.has_dates:
            notes.append("it has no dates, so its rows count as oldest first")
        if not dataset.has_fix_dates:
            notes.append(
                "it has no fix dates, so each label counts as known at once, sooner than in real use"
            )
    return notes
