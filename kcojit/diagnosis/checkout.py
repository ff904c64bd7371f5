"""What a local checkout adds to a trace: the diff and the commits of the source that was tested."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from kcojit.diagnosis.authorship import MAX_COMMITS, CommitChanges, Edits, attribute
from kcojit.diagnosis.diagnose import Diff
from kcojit.errors import KcojitError
from kcojit.git.blobs import open_files
from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import default_base, find_commit, read_history, resolve_commit
from kcojit.git.diffs import Changes, changed_lines
from kcojit.git.repository import GitError, Repository
from kcojit.history.file_kinds import override_of
from kcojit.history.paths import FileKind
from kcojit.recorder.source import checksum
from kcojit.risk.scoring import score_commits
from kcojit.risk.store import LoadedModel
from kcojit.traces.trace import Trace

_HISTORY_LIMIT = 500  # Commits that the model has not seen. A diagnosis should not wait for more.


def contributions(repository: Repository, fork: str, tip: str, stored: LoadedModel) -> list[CommitChanges]:
    """Oldest first, and numbered as at `tip`. Too long a branch, or one cut short by the clone, has none."""
    history = read_history(repository, [tip], excluding=[fork], limit=MAX_COMMITS + 1)
    if len(history) > MAX_COMMITS or any(commit.id in repository.shallow_boundary for commit in history):
        return []
    commits = [commit for commit in history if not commit.is_merge]
    ids = [commit.id for commit in commits]
    # In two runs of git, which would go on taking `fork` for the parent of `tip`.
    (whole,) = map(_edits, read_changes(repository, [(tip, fork)]))
    parts = [*map(_edits, read_changes(repository, [(id, None) for id in ids]))]
    risks = _risks(repository, ids, stored)
    return [
        CommitChanges(commit.id, commit.subject, changes, risks.get(commit.id))
        for commit, changes in zip(commits, attribute(whole, parts), strict=True)
    ]


def _edits(changes: Sequence[FileChange]) -> Edits:
    return {change.path: change.edits for change in changes}


def _risks(repository: Repository, ids: Sequence[str], stored: LoadedModel) -> dict[str, float]:
    """Risks only tell commits apart, so a lone commit needs none."""
    if len(ids) < 2:
        return {}
    try:
        scores = score_commits(repository, ids, stored, history_limit=_HISTORY_LIMIT)
    except KcojitError:
        return {}  # A partial clone may lack the history. The tests still speak.
    return {score.id: score.probability for score in scores.commits}


_PATCH = ("--patch", "--unified=0", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules")


def edited_since(trace: Trace, root: Path) -> list[str]:
    """The traced files whose text here is not what was tested."""
    return [
        path
        for path, tested in trace.files.items()
        if tested is not None and (source := _read(root, path)) is not None and checksum(source) != tested
    ]


def kind_overrides(repository: Repository, trace: Trace) -> dict[str, bool]:
    """Whether each traced file is a test, where .gitattributes says so."""
    overrides = {}
    with open_files(repository) as files:
        for path in filter(_is_inside, trace.files):
            kind = override_of(path, files)
            if kind in (FileKind.SOURCE, FileKind.TEST):
                overrides[path] = kind is FileKind.TEST
    return overrides


def _is_inside(path: str) -> bool:
    """A trace may name any path, and git refuses those outside the repository."""
    return "\0" not in path and {"", ".."}.isdisjoint(path.split("/"))


def diff_since(repository: Repository, trace: Trace, revision: str, stored: LoadedModel) -> Diff:
    """What the tested source changed since it forked from `revision`, as a pull request would show it.

    The `stored` model scores the commits.
    """
    base = resolve_commit(repository, revision)
    edited = edited_since(trace, repository.root)
    commit = _tested_commit(repository, trace, edited)
    fork = repository.try_run("merge-base", base, commit or "HEAD") or base
    if commit:
        changes = _changes(repository, "diff-tree", "-r", *_PATCH, fork, commit)
    else:
        changes = _changes(repository, "diff-index", *_PATCH, fork, "--") | _new_files(repository, trace)
        # Their line numbers have moved, and a wrong prior is worse than none.
        changes = {path: lines for path, lines in changes.items() if path not in edited}
    is_uncommitted = not commit and fork == find_commit(repository, "HEAD")
    if is_uncommitted:
        return Diff(changes, "the uncommitted changes")
    commits = contributions(repository, fork, commit or resolve_commit(repository, "HEAD"), stored)
    if not commit:
        # Lines in a file that was edited since are numbered otherwise, and may be no commit's work.
        moved = _changes(repository, "diff-index", *_PATCH, "HEAD", "--")
        for each, path in product(commits, moved):
            each.changes.pop(path, None)
    return Diff(changes, f"the changes since {revision}", commits)


def own_work(repository: Repository, trace: Trace, stored: LoadedModel) -> Diff | None:
    """The diff to use when none is named: this branch's work, or on the default branch what is not pushed."""
    try:
        base = default_base(repository)
        if base is None:
            return None
        diff = diff_since(repository, trace, base, stored)
    except GitError:
        return None  # No commits yet, no work tree, or a partial clone. Nobody asked for this diff.
    return diff if diff.changes.keys() & trace.files.keys() else None


def _tested_commit(repository: Repository, trace: Trace, edited: list[str]) -> str | None:
    """The trace's commit, where that and not the work tree holds the tested source."""
    commit = trace.commit and find_commit(repository, trace.commit)
    if not commit:
        return None
    has_moved = commit != find_commit(repository, "HEAD")
    if None in trace.files.values():
        return commit if has_moved else None
    missing = [path for path in trace.files if has_moved and _read(repository.root, path) is None]
    try:
        committed = {
            path: checksum(repository.run("cat-file", "blob", f"{commit}:{path}")) for path in edited
        }
    except GitError:
        return None
    return commit if (edited or missing) and committed.items() <= trace.files.items() else None


def _changes(repository: Repository, *arguments: str) -> Changes:
    with repository.stream(*arguments) as lines:
        return changed_lines(lines)


def _new_files(repository: Repository, trace: Trace) -> Changes:
    untracked = repository.text("ls-files", "--others", "--exclude-standard", "-z").split("\0")
    return {
        path: set(range(1, source.count(b"\n") + 2))
        for path in trace.files.keys() & untracked
        if (source := _read(repository.root, path))
    }


def _read(root: Path, path: str) -> bytes | None:
    """A trace may name any path, so only regular files under the root are read."""
    try:
        file = (root / path).resolve()
        return file.read_bytes() if file.is_relative_to(root.resolve()) and file.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None
