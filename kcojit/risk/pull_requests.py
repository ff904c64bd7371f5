"""Measuring a pull request as one change, and measuring a repository's past ones in the same way."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from kcojit.git.blobs import Files, open_files
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit
from kcojit.git.partial_clone import read_available
from kcojit.git.repository import Repository
from kcojit.history.index import HistoryIndex
from kcojit.history.metrics import Metrics, MetricsCalculator
from kcojit.history.pull_requests import MergedPull, merged_pulls
from kcojit.risk.model import ScoreDistribution
from kcojit.risk.non_product_code import is_sample_or_benchmark
from kcojit.risk.predictor import Predictor, as_columns

MAX_PULLS = 500
MIN_PULLS = 30  # That change source code. With fewer, a pull request is compared with commits.
MAX_SEARCHED_COMMITS = 5_000  # A project with few pull requests among these no longer uses them.


class MeasuredPull(NamedTuple):
    pull: MergedPull
    metrics: Metrics


class PastPulls(NamedTuple):
    scored: list[MeasuredPull]  # Those that change source code, oldest first.
    total: int

    def distribution(self, predictor: Predictor) -> ScoreDistribution:
        columns = as_columns(Metrics._fields, [pull.metrics for pull in self.scored])
        return replace(ScoreDistribution.of(predictor, columns), scored_share=len(self.scored) / self.total)


def scored_changes(changes: Sequence[FileChange], files: Files) -> list[FileChange]:
    """Return the changes that count in a pull request's score."""
    return [change for change in changes if not is_sample_or_benchmark(change.path, files)]


def measure_past_pulls(
    repository: Repository, commits: Sequence[Commit], history_index: HistoryIndex
) -> PastPulls | None:
    """Return the recent pull requests, or None if there are too few. `commits` come parents first."""
    pulls = list(islice(merged_pulls(commits[-MAX_SEARCHED_COMMITS:], history_index.graph), MAX_PULLS))
    if len(pulls) < MIN_PULLS:
        return None
    pulls.reverse()
    pairs = [(pull.squashed.id, pull.squashed.parents[0]) for pull in pulls]
    measured = []
    with open_files(repository) as files:
        calculator = MetricsCalculator(history_index, files)
        for pull, found in zip(pulls, read_available(repository, files, pairs, "lines"), strict=True):
            if found.has_lines:
                metrics = calculator.measure_only(pull.squashed, scored_changes(found.changes, files))
                if metrics.source_nf:
                    measured.append(MeasuredPull(pull, metrics))
    if len(measured) < MIN_PULLS:
        return None
    return PastPulls(measured, len(pulls))
