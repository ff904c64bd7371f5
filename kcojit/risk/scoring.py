"""Scoring commits with a model, after adding to its index the history that it lacks."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.blobs import Files, open_files
from kcojit.git.changes import Detail, FileChange
from kcojit.git.commits import Commit, find_frontier, read_commits, read_history, read_newest
from kcojit.git.partial_clone import add_available_lines
from kcojit.git.repository import DEEPEN, REFETCH, Repository
from kcojit.history.index import HistoryIndex
from kcojit.history.metrics import Metrics, MetricsCalculator
from kcojit.history.walk import WalkedCommit, walk
from kcojit.risk.model import Level, ScoreDistribution
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import Predictor, as_columns
from kcojit.risk.reasons import find_reasons
from kcojit.risk.store import LoadedModel

MAX_DIFFED_COMMITS = 5_000  # Enough to tell what is usual. Of older commits, the index needs only file names.
SAMPLED_COMMITS = 70  # They tell what is usual when there is no model and little time.
CATCH_UP = "Run 'kcojit train' or, far from the default branch, 'kcojit train HEAD'."

_MERGE = "is a merge; the commits that it brings have their own scores"
_NO_SOURCE = "changes no source code"


@dataclass(frozen=True)
class Score:
    id: str
    subject: str
    probability: float
    percentile: float
    level: Level
    reasons: list[str]
    metrics: Metrics


@dataclass(frozen=True)
class Scores:
    stored: LoadedModel  # The model that gave the scores.
    commits: list[Score]
    notes: list[str]  # Whatever makes the scores less exact, each with a hint.

    @property
    def warnings(self) -> list[str]:
        """The problems with stored models, then the notes."""
        return [*self.stored.problems, *self.notes]


class Scale(NamedTuple):
    """A predictor, and the past changes of one kind with which it compares a change."""

    predictor: Predictor
    distribution: ScoreDistribution
    unit: str = "commit"

    def score(self, commit: Commit, metrics: Metrics, *, besides: Container[str] = ()) -> Score:
        """Score a measured commit. `besides` names the metrics that must not be given as reasons."""
        if not metrics.source_nf:
            # No fix can point at such a commit, so the model has never seen one.
            reason = _MERGE if commit.is_merge else _NO_SOURCE
            return Score(commit.id, commit.subject, 0.0, 0.0, "low", [reason], metrics)
        probability = float(self.predictor.probabilities(as_columns(Metrics._fields, [metrics]))[0])
        return Score(
            commit.id,
            commit.subject,
            probability,
            self.distribution.percentile(probability),
            self.distribution.level(probability),
            find_reasons(metrics, self.predictor, self.distribution, besides=besides, unit=self.unit),
            metrics,
        )


def score_commits(
    repository: Repository, ids: Sequence[str], stored: LoadedModel, *, history_limit: int | None = None
) -> Scores:
    """Score `ids`, in their order, reading at most `history_limit` commits that the model has not seen."""
    return Scorer(repository, stored, ids, history_limit).score(ids)


class Scorer:
    """A model whose history index is extended to `tips`, so that it can score them and their children."""

    def __init__(
        self,
        repository: Repository,
        stored: LoadedModel,
        tips: Sequence[str],
        history_limit: int | None = None,
        *,
        fix_patterns: Sequence[str] = (),
        keep_changes_of: Container[str] = (),
    ) -> None:
        self._repository = repository
        self._stored = stored
        self._keep_changes_of = keep_changes_of
        self.source_changes: dict[Commit, list[FileChange]] = {}  # Of the scored commits that were asked for.
        self._measured: dict[str, tuple[Commit, Metrics]] = {}
        self._notes: list[str] = []
        # The commits of which a partial clone lacks the trees, and those of which it lacks trees or blobs.
        self._without_names: set[str] = set()
        self._without_lines: set[str] = set()

        self.unseen = self._read_unseen(tips, history_limit)  # Those that the model lacks, parents first.
        self.model = self._stored.model
        if self.model:
            self.history_index = self.model.history_index
            self._read_all(tips)
            self.scale = Scale(self.model.predictor, self.model.distribution)
        else:
            self.history_index = HistoryIndex(fix_patterns)
            if history_limit is None:
                self._read_all(tips)
            else:
                self._read_sample(tips)
            self.scale = Scale(*builtin_scorer(self._complete_metrics()))
        if self._without_names:
            self._notes.append(f"this partial clone lacks old trees, so the metrics lack history. {REFETCH}")

    def score(self, ids: Sequence[str]) -> Scores:
        """Score the commits in their order, except those that a shallow or partial clone cannot read."""
        notes = self._notes
        boundary = self._repository.shallow_boundary
        whole = [id for id in ids if id not in boundary]
        if len(whole) < len(ids):
            first = min(boundary.intersection(ids))[:7]
            notes = [f"this shallow clone lacks the parent of {first}, so it cannot be scored. {DEEPEN}"]
            if not whole:
                raise KcojitError(notes[0])

        unmeasured = [id for id in whole if id not in self._measured]
        self._measure(read_commits(self._repository, unmeasured), set(whole))
        readable = [id for id in whole if id not in self._without_names]
        if len(readable) < len(whole):
            first = min(self._without_names.intersection(whole))[:7]
            notes = [f"this partial clone lacks the trees of {first}, so it cannot be scored. {REFETCH}"]
            if not readable:
                raise KcojitError(notes[0])
        elif self._without_lines.intersection(whole):
            first = min(self._without_lines.intersection(whole))[:7]
            problem = f"this partial clone lacks files that {first} changes"
            notes = [f"{problem}, so its score leaves out their lines and may be too low. {REFETCH}", *notes]
        scores = [self.scale.score(*self._measured[id]) for id in readable]
        return Scores(self._stored, scores, notes)

    def _read_unseen(self, tips: Sequence[str], limit: int | None) -> list[Commit]:
        """Return the commits that the model lacks. If there are more than `limit`, give up the model."""
        repository = self._repository
        frontier = None
        if self._stored.model:
            is_known = self._stored.model.history_index.graph.__contains__
            frontier = find_frontier(repository, tips, is_known, limit)
            if frontier is None:
                self._notes.append(f"the model is too far behind, so the built-in model was used. {CATCH_UP}")
                self._stored = LoadedModel(None, "none", self._stored.problems)

        if frontier is None and limit is not None:
            unseen = read_newest(repository, tips, limit)
        else:
            unseen = read_history(repository, tips, excluding=frontier or ())
        whole = [commit for commit in unseen if commit.id not in repository.shallow_boundary]
        if len(whole) < len(unseen):
            self._notes.append(f"this clone is shallow, so the metrics lack part of its history. {DEEPEN}")
        return whole

    def _read_all(self, tips: Sequence[str]) -> None:
        """Add the unseen commits to the index, so that every metric of the `tips` is exact."""
        older = self.unseen[:-MAX_DIFFED_COMMITS]
        recent = self.unseen[-MAX_DIFFED_COMMITS:]
        with open_files(self._repository) as files:
            calculator = MetricsCalculator(self.history_index, files)
            for step in self._walk(files, older, "renames"):
                calculator.index_only(step.commit, step.changes, step.moves)
        # Without a model, all of them are measured, to tell what is usual here.
        self._measure(recent, set(tips), measure_all=not self.model)

    def _read_sample(self, tips: Sequence[str]) -> None:
        """Measure the newest unseen commits. Of the others, keep only which files the fixes changed.

        The built-in model uses no other history, so the metrics that count other commits may be too low.
        """
        start = _start_of_newest(self.unseen, len(tips) + SAMPLED_COMMITS)
        older = self.unseen[:start]
        with open_files(self._repository) as files:
            calculator = MetricsCalculator(self.history_index, files)
            fixes = list(filter(calculator.is_fix, older))
            changes = {step.commit.id: step.changes for step in self._walk(files, fixes, "renames")}
            calculator.index_fixes_only(older, changes)
        self._measure(self.unseen[start:], set(tips), measure_all=True)

    def _measure(
        self, commits: Sequence[Commit], wanted: Container[str], *, measure_all: bool = False
    ) -> None:
        """Add `commits` to the index. Measure those `wanted` and, if `measure_all`, all complete ones."""
        with open_files(self._repository) as files:
            calculator = MetricsCalculator(self.history_index, files)
            for step in self._walk(files, commits, "lines"):
                commit = step.commit
                if commit.id not in wanted and not (measure_all and step.has_lines):
                    calculator.index_only(commit, step.changes, step.moves)
                    continue
                if not step.has_lines:
                    add_available_lines(step.changes, files)
                self._measured[commit.id] = commit, calculator.measure(commit, step.changes, step.moves)
                if commit.id in self._keep_changes_of and step.has_lines:
                    self.source_changes[commit] = calculator.source_changes(step.changes)

    def _walk(self, files: Files, commits: Sequence[Commit], detail: Detail) -> Iterator[WalkedCommit]:
        """Yield each commit with its changes, and record what a partial clone lacks."""
        for step in walk(self._repository, files, commits, detail, allow_missing=True):
            if not step.has_names:
                self._without_names.add(step.commit.id)
            if not step.has_lines:
                self._without_lines.add(step.commit.id)
            yield step

    def _complete_metrics(self) -> list[Metrics]:
        complete = []
        for id, (_, metrics) in self._measured.items():
            if id not in self._without_lines:
                complete.append(metrics)
        return complete


def _start_of_newest(commits: Sequence[Commit], count: int) -> int:
    """Return the position from which `commits` hold `count` commits that are not merges, or else 0."""
    positions = [position for position, commit in enumerate(commits) if not commit.is_merge]
    if len(positions) <= count:
        return 0
    return positions[-count]
