"""What an evaluation found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from kcojit.evaluation.contenders import LINES_ADDED, Contender
from kcojit.evaluation.dataset import Dataset
from kcojit.evaluation.measures import Measures, Predictions

_GROUP_RATE = 0.25


@dataclass(frozen=True)
class Standing:
    measures: Measures
    density: float | None  # None for a model that balanced nothing.

    @classmethod
    def mean(cls, several: Sequence["Standing"]) -> "Standing":
        densities = [standing.density for standing in several if standing.density is not None]
        measures = Measures.mean([standing.measures for standing in several])
        return cls(measures, fmean(densities) if densities else None)


@dataclass(frozen=True)
class SetResult:
    dataset: Dataset
    standings: Mapping[Contender, Standing]  # Means over the trials.
    predictions: Mapping[Contender, Sequence[Predictions]]  # For each trial; replay has one.
    notes: Sequence[str]

    @property
    def first(self) -> Contender:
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
    def standings(self) -> dict[Contender, Standing]:
        return {
            contender: Standing.mean([result.standings[contender] for result in self.sets])
            for contender in self.sets[0].standings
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
