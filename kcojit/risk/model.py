"""A trained model: its predictor, its usual scores, and facts about its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from kcojit.history.index import HistoryIndex
from kcojit.risk.predictor import Columns, Number, Predictor, weighted_sum

Level = Literal["low", "medium", "high"]
# The limits are checked when a model file is loaded.
Probability = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=10**12)]

MAX_RECENT_COMMITS = 2000
FLAGGED_SHARE = 0.2  # Of all pull requests, including those without a score.
MIN_MEDIUM_PERCENTILE = 60


@dataclass(frozen=True)
class Quality:
    """The result of training on earlier commits and testing on later ones."""

    commits: Count
    defects: Count
    auc: Probability
    baseline_auc: Probability  # Of ranking by lines added alone.


@dataclass(frozen=True)
class ModelInfo:
    trained_at: Annotated[float, Meta(ge=0, le=1e11)]
    tip: Annotated[str, Meta(pattern=r"\A[0-9a-f]*\Z")]
    commits: Count
    defects: Count
    sampler: str
    is_builtin: bool  # The history was too short to learn from.
    quality: Quality | None


@dataclass(frozen=True)
class ScoreDistribution:
    """The usual metrics and scores of recent commits, or pull requests, that change source code."""

    medians: Mapping[str, Annotated[float, Meta(ge=0, le=1e12)]]
    quantiles: Sequence[Probability]  # Of the probability, evenly spaced from least to greatest.
    is_local: bool  # False for the built-in model's, which describe other projects.
    # Only for pull requests: the share of them that change source code.
    scored_share: Annotated[float, Meta(gt=0, le=1)] | None = None

    @classmethod
    def of(cls, predictor: Predictor, columns: Columns, *, is_local: bool = True) -> "ScoreDistribution":
        if is_local:
            columns = {name: values[-MAX_RECENT_COMMITS:] for name, values in columns.items()}
        quantiles = np.quantile(predictor.probabilities(columns), np.linspace(0, 1, 201))
        medians = {name: float(np.median(values)) for name, values in columns.items()}
        return cls(medians, quantiles.tolist(), is_local)

    def percentile(self, probability: float) -> float:
        """Return a rank from 0 to 100. Commits with equal probabilities get their middle rank."""
        below = np.searchsorted(self.quantiles, [probability - 1e-9, probability + 1e-9])
        return round(float(100 * below.mean() / len(self.quantiles)), 1)

    def level(self, probability: float) -> Level:
        """Return the risk level. It needs a margin over the mean, or a tenth of any commits would be high."""
        percentile = self.percentile(probability)
        mean = np.mean(self.quantiles)
        if (percentile >= 90 or probability >= 0.5) and probability >= 1.5 * mean:
            return "high"
        if self.scored_share is None:
            is_medium = percentile >= 70 and probability >= 1.1 * mean
        else:
            # A medium pull request gets a comment, so this keeps comments as rare in any project.
            threshold = max(100 * (1 - FLAGGED_SHARE / self.scored_share), MIN_MEDIUM_PERCENTILE)
            is_medium = percentile >= threshold and probability >= 1.1 * np.median(self.quantiles)
        return "medium" if is_medium else "low"


@dataclass(frozen=True)
class PullRequestNorms:
    """The calibration of a predictor on past pull requests, and their usual metrics and scores."""

    weight: Annotated[float, Meta(gt=0, le=100)]
    shift: Number
    distribution: ScoreDistribution

    def calibrated(self, predictor: Predictor) -> Predictor:
        return weighted_sum([(self.weight, predictor)], self.shift)


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    predictor: Predictor
    distribution: ScoreDistribution
    history_index: HistoryIndex
    # By path, how likely the next fixes are to change a file. Empty where the history is too short.
    file_priors: Mapping[str, float] = field(default_factory=dict)
    pull_norms: PullRequestNorms | None = None  # None where the history shows too few pull requests.
