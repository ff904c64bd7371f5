"""Everything that scoring needs, and what a model says about itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kcojit.history.index import HistoryIndex
from kcojit.risk.predictor import Columns, Predictor

Level = Literal["low", "medium", "high"]

MIN_COMMITS_FOR_NORMS = 30
_RECENT_COMMITS = 2000


@dataclass(frozen=True)
class Quality:
    """Figures from a trial that learned from earlier commits and was tested on later ones."""

    commits: int
    defects: int
    auc: float
    baseline_auc: float  # Of ranking by lines added alone.


@dataclass(frozen=True)
class ModelInfo:
    trained_at: float
    tip: str
    commits: int
    defects: int
    sampler: str
    is_builtin: bool  # The history was too short to learn from.
    quality: Quality | None


@dataclass(frozen=True)
class ScoreDistribution:
    """What is usual among recent commits that change source code."""

    medians: Mapping[str, float]
    quantiles: Sequence[float]  # Of the probability, evenly spaced from least to greatest.
    is_local: bool  # False for the built-in model's, which describe other projects.

    @classmethod
    def of(cls, predictor: Predictor, columns: Columns, *, is_local: bool = True) -> "ScoreDistribution":
        recent = (
            {name: values[-_RECENT_COMMITS:] for name, values in columns.items()} if is_local else columns
        )
        quantiles = np.quantile(predictor.probabilities(recent), np.linspace(0, 1, 201))
        medians = {name: float(np.median(recent[name])) for name in recent}
        return cls(medians, quantiles.tolist(), is_local)

    def percentile(self, probability: float) -> float:
        """From 0 to 100. A probability that many commits share stands in the middle of them."""
        below = np.searchsorted(self.quantiles, [probability - 1e-9, probability + 1e-9])
        return round(float(100 * below.mean() / len(self.quantiles)), 1)

    def level(self, probability: float) -> Level:
        """A level needs a margin over the mean too, or a tenth of any look-alike commits would be high."""
        percentile, mean = self.percentile(probability), np.mean(self.quantiles)
        if (percentile >= 90 or probability >= 0.5) and probability >= 1.5 * mean:
            return "high"
        return "medium" if percentile >= 70 and probability >= 1.1 * mean else "low"


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    predictor: Predictor
    distribution: ScoreDistribution
    history_index: HistoryIndex
    # By path, how likely the next fixes are to change a file. Empty where the history is too short.
    file_priors: Mapping[str, float] = field(default_factory=dict)
