"""Scoring commits, and giving the reasons for a score."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.blobs import open_files
from kcojit.git.commits import Commit, find_frontier, read_commits, read_history
from kcojit.git.partial_clone import add_available_lines
from kcojit.git.repository import DEEPEN, REFETCH, Repository
from kcojit.history.index import HistoryIndex
from kcojit.history.metrics import Metrics, MetricsCalculator
from kcojit.history.walk import Step, walk
from kcojit.risk.model import Level, ScoreDistribution
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import Predictor, as_columns
from kcojit.risk.store import LoadedModel
from kcojit.wording import count, duration

MAX_REASONS = 3
_MIN_LIFT = 0.1  # In log-odds.
_NOTABLE = 1.5  # Times the usual value; a smaller difference would not convince a reader.


class _Topic(NamedTuple):
    metrics: tuple[str, ...]  # Those whose contributions it sums.
    shown: str  # The one that a reader can check.
    words: Callable[[float], str]
    verb: str = ""  # With one, the usual value is given too.


# The author's experience may count in a score, but is never a reason: we judge changes, not people.
_TOPICS = (
    _Topic(("new_code", "la"), "source_la", lambda lines: f"adds {count(lines, 'line')}", "adds"),
    _Topic(("ld",), "ld", lambda lines: f"removes {count(lines, 'line')}", "removes"),
    _Topic(("nf", "entropy"), "nf", lambda files: f"changes {count(files, 'file')}", "changes"),
    _Topic(("nd", "ns"), "nd", lambda folders: f"spans {count(folders, 'folder')}", "spans"),
    _Topic(
        ("fix_density",),
        "recent_fixes",
        lambda fixes: f"edits code that needed {count(fixes, 'fix', 'fixes')} in the year before",
    ),
    _Topic(("fix",), "fix", lambda _: "reads like a fix, and fixes often need another"),
    _Topic(("lt",), "lt", lambda lines: f"edits long files ({count(lines, 'line')} on average)"),
    _Topic(("age",), "age", lambda days: f"edits files that had not changed for {duration(days)}"),
    _Topic(("nuc", "ndev"), "nuc", lambda commits: f"edits busy files ({count(commits, 'earlier commit')})"),
)


def explain(
    metrics: Metrics, predictor: Predictor, distribution: ScoreDistribution, *, besides: Container[str]
) -> list[str]:
    """The topics that raise the score most: it would fall furthest if they were as in the usual commit.

    `besides` names the metrics that the reader sees already.
    """
    topics = [topic for topic in _TOPICS if topic.shown not in besides]
    variants = [
        metrics._asdict() | {name: distribution.medians[name] for name in topic.metrics} for topic in topics
    ]
    rows = [metrics, *(list(variant.values()) for variant in variants)]
    actual, *without = predictor.log_odds(as_columns(Metrics._fields, rows))

    reasons = []
    for lowered, topic in sorted(zip(without, topics, strict=True), key=lambda pair: pair[0]):
        value, usual = getattr(metrics, topic.shown), distribution.medians[topic.shown]
        if actual - lowered >= _MIN_LIFT and value >= max(_NOTABLE * usual, usual + 1):
            usual_commit = "the usual commit here" if distribution.is_local else "the usual commit"
            reasons.append(
                topic.words(value) + (topic.verb and f"; {usual_commit} {topic.verb} {usual:,.0f}")
            )
    return reasons[:MAX_REASONS]


DIFFED_COMMITS = 5_000  # Enough to tell what is usual. Of older ones, the ledger needs only the file names.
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
    stored: LoadedModel  # The model that gave them.
    commits: list[Score]
    notes: list[str]  # Whatever makes them less exact, each with its cure.


def score_commits(
    repository: Repository, ids: Sequence[str], stored: LoadedModel, *, history_limit: int | None = None
) -> Scores:
    """Score `ids`, in their order, reading at most `history_limit` commits that the model has not seen."""
    return Scorer(repository, stored, ids, history_limit).score(ids)


class Scorer:
    """A model whose ledger is brought up to `tips`, so that it can score them and what builds on them."""

    def __init__(
        self,
        repository: Repository,
        stored: LoadedModel,
        tips: Sequence[str],
        history_limit: int | None = None,
    ) -> None:
        self._repository = repository
        self._notes = []
        # The commits of which a partial clone lacks the trees, and those of which it lacks trees or blobs.
        self._without_names: set[str] = set()
        self._without_lines: set[str] = set()
        model, frontier = stored.model, None
        if model:
            frontier = find_frontier(repository, tips, model.history_index.graph.__contains__, history_limit)
            if frontier is None:
                self._notes.append(f"the model is too far behind, so the built-in one served. {CATCH_UP}")
                model, stored = None, LoadedModel(None, "none", stored.problems)
        self._stored = stored
        self.history_index = model.history_index if model else HistoryIndex()

        unseen = read_history(repository, tips, excluding=frontier or (), limit=history_limit)
        whole = [commit for commit in unseen if commit.id not in repository.shallow_boundary]
        if len(whole) < len(unseen):
            self._notes.append(f"this clone is shallow, so the metrics lack part of its history. {DEEPEN}")
        self._recall(whole[:-DIFFED_COMMITS])
        recent = whole[-DIFFED_COMMITS:]
        # Without a model, all of them are measured, to tell what is usual here.
        self._measured = self._measure(recent, set(tips), measure_all=not model)
        if self._without_names:
            self._notes.append(f"this partial clone lacks old trees, so the metrics lack history. {REFETCH}")
        usual = [metrics for id, (_, metrics) in self._measured.items() if id not in self._without_lines]
        self._predictor, self._distribution = (
            (model.predictor, model.distribution) if model else builtin_scorer(usual)
        )

    def score(self, ids: Sequence[str]) -> Scores:
        notes, boundary = self._notes, self._repository.shallow_boundary
        whole = [id for id in ids if id not in boundary]
        if len(whole) < len(ids):
            orphan = min(boundary.intersection(ids))[:7]
            notes = [f"this shallow clone lacks the parent of {orphan}, so it cannot be scored. {DEEPEN}"]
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
        elif incomplete := self._without_lines.intersection(whole):
            problem = f"this partial clone lacks files that {min(incomplete)[:7]} changes"
            notes = [f"{problem}, so its score leaves out their lines and may be too low. {REFETCH}", *notes]
        return Scores(self._stored, [self.judge(*self._measured[id]) for id in readable], notes)

    def judge(self, commit: Commit, metrics: Metrics, *, besides: Container[str] = ()) -> Score:
        if not metrics.source_nf:
            # No fix can point at such a commit, so the model has never seen one.
            reason = _MERGE if commit.is_merge else _NO_SOURCE
            return Score(commit.id, commit.subject, 0.0, 0.0, "low", [reason], metrics)
        distribution = self._distribution
        probability = float(self._predictor.probabilities(as_columns(Metrics._fields, [metrics]))[0])
        return Score(
            commit.id,
            commit.subject,
            probability,
            distribution.percentile(probability),
            distribution.level(probability),
            explain(metrics, self._predictor, distribution, besides=besides),
            metrics,
        )

    def _recall(self, commits: Sequence[Commit]) -> None:
        if commits:
            with open_files(self._repository) as files:
                calculator = MetricsCalculator(self.history_index, files)
                for step in walk(self._repository, files, commits, "renames", allow_missing=True):
                    self._record_gaps(step)
                    calculator.index_only(step.commit, step.changes, step.moves)

    def _measure(
        self, commits: Sequence[Commit], wanted: Container[str], *, measure_all: bool = False
    ) -> dict[str, tuple[Commit, Metrics]]:
        """Enter `commits` in the ledger. Measure those `wanted` and, if `measure_all`, all complete ones."""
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
                else:
                    calculator.index_only(commit, step.changes, step.moves)
        return measured

    def _record_gaps(self, step: Step) -> None:
        if not step.has_names:
            self._without_names.add(step.commit.id)
        if not step.has_lines:
            self._without_lines.add(step.commit.id)
