"""Scoring a branch as the one change that a squash merge would land."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from kcojit.errors import KcojitError
from kcojit.git.blobs import Files, open_files
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit, read_commits, read_history
from kcojit.git.partial_clone import add_available_lines, read_available
from kcojit.git.repository import DEEPEN, Repository
from kcojit.history.index import HistoryIndex
from kcojit.history.metrics import MetricsCalculator
from kcojit.history.pull_requests import as_squashed
from kcojit.risk.model import Count, Probability
from kcojit.risk.non_product_code import is_tool
from kcojit.risk.pull_requests import measure_past_pulls, scored_changes
from kcojit.risk.reasons import fixes_reason
from kcojit.risk.scoring import Scale, Score, Scorer, Scores
from kcojit.risk.store import LoadedModel
from kcojit.wording import YEAR

MAX_LINKED_FIXES = 3
MIN_SHOWN_FIXES = 2

# The limits are checked when a fork's risk result is read.
MAX_PATH_LENGTH = 4096
MAX_SENTENCE_LENGTH = 300
Sentence = Annotated[str, Meta(max_length=MAX_SENTENCE_LENGTH)]
RepositoryPath = Annotated[str, Meta(max_length=MAX_PATH_LENGTH)]
CommitId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
ComparedWith = Literal["pull requests", "commits", "other projects' commits"]
LinkedFixes = Annotated[tuple[CommitId, ...], Meta(max_length=MAX_LINKED_FIXES)]


@dataclass(frozen=True)
class FileRisk:
    path: RepositoryPath
    added: Count
    removed: Count
    probability: Probability  # Of a change to this file alone.
    why: Sentence  # Its recent fixes, or else the strongest reason besides the line counts; may be empty.
    fixes: LinkedFixes = ()  # The latest fixes of this file in the year before.


@dataclass(frozen=True)
class Branch:
    """What a branch adds to its base."""

    squashed: Commit  # It has the head's id, and the fork point as its parent.
    commits: list[Commit]  # Parents first.
    changes: list[FileChange]
    source_changes: list[FileChange]  # Those that the score counts as source code.
    missing_blobs: list[str]  # In a partial clone.


@dataclass(frozen=True)
class BranchScore:
    branch: Branch
    score: Score
    files: list[FileRisk]  # Source files, in the order in which to review them.
    commits: Scores  # Newest first.
    fixes: tuple[str, ...]  # The latest fixes of the source files in the year before.
    compared_with: ComparedWith
    history_index: HistoryIndex


def score_branch(
    repository: Repository,
    base: str,
    head: str,
    title: str,
    stored: LoadedModel,
    fix_patterns: Sequence[str] = (),
) -> BranchScore:
    """Score what `head` adds to `base`, both full ids, as a whole and commit by commit.

    `fix_patterns` count only without a model, since a model has those that it was trained with.
    """
    fork = repository.try_run("merge-base", base, head)
    if fork is None:
        raise KcojitError(f"{head[:7]} shares no history with {base[:7]} in this clone. {DEEPEN}")
    commits = read_history(repository, [head], excluding=[base])
    (tip,) = read_commits(repository, [head])
    squashed = as_squashed(tip, commits, fork, title)
    ids = [commit.id for commit in reversed(commits)]
    scorer = Scorer(repository, stored, [head, *ids], fix_patterns=fix_patterns)
    index = scorer.history_index
    scale = _scale_for_pulls(repository, scorer, set(ids))

    with open_files(repository) as files:
        changes = _read_changes(repository, files, squashed)
        calculator = MetricsCalculator(index, files)
        counted = scored_changes(changes, files)
        whole = scale.score(squashed, calculator.measure_only(squashed, counted))
        source = calculator.source_changes(counted)
        ranked = _rank_files(calculator, scale, index, squashed, source)
        missing = _missing_blobs(changes, files)
    return BranchScore(
        branch=Branch(squashed, commits, changes, source, missing),
        score=whole,
        files=ranked,
        commits=scorer.score(ids),
        fixes=_latest_fixes(index, squashed, source),
        compared_with=_compared_with(scale),
        history_index=index,
    )


def _rank_files(
    calculator: MetricsCalculator,
    scale: Scale,
    index: HistoryIndex,
    squashed: Commit,
    source_changes: Sequence[FileChange],
) -> list[FileRisk]:
    """Score each file as if it were the only change, and return them in the order in which to review them."""
    risks = []
    for change in source_changes:
        metrics = calculator.measure_only(squashed, [change])
        if not metrics.source_nf:
            continue
        score = scale.score(squashed, metrics, besides=("source_la", "ld", "fix"))
        why = ""
        if metrics.recent_fixes >= MIN_SHOWN_FIXES:
            why = fixes_reason(metrics.recent_fixes)
        elif score.reasons:
            why = score.reasons[0]
        fixes = _latest_fixes(index, squashed, [change])
        risks.append(FileRisk(change.path, metrics.la, metrics.ld, score.probability, why, fixes))
    return sorted(risks, key=lambda file: (is_tool(file.path), -file.probability, -file.added, file.path))


def _missing_blobs(changes: Sequence[FileChange], files: Files) -> list[str]:
    missing = []
    for change in changes:
        missing += [blob for blob in change.blobs if not files.has(blob)]
    return missing


def _read_changes(repository: Repository, files: Files, squashed: Commit) -> list[FileChange]:
    (found,) = read_available(repository, files, [(squashed.id, squashed.parents[0])], "lines")
    if not found.has_names:
        raise repository.missing_objects(f"git cannot read commit {squashed.id[:12]}")
    if not found.has_lines:
        add_available_lines(found.changes, files)
    return found.changes


def _scale_for_pulls(repository: Repository, scorer: Scorer, own_ids: set[str]) -> Scale:
    """Return the scale of past pull requests or, where there are too few, that of commits."""
    predictor = scorer.scale.predictor
    if scorer.model:
        norms = scorer.model.pull_norms
        if norms is None:
            return scorer.scale
        return Scale(norms.calibrated(predictor), norms.distribution, "pull request")

    past = [commit for commit in scorer.unseen if commit.id not in own_ids]
    pulls = measure_past_pulls(repository, past, scorer.history_index)
    if not pulls:
        return scorer.scale
    return Scale(predictor, pulls.distribution(predictor), "pull request")


def _compared_with(scale: Scale) -> ComparedWith:
    if scale.unit == "pull request":
        return "pull requests"
    if scale.distribution.is_local:
        return "commits"
    return "other projects' commits"


def _latest_fixes(index: HistoryIndex, squashed: Commit, changes: Sequence[FileChange]) -> tuple[str, ...]:
    times = index.graph.times
    recent: set[int] = set()
    for positions in index.fixes_before(squashed, changes):
        recent.update(position for position in positions if squashed.time - times[position] < YEAR)
    latest = sorted(recent, key=lambda position: (times[position], position), reverse=True)
    return tuple(filter(None, map(index.fixes.id_of, latest[:MAX_LINKED_FIXES])))
