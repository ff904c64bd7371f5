"""One forward pass over a history, for its metrics and the causes of its fixes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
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
from kcojit.history.walk import SubtreeMove, walk
from kcojit.settings import Settings

# When the bug that a commit closes was reported, if an issue tracker knows of one.
ReportedAt = Callable[[Commit], int | None]

_DEFAULTS = Settings()


class Row(NamedTuple):
    """A commit that is not a merge."""

    id: str
    time: int
    metrics: Metrics
    fixed_at: int | None  # When the first fix that points at it was made.


class Churn(NamedTuple):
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
    tip: str
    rows: list[Row]  # Parents first.
    history_index: HistoryIndex
    revisions: list[Revision]  # Parents first.


class _Step(NamedTuple):
    position: int
    commit: Commit
    changes: list[FileChange]  # From the first parent; without edits for a merge.
    moves: Sequence[SubtreeMove]
    traced: list[FileChange]  # The changes as the search for causes takes them.
    tree_before: Tree


def mine(
    repository: Repository,
    revision: str | None = None,
    settings: Settings = _DEFAULTS,
    *,
    reported_at: ReportedAt | None = None,
) -> History:
    """Measure and label the history of `revision`, or of the default branch, knowing nothing later.

    Of commits before the window only the file names are read, which keeps the metrics right at its edge.
    """
    tip = resolve_commit(repository, revision or default_branch(repository))
    commits = _whole_history(repository, [tip])
    start = max(len(commits) - settings.history_window, 0)
    cosmetic = cosmetic_commits(repository, [tip])
    history_index = HistoryIndex(settings.fix_patterns)
    times = history_index.graph.times
    measured: dict[int, Metrics] = {}
    fixed_at: dict[int, int] = {}
    revisions = []
    with open_files(repository) as files:
        calculator, causes = (
            MetricsCalculator(history_index, files),
            CauseFinder(repository, files, commits, start),
        )
        for step in walk(repository, files, commits[:start], "renames"):
            calculator.index_only(step.commit, step.changes, step.moves)
        steps = _replay(repository, files, commits, start, cosmetic, calculator.kinds)
        for position, commit, changes, moves, traced, tree in steps:
            metrics = calculator.measure(commit, changes, moves)
            if not commit.is_merge:
                measured[position] = metrics
            reported = reported_at(commit) if reported_at else None
            is_fix = (bool(metrics.fix) or reported is not None) and commit.id not in cosmetic
            if metrics.source_nf:
                source = [_churn(change) for change in changes if calculator.kind(change) is FileKind.SOURCE]
                revisions.append(Revision(commit._replace(message=""), is_fix, source))
            if is_fix:
                for cause in causes.of(position, tree, traced, reported_at=reported):
                    fixed_at[cause] = min(fixed_at.get(cause, times[position]), times[position])
    rows = [Row(commits[at].id, times[at], metrics, fixed_at.get(at)) for at, metrics in measured.items()]
    return History(tip, rows, history_index, revisions)


def find_origins(
    repository: Repository,
    fixes: Collection[str],
    *,
    hints: bool,
    window: int = _DEFAULTS.history_window,
    context: Collection[str] = (),
) -> dict[str, list[str]]:
    """The causes of each commit in `fixes`, whatever its message calls it, within `window` commits of it.

    The `context` commits add their lists of cosmetic commits, which are often written long after a fix.
    """
    commits = _whole_history(repository, fixes)
    oldest = next(position for position, commit in enumerate(commits) if commit.id in fixes)
    start = max(oldest + 1 - window, 0)
    cosmetic = cosmetic_commits(repository, [*fixes, *context])
    origins = {}
    with open_files(repository) as files:
        causes = CauseFinder(repository, files, commits, start)
        steps = _replay(repository, files, commits, start, cosmetic, Kinds(files))
        for position, commit, _, _, traced, tree in steps:
            if commit.id in fixes:
                found = causes.of(position, tree, traced, hints=hints)
                origins[commit.id] = [commits[cause].id for cause in found]
    return {fix: origins[fix] for fix in fixes}


def _churn(change: FileChange) -> Churn:
    return Churn(change.old_path, change.path, *change.line_counts())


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
) -> Iterator[_Step]:
    """Each commit from `start` on, with the origins of the source lines as they stood before it."""
    origins = LineOrigins(repository, files, commits[start:], kinds.may_be_source)
    steps = walk(repository, files, commits[start:], "lines", with_merges=True)
    for position, step in enumerate(steps, start):
        commit = step.commit
        traced = [_as_traced(change, kinds) for change in step.changes]
        yield _Step(position, commit, step.changes, step.moves, traced, origins.tree_before(commit))
        origins.advance(commit, position, traced, cosmetic=commit.id in cosmetic)


def _as_traced(change: FileChange, kinds: Kinds) -> FileChange:
    """A version whose content shows that it is not source ends the file's lines, and is no evidence."""
    if kinds.may_be_source(change.path) and kinds.of(change) is not FileKind.SOURCE:
        return FileChange(change.old_path, change.path, change.old_blob, None)
    return change
