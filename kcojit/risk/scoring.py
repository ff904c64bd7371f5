"""Scoring commits, and giving the reasons for a score."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.blobs import open_files
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit, find_frontier, read_commits, read_history
from kcojit.git.partial_clone import add_available_lines
from kcojit.git.repository import DEEPEN, REFETCH, Repository
from kcojit.history.index import HistoryIndex
from kcojit.history.metrics import Metrics, MetricsCalculator
from kcojit.history.paths import FileKind
from kcojit.history.walk import WalkedCommit, walk
from kcojit.risk.model import Level, ScoreDistribution
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import Predictor, as_columns
from kcojit.risk.store import LoadedModel
from kcojit.wording import count, duration

MAX_REASONS = 3
MAX_DIFFED_COMMITS = 5_000  # Enough to tell what is usual. Of older commits, the index needs only file names.
MIN_REASON_LOG_ODDS = 0.1
MIN_REASON_RATIO = 1.5  # Times the usual value. A smaller difference would not convince a reader.
CATCH_UP = "Run 'kcojit train' or, far from the default branch, 'kcojit train HEAD'."

FIXES_REASON = "edits code that needed"  # The start of the reason that counts earlier fixes.

_MERGE = "is a merge; the commits that it brings have their own scores"
_NO_SOURCE = "changes no source code"


def fixes_reason(fixes: float) -> str:
    return f"{FIXES_REASON} {count(fixes, 'fix', 'fixes')} in the year before"


class _Topic(NamedTuple):
    """A group of metrics that can be given as one reason for a score."""

    metrics: tuple[str, ...]  # The metrics whose effects are summed.
    shown: str  # The metric that a reader can check.
    words: Callable[[float], str]
    verb: str = ""  # With a verb, the usual value is given too.


# The author's experience may count in a score, but is never a reason: we judge changes, not people.
_TOPICS = (
    _Topic(("new_code", "la"), "source_la", lambda lines: f"adds {count(lines, 'line')}", "adds"),
    _Topic(("ld",), "ld", lambda lines: f"removes {count(lines, 'line')}", "removes"),
    _Topic(("nf", "entropy"), "nf", lambda files: f"changes {count(files, 'file')}", "changes"),
    _Topic(("nd", "ns"), "nd", lambda folders: f"spans {count(folders, 'folder')}", "spans"),
    _Topic(
        ("fix_density",),
        "recent_fixes",
        fixes_reason,
    ),
    _Topic(("fix",), "fix", lambda _: "reads like a fix, and fixes often need another"),
    _Topic(("lt",), "lt", lambda lines: f"edits long files ({count(lines, 'line')} on average)"),
    _Topic(("age",), "age", lambda days: f"edits files that had not changed for {duration(days)}"),
    _Topic(("nuc", "ndev"), "nuc", lambda commits: f"edits busy files ({count(commits, 'earlier commit')})"),
)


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
            explain(metrics, self.predictor, self.distribution, besides=besides, unit=self.unit),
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
        self._keep_changes_of = keep_changes_of
        self.source_changes: dict[Commit, list[FileChange]] = {}  # Of the scored commits that were asked for.
        self._notes = []
        # The commits of which a partial clone lacks the trees, and those of which it lacks trees or blobs.
        self._without_names: set[str] = set()
        self._without_lines: set[str] = set()
        model = stored.model
        frontier = None
        if model:
            frontier = find_frontier(repository, tips, model.history_index.graph.__contains__, history_limit)
            if frontier is None:
                self._notes.append(f"the model is too far behind, so the built-in model was used. {CATCH_UP}")
                model = None
                stored = LoadedModel(None, "none", stored.problems)
        self._stored = stored
        self.model = model
        self.history_index = model.history_index if model else HistoryIndex(fix_patterns)

        unseen = read_history(repository, tips, excluding=frontier or (), limit=history_limit)
        whole = [commit for commit in unseen if commit.id not in repository.shallow_boundary]
        if len(whole) < len(unseen):
            self._notes.append(f"this clone is shallow, so the metrics lack part of its history. {DEEPEN}")
        self.unseen = whole  # The commits that the model does not know, parents first.
        self._index_only(whole[:-MAX_DIFFED_COMMITS])
        recent = whole[-MAX_DIFFED_COMMITS:]
        # Without a model, all of them are measured, to tell what is usual here.
        self._measured = self._measure(recent, set(tips), measure_all=not model)
        if self._without_names:
            self._notes.append(f"this partial clone lacks old trees, so the metrics lack history. {REFETCH}")
        if model:
            self.scale = Scale(model.predictor, model.distribution)
        else:
            self.scale = Scale(*builtin_scorer(self._complete_metrics()))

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
        seen = read_commits(self._repository, [id for id in whole if id not in self._measured])
        self._measured |= self._measure(seen, set(whole))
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

    def _complete_metrics(self) -> list[Metrics]:
        complete = []
        for id, (_, metrics) in self._measured.items():
            if id not in self._without_lines:
                complete.append(metrics)
        return complete

    def _index_only(self, commits: Sequence[Commit]) -> None:
        if commits:
            with open_files(self._repository) as files:
                calculator = MetricsCalculator(self.history_index, files)
                for step in walk(self._repository, files, commits, "renames", allow_missing=True):
                    self._record_gaps(step)
                    calculator.index_only(step.commit, step.changes, step.moves)

    def _measure(
        self, commits: Sequence[Commit], wanted: Container[str], *, measure_all: bool = False
    ) -> dict[str, tuple[Commit, Metrics]]:
        """Enter `commits` in the index. Measure those `wanted` and, if `measure_all`, all complete ones."""
        if not commits:
            return {}
        measured = {}
        with open_files(self._repository) as files:
            calculator = MetricsCalculator(self.history_index, files)
            for step in walk(self._repository, files, commits, "lines", allow_missing=True):
                self._record_gaps(step)
                commit = step.commit
                if commit.id in wanted or (measure_all and step.has_lines):
                    if not step.has_lines:
                        add_available_lines(step.changes, files)
                    measured[commit.id] = commit, calculator.measure(commit, step.changes, step.moves)
                    if commit.id in self._keep_changes_of and step.has_lines:
                        self.source_changes[commit] = [
                            change for change in step.changes if calculator.kind(change) is FileKind.SOURCE
                        ]
                else:
                    calculator.index_only(commit, step.changes, step.moves)
        return measured

    def _record_gaps(self, step: WalkedCommit) -> None:
        if not step.has_names:
            self._without_names.add(step.commit.id)
        if not step.has_lines:
            self._without_lines.add(step.commit.id)


def explain(
    metrics: Metrics,
    predictor: Predictor,
    distribution: ScoreDistribution,
    *,
    besides: Container[str],
    unit: str = "commit",
) -> list[str]:
    """Return the reasons for a score: the topics whose usual values would lower it most."""
    medians = distribution.medians  # A model has none for a metric that was added after its training.
    topics = [topic for topic in _TOPICS if topic.shown in medians and topic.shown not in besides]
    rows: list[Sequence[float]] = [metrics]
    for topic in topics:
        variant = metrics._asdict()
        for name in topic.metrics:
            variant[name] = medians.get(name, variant[name])
        rows.append(list(variant.values()))
    actual, *lowered = predictor.log_odds(as_columns(Metrics._fields, rows))

    usual_change = f"the usual {unit} here" if distribution.is_local else f"the usual {unit}"
    reasons = []
    for log_odds, topic in sorted(zip(lowered, topics, strict=True), key=lambda pair: pair[0]):
        value = getattr(metrics, topic.shown)
        usual = medians[topic.shown]
        is_unusual = value >= max(MIN_REASON_RATIO * usual, usual + 1)
        if is_unusual and actual - log_odds >= MIN_REASON_LOG_ODDS:
            reason = topic.words(value)
            if topic.verb:
                reason += f"; {usual_change} {topic.verb} {usual:,.0f}"
            reasons.append(reason)
    return reasons[:MAX_REASONS]
