"""Training a model on a mined history, and measuring how good it is.

Commands import this module for their --help, so whatever needs scikit-learn is imported on first use.
"""

import time

from kcojit.git.repository import Repository
from kcojit.history.mining import History
from kcojit.risk.model import Model, ModelInfo, PullRequestNorms, Quality, ScoreDistribution
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import Predictor, weighted_sum
from kcojit.risk.pull_requests import PastPulls, measure_past_pulls
from kcojit.risk.samples import (
    FEATURES,
    MIN_TESTED_PER_CLASS,
    TEST_SHARE,
    Samples,
    can_learn,
    samples_of,
    samples_of_pulls,
)
from kcojit.risk.store import LoadedModel, save_local
from kcojit.settings import Settings


def retrain(repository: Repository, history: History, settings: Settings) -> LoadedModel:
    """Train a model on `history`, and save it as the local model."""
    model = train(repository, history, settings)
    save_local(repository, model)
    return LoadedModel(model, "local")


def train(repository: Repository, history: History, settings: Settings) -> Model:
    """Return a whole model. It holds the built-in predictor if the history is too short to learn from."""
    from kcojit.risk.file_priors import file_priors, take_snapshots

    samples = samples_of(history)
    is_learned = can_learn(samples)
    if is_learned:
        predictor = fit(samples, settings)
        distribution = ScoreDistribution.of(predictor, samples.columns)
    else:
        predictor, distribution = builtin_scorer([row.metrics for row in history.rows])
    info = ModelInfo(
        trained_at=time.time(),
        tip=history.tip,
        commits=len(history.rows),
        defects=int(samples.labels.sum()),
        sampler=settings.sampler,
        is_builtin=not is_learned,
        quality=measure_quality(samples, settings),
    )
    priors = file_priors(take_snapshots(repository, history))
    pulls = measure_past_pulls(repository, history.commits, history.history_index)
    pull_norms = None
    if pulls:
        pull_norms = fit_pull_norms(predictor, pulls, samples_of_pulls(history, pulls.scored))
    return Model(info, predictor, distribution, history.history_index, priors, pull_norms)


def fit_pull_norms(predictor: Predictor, pulls: PastPulls, samples: Samples) -> PullRequestNorms:
    """Calibrate a predictor of commits on pull requests, if enough of those are known to be defective."""
    from kcojit.risk.learning import recalibrate

    weight, shift = 1.0, 0.0
    if samples.minority_size() >= MIN_TESTED_PER_CLASS:
        weight, shift = recalibrate(predictor, samples)
    calibrated = weighted_sum([(weight, predictor)], shift)
    return PullRequestNorms(weight, shift, pulls.distribution(calibrated))


def measure_quality(samples: Samples, settings: Settings) -> Quality | None:
    """Train as on the day when the last 30% of the commits began, and test on those commits."""
    from sklearn.metrics import roc_auc_score

    split = round(len(samples) * (1 - TEST_SHARE))
    tested = samples[split:]
    if tested.minority_size() < MIN_TESTED_PER_CLASS:
        return None
    predictor = fit(samples.as_known_before(split), settings)
    return Quality(
        commits=len(tested),
        defects=int(tested.labels.sum()),
        auc=float(roc_auc_score(tested.labels, predictor.log_odds(tested.columns))),
        baseline_auc=float(roc_auc_score(tested.labels, tested.columns["la"])),
    )


def fit(samples: Samples, settings: Settings) -> Predictor:
    """Return a predictor fitted to `samples`, or the built-in one if they are too few."""
    from kcojit.risk.learning import LEARNERS, SAMPLERS, learn

    builtin, _ = builtin_scorer([])
    if not can_learn(samples):
        return builtin
    sampler = SAMPLERS[settings.sampler]
    learner = LEARNERS[settings.learner]
    return learn(samples, FEATURES, sampler=sampler, learner=learner, prior=builtin)
