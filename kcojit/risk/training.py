"""Training a model on a mined history, and measuring how good it is."""

import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from kcojit.git.repository import Repository
from kcojit.history.metrics import Metrics
from kcojit.history.mining import History
from kcojit.risk.learners import LEARNERS
from kcojit.risk.learning import SAMPLERS, Samples, can_learn, learn
from kcojit.risk.model import Model, ModelInfo, Quality, ScoreDistribution
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import Predictor, as_columns
from kcojit.risk.store import LoadedModel, save_local
from kcojit.settings import Settings

FEATURES = {
    **dict.fromkeys(("new_code", "fix_density", "la", "ld", "nf", "nd", "ns", "entropy"), 1),
    **dict.fromkeys(("tidying", "fix", "lt", "age", "ndev", "nuc", "exp", "rexp", "sexp"), 0),
}
TEST_SHARE = 0.3
MIN_TESTED_PER_CLASS = 5


def train(history: History, sampler: str, learner: str = "ensemble") -> Model:
    samples = samples_of(history)
    predictor = _learn_if_possible(samples, sampler, learner)
    info = ModelInfo(
        trained_at=time.time(),
        tip=history.tip,
        commits=len(history.rows),
        defects=int(samples.labels.sum()),
        sampler=sampler,
        is_builtin=predictor is None,
        quality=_trial(samples, sampler, learner),
    )
    if predictor is None:
        return Model(info, *builtin_scorer([row.metrics for row in history.rows]), history.history_index)
    return Model(info, predictor, ScoreDistribution.of(predictor, samples.columns), history.history_index)


def samples_of(history: History) -> Samples:
    """The commits that change source code: no fix can point at the others, and they need no model."""
    now = history.history_index.graph.times[-1]
    rows = sorted((row for row in history.rows if row.metrics.source_nf), key=lambda row: row.time)
    times = np.minimum([row.time for row in rows], now).astype(float)
    fixed_at = np.array([np.inf if row.fixed_at is None else min(row.fixed_at, now) for row in rows])
    columns = as_columns(Metrics._fields, [row.metrics for row in rows])
    # A fix is news only after its second, which an imported history gives to many later commits too.
    return Samples(columns, times, np.maximum(fixed_at, times) + 0.5, now + 0.5)


def _learn_if_possible(samples: Samples, sampler: str, learner: str) -> Predictor | None:
    if not can_learn(samples):
        return None
    prior, _ = builtin_scorer([])
    return learn(samples, FEATURES, sampler=SAMPLERS[sampler], learner=LEARNERS[learner], prior=prior)


def _trial(samples: Samples, sampler: str, learner: str) -> Quality | None:
    """Train as on the day when the last 30% of the commits began, and test on those."""
    split = round(len(samples) * (1 - TEST_SHARE))
    later = samples[split:]
    if later.rarer_class() < MIN_TESTED_PER_CLASS:
        return None
    predictor = _learn_if_possible(samples.as_known_before(split), sampler, learner) or builtin_scorer([])[0]
    return Quality(
        commits=len(later),
        defects=int(later.labels.sum()),
        auc=float(roc_auc_score(later.labels, predictor.log_odds(later.columns))),
        baseline_auc=float(roc_auc_score(later.labels, later.columns["la"])),
    )


def retrain(repository: Repository, history: History, settings: Settings) -> LoadedModel:
    """Learn from `history`, and keep the model locally."""
    # Only now: importing this module should not wait for scikit-learn.
    from kcojit.risk.file_priors import file_priors, take_snapshots

    model = train(history, settings.sampler, settings.learner)
    model = replace(model, file_priors=file_priors(take_snapshots(repository, history)))
    save_local(repository, model)
    return LoadedModel(model, "local")
