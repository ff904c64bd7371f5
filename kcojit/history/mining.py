"""Mining a history: one forward pass that measures each commit and finds the cause of each fix."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.blobs import Files, open_files
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit, default_branch, read_history, resolve_commit
from kcojit.git.repository import DEEPEN, Repository
from kcojit.history.file_kinds import Kinds
from kcojit.history.index import HistoryIndex
from kcojit.history.line_origins import LineOrigins, Tree
from kcojit.history.metrics import Metrics, MetricsCalculator
from kcojit.history.paths import FileKind
from kcojit.history.szz import CauseFinder, cosmetic_commits
from kcojit.history.walk import WalkedCommit, walk
from kcojit.settings import Settings

# Returns when the bug that a commit closes was reported, or None if the issue tracker knows of none.
ReportedAt = Callable[[Commit], int | None]

_DEFAULTS = Settings()


class Row(NamedTuple):
    """The metrics and label of a commit that is not a merge."""

    id: str
    time: int
    metrics: Metrics
    fixed_at: int | None  # The time of the first fix of a defect that it caused.


class Churn(NamedTuple):
    """How many lines a commit added to and removed from one file."""

    old_path: str
    path: str
    added: int
    removed: int


class Revision(NamedTuple):
    """A commit that changes source files, and by how much."""

    commit: Commit
    is_fix: bool
    files: list[Churn]


@dataclass(frozen=True)
class History:
    """The result of mining the history of `tip`."""

    tip: str
    rows: list[Row]  # Parents first.
    history_index: HistoryIndex
    revisions: list[Revision]  # Parents first.
    commits: Sequence[Commit] = ()  # Parents first, with the merges.
    fixes_by_cause: Mapping[str, Sequence[str]] = field(default_factory=dict)


class _ReplayedCommit(NamedTuple):
    position: int
    step: WalkedCommit
    source_changes: list[FileChange]  # The changes as SZZ sees them. See `_as_source_change`.
    tree_before: Tree


def mine(
    repository: Repository,
    revision: str | None = None,
    settings: Settings = _DEFAULTS,
    *,
    reported_at: ReportedAt | None = None,
    classic_only: bool = False,
) -> History:
    """Measure and label the history of `revision`, or of the default branch. Later commits are not used.

    Of the commits before the history window, only file names are read. That keeps the later metrics exact.
    `classic_only` is faster, but gives only the classic metrics and the labels: too little for training.
    """
    tip = resolve_commit(repository, revision or default_branch(repository))
    commits = _whole_history(repository, [tip])
    start = max(len(commits) - settings.history_window, 0)
    cosmetic = cosmetic_commits(repository, [tip])
    history_index = HistoryIndex(settings.fix_patterns)
    times = history_index.graph.times
    measured: dict[int, Metrics] = {}
    fixed_at: dict[int, int] = {}
    fixes_by_cause: dict[str, list[str]] = {}
    revisions = []
    with open_files(repository) as files:
        calculator = MetricsCalculator(history_index, files, classic_only=classic_only)
        finder = CauseFinder(repository, files, commits, start)
        for step in walk(repository, files, commits[:start], "renames"):
            calculator.index_only(step.commit, step.changes, step.moves)

        replayed = _replay(repository, files, commits, start, cosmetic, calculator.kinds)
        for position, step, source_changes, tree in replayed:
            commit = step.commit
            metrics = calculator.measure(commit, step.changes, step.moves)
            if not commit.is_merge:
                measured[position] = metrics
            reported = reported_at(commit) if reported_at else None
            claims_fix = bool(metrics.fix) or reported is not None
            is_fix = claims_fix and commit.id not in cosmetic
            if metrics.source_nf:
                churn = _source_churn(step.changes, calculator)
                revisions.append(Revision(commit._replace(message=""), is_fix, churn))
            if is_fix:
                for cause in finder.causes(position, tree, source_changes, reported_at=reported):
                    fixes_by_cause.setdefault(commits[cause].id, []).append(commit.id)
                    if cause not in fixed_at or times[position] < fixed_at[cause]:
                        fixed_at[cause] = times[position]

    rows = []
    for position, metrics in measured.items():
        rows.append(Row(commits[position].id, times[position], metrics, fixed_at.get(position)))
    return History(tip, rows, history_index, revisions, commits[start:], fixes_by_cause)


def find_origins(
    repository: Repository,
    fixes: Collection[str],
    *,
    hints: bool,
    window: int = _DEFAULTS.history_window,
    context: Collection[str] = (),
) -> dict[str, list[str]]:
    """Return the causes of each of the `fixes`, whatever its message says, at most `window` commits back.

    The `context` commits add their lists of cosmetic commits, which are often written long after a fix.
    """
    commits = _whole_history(repository, fixes)
    oldest = next(position for position, commit in enumerate(commits) if commit.id in fixes)
    start = max(oldest + 1 - window, 0)
    cosmetic = cosmetic_commits(repository, [*fixes, *context])
    origins = {}
    with open_files(repository) as files:
        finder = CauseFinder(repository, files, commits, start)
        replayed = _replay(repository, files, commits, start, cosmetic, Kinds(files))
        for position, step, source_changes, tree in replayed:
            if step.commit.id in fixes:
                causes = finder.causes(position, tree, source_changes, hints=hints)
                origins[step.commit.id] = [commits[cause].id for cause in causes]
    return {fix: origins[fix] for fix in fixes}


def _source_churn(changes: Sequence[FileChange], calculator: MetricsCalculator) -> list[Churn]:
    churn = []
    for change in calculator.source_changes(changes):
        churn.append(Churn(change.old_path, change.path, *change.line_counts()))
    return churn


def _whole_history(repository: Repository, tips: Collection[str]) -> list[Commit]:
    commits = read_history(repository, tips)
    if any(commit.id in repository.shallow_boundary for commit in commits):
        raise KcojitError(f"this clone is shallow, so its history would give wrong answers. {DEEPEN}")
    return commits


def _replay(
    repository: Repository,
    files: Files,
    commits: Sequence[Commit],
    start: int,
    cosmetic: Collection[str],
    kinds: Kinds,
) -> Iterator[_ReplayedCommit]:
    """Yield each commit from `start` on, with the origins that the source lines had before it."""
    origins = LineOrigins(repository, files, commits[start:], kinds.may_be_source)
    steps = walk(repository, files, commits[start:], "lines", with_merges=True)
    for position, step in enumerate(steps, start):
        commit = step.commit
        source_changes = [_as_source_change(change, kinds) for change in step.changes]
        yield _ReplayedCommit(position, step, source_changes, origins.tree_before(commit))
        origins.advance(commit, position, source_changes, cosmetic=commit.id in cosmetic)


def _as_source_change(change: FileChange, kinds: Kinds) -> FileChange:
    """Return the change as a deletion if the new content shows that the file is not source."""
    if kinds.may_be_source(change.path) and kinds.of(change) is not FileKind.SOURCE:
        return FileChange(change.old_path, change.path, change.old_blob, None)
    return change
