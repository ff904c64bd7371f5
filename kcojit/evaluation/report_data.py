"""The data of the HTML report, which shows how far a repository's scores can be trusted."""

from dataclasses import dataclass
from typing import NamedTuple

from kcojit.arrays import Flags, Floats, Integers
from kcojit.evaluation import ProtocolName
from kcojit.evaluation.evaluate import ModelSpec, SetResult, TooFewCommitsError, evaluate
from kcojit.evaluation.protocols import Dataset
from kcojit.git.repository import Repository
from kcojit.history.mining import History
from kcojit.risk.kco import KCO
from kcojit.risk.samples import can_learn, inputs_of
from kcojit.risk.scoring import Score, score_commits
from kcojit.risk.store import LoadedModel
from kcojit.settings import SamplerName, Settings

MAX_RECENT_COMMITS = 100
MAX_LISTED = 10


class Balancing(NamedTuple):
    """The training commits as KCO sees them."""

    points: Floats  # (n_commits, 2)
    labels: Flags  # (n_commits,)
    clusters: Integers  # (n_commits,)
    parents: Integers  # Indices of the commits that the synthetic rows come from.
    synthetic: Floats  # (n_synthetic, 2)


@dataclass(frozen=True)
class ReportData:
    name: str
    stored: LoadedModel
    replay: SetResult | None  # None if the history has too few known defects to test on.
    balancing: Balancing | None  # None if it is too short to learn from, or KCO is switched off.
    recent: int  # The number of commits that the riskiest are from.
    riskiest: list[Score]
    fault_prone: list[tuple[str, float]]


def collect_report_data(
    name: str, repository: Repository, history: History, stored: LoadedModel, settings: Settings
) -> ReportData:
    dataset = Dataset.of_history(name, history)
    spec = ModelSpec(settings.learner, settings.sampler)
    try:
        (replay,) = evaluate([dataset], [spec], ProtocolName.REPLAY).sets
    except TooFewCommitsError:
        replay = None
    recent = [row.id for row in history.rows if row.metrics.source_nf][-MAX_RECENT_COMMITS:]
    scores = score_commits(repository, recent, stored).commits
    priors = stored.model.file_priors if stored.model else {}
    balancing = None
    if settings.sampler == SamplerName.KCO and can_learn(dataset.samples):
        balancing = _balancing(dataset)
    return ReportData(
        name,
        stored,
        replay,
        balancing,
        recent=len(recent),
        riskiest=sorted(scores, key=lambda score: -score.probability)[:MAX_LISTED],
        fault_prone=sorted(priors.items(), key=lambda entry: -entry[1])[:MAX_LISTED],
    )


def _balancing(dataset: Dataset) -> Balancing:
    labels = dataset.samples.labels
    sampler = KCO()
    resampled, _ = sampler.fit_resample(inputs_of(dataset.samples, dataset.features), labels)
    synthetic = sampler.project(resampled[len(labels) :])
    return Balancing(sampler.projection_, labels, sampler.clusters_, sampler.parents_, synthetic)
