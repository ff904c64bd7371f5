"""Diagnosing a trace in a local checkout, which adds the diff, the commits and the model.

This is the only module of the package that runs git or reads files.
"""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kcojit.diagnosis.authorship import MAX_COMMITS
from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.priors import UNIFORM
from kcojit.diagnosis.result import Diagnosis
from kcojit.diagnosis.stale_uses import find_stale_uses
from kcojit.errors import KcojitError
from kcojit.git.blobs import open_files
from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import default_base, find_commit, read_history, resolve_commit
from kcojit.git.diffs import CommitDiff, Diff, Edit, FileDiff, read_files
from kcojit.git.repository import GitError, Repository
from kcojit.git.work_tree import untracked_files
from kcojit.history.file_kinds import override_of
from kcojit.history.paths import FileKind
from kcojit.recorder.source import checksum
from kcojit.risk.scoring import score_commits
from kcojit.risk.store import LoadedModel, load_and_warn
from kcojit.traces.reruns import StaleUse
from kcojit.traces.trace import Trace

MAX_UNSEEN_COMMITS = 500  # Commits that the model has not indexed. A diagnosis should not wait for more.
MAX_UNTRACKED_FILES = 1_000  # Further untracked files are listed but not read.
MAX_FILE_BYTES = 2**20  # A larger file is not searched for names, and is read only if a test ran it.

_PATCH = ("--patch", "--unified=0", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules")
_BINARY_PROBE_BYTES = 8_000  # Git looks for a zero byte this far.


class PriorOptions(NamedTuple):
    """What is suspected before the test results count. The default is the branch's own changes."""

    base: str | None = None  # Use the changes since the code forked from this revision.
    diff: Diff | None = None  # Use this diff.
    no_diff: bool = False
    is_uniform: bool = False  # Use only the test results.


def diagnose_checkout(repository: Repository | None, trace: Trace, base: str | None = None) -> Diagnosis:
    """Diagnose `trace` with the changes since `base`, or without one the branch's own changes."""
    return make_diagnoser(repository, trace, PriorOptions(base))(trace)


def make_diagnoser(
    repository: Repository | None, trace: Trace, options: PriorOptions
) -> Callable[[Trace], Diagnosis]:
    """Read the checkout once, and return a function that diagnoses any trace of the same source."""
    overrides = _kind_overrides(repository, trace) if repository else {}
    if options.is_uniform:
        return partial(diagnose, weights=UNIFORM, overrides=overrides)

    loaded = load_and_warn(repository) if repository else LoadedModel(None, "none")
    file_priors = loaded.model.file_priors if loaded.model else None

    diff = options.diff
    commit = None
    if options.base is not None:
        # Outside a repository, `discover` raises the error that says why.
        repository = repository or Repository.discover(Path.cwd())
        commit = _tested_commit(repository, trace)
        diff = diff_since(repository, trace, options.base, commit, loaded)
    elif repository and diff is None and not options.no_diff:
        with suppress(GitError):  # No commits yet, no work tree, or a partial clone. No diff was asked for.
            commit = _tested_commit(repository, trace)
            diff = _default_diff(repository, trace, commit, loaded)

    stale_uses: Sequence[StaleUse] = ()
    if diff:
        stale_uses = read_stale_uses(repository, trace, diff, commit)
    return partial(diagnose, diff=diff, file_priors=file_priors, overrides=overrides, stale_uses=stale_uses)


def diff_since(
    repository: Repository, trace: Trace, revision: str, commit: str | None, loaded: LoadedModel
) -> Diff:
    """Return what `commit`, or else the work tree, changed since it forked from `revision`.

    The `loaded` model scores the commits.
    """
    base = resolve_commit(repository, revision)
    fork = repository.try_run("merge-base", base, commit or "HEAD") or base
    name = f"the changes since {revision}"
    if commit:
        files = _git_diff(repository, "diff-tree", "-r", *_PATCH, fork, commit)
        return Diff(files, name, _read_commits(repository, fork, commit, loaded))

    files = _git_diff(repository, "diff-index", *_PATCH, fork, "--")
    untracked, unread = _read_untracked(repository, trace)
    files.update(untracked)
    # These files' line numbers have moved since the test run, and a wrong prior is worse than none.
    moved = files.keys() & edited_since(trace, repository.root)
    for path in moved:
        files[path] = files[path]._replace(edits=())
    unknown = frozenset(moved | unread)

    head = resolve_commit(repository, "HEAD")
    if fork == head:
        return Diff(files, "the uncommitted changes", unknown=unknown)
    uncommitted = _git_diff(repository, "diff-index", *_PATCH, head, "--") | untracked
    return Diff(files, name, _read_commits(repository, fork, head, loaded), uncommitted, unknown)


def read_stale_uses(
    repository: Repository | None, trace: Trace, diff: Diff, commit: str | None
) -> tuple[StaleUse, ...]:
    """Find the stale uses in the tested source, which is in `commit` or else in the work tree."""
    root = repository.root if repository else Path.cwd()

    def read(path: str) -> bytes | None:
        source = _read_file(root, path, MAX_FILE_BYTES)
        if source is not None and checksum(source) == trace.files[path]:
            return source
        if repository and commit:
            return _read_committed(repository, commit, path)
        return source if trace.files[path] is None else None

    return find_stale_uses(diff, trace, read)


def edited_since(trace: Trace, root: Path) -> list[str]:
    """Return the traced files whose text under `root` differs from what was tested."""
    edited = []
    for path, tested_checksum in trace.files.items():
        if tested_checksum is None:
            continue
        source = _read_file(root, path)
        if source is not None and checksum(source) != tested_checksum:
            edited.append(path)
    return edited


def _default_diff(
    repository: Repository, trace: Trace, commit: str | None, loaded: LoadedModel
) -> Diff | None:
    """Return this branch's changes, or on the default branch the changes that are not pushed."""
    base = default_base(repository)
    if base is None:
        return None
    diff = diff_since(repository, trace, base, commit, loaded)

    # Reports and notes that lie in the work tree do not make it a change.
    has_edited_file = any(file.old_path for file in diff.files.values())
    if has_edited_file or diff.commits or not trace.files.keys().isdisjoint(diff.files):
        return diff
    return None


def _tested_commit(repository: Repository, trace: Trace) -> str | None:
    """Return the trace's commit if that holds the tested source, or None if the work tree does."""
    commit = trace.commit and find_commit(repository, trace.commit)
    if not commit:
        return None
    has_moved = commit != find_commit(repository, "HEAD")
    if None in trace.files.values():  # Without checksums, only HEAD can tell.
        return commit if has_moved else None

    edited = edited_since(trace, repository.root)
    lacks_files = has_moved and any(_read_file(repository.root, path) is None for path in trace.files)
    if not edited and not lacks_files:
        return None
    for path in edited:
        committed = _read_committed(repository, commit, path)
        if committed is None or checksum(committed) != trace.files[path]:
            return None
    return commit


def _git_diff(repository: Repository, *arguments: str) -> dict[str, FileDiff]:
    with repository.stream(*arguments) as lines:
        return read_files(lines)


def _read_untracked(repository: Repository, trace: Trace) -> tuple[dict[str, FileDiff], set[str]]:
    """Return the untracked files as new files, and the paths of those that were not read."""
    files = {}
    unread = set()
    for number, path in enumerate(untracked_files(repository)):
        source = None
        if path in trace.files:
            source = _read_file(repository.root, path)
        elif number < MAX_UNTRACKED_FILES:
            source = _read_file(repository.root, path, MAX_FILE_BYTES)

        files[path] = FileDiff(None, path)
        if source is None:
            unread.add(path)
        elif b"\0" in source[:_BINARY_PROBE_BYTES]:
            files[path] = FileDiff(None, path, is_binary=True)
        elif source:
            files[path] = FileDiff(None, path, [Edit(0, [], 0, io.BytesIO(source).readlines())])
    return files, unread


def _read_commits(repository: Repository, fork: str, tip: str, loaded: LoadedModel) -> list[CommitDiff]:
    """Return the commits after `fork`, oldest first, or none if there are too many or some are missing."""
    history = read_history(repository, [tip], excluding=[fork], limit=MAX_COMMITS + 1)
    if len(history) > MAX_COMMITS or any(commit.id in repository.shallow_boundary for commit in history):
        return []
    commits = [commit for commit in history if not commit.is_merge]
    risks = _score_commits(repository, [commit.id for commit in commits], loaded)
    all_changes = read_changes(repository, [(commit.id, None) for commit in commits])

    diffs = []
    for commit, changes in zip(commits, all_changes, strict=True):
        files = {change.path: _file_diff(change) for change in changes}
        diffs.append(CommitDiff(commit.id, commit.subject, files, risks.get(commit.id)))
    return diffs


def _file_diff(change: FileChange) -> FileDiff:
    old_path = change.old_path if change.old_blob else None
    new_path = change.path if change.blob else None
    return FileDiff(old_path, new_path, change.edits, change.is_binary)


def _score_commits(repository: Repository, ids: Sequence[str], loaded: LoadedModel) -> dict[str, float]:
    if len(ids) < 2:  # Risk only serves to compare commits.
        return {}
    try:
        scores = score_commits(repository, ids, loaded, history_limit=MAX_UNSEEN_COMMITS)
    except KcojitError:
        return {}  # A partial clone may lack the history. Continue without commit scores.
    return {score.id: score.probability for score in scores.commits}


def _kind_overrides(repository: Repository, trace: Trace) -> dict[str, bool]:
    """Return whether each traced file is a test, for those that .gitattributes marks."""
    overrides = {}
    with open_files(repository) as files:
        for path in trace.files:
            if not _is_inside(path):
                continue
            kind = override_of(path, files)
            if kind in (FileKind.SOURCE, FileKind.TEST):
                overrides[path] = kind is FileKind.TEST
    return overrides


def _is_inside(path: str) -> bool:
    """A trace may name any path, and git refuses those outside the repository."""
    return "\0" not in path and {"", ".."}.isdisjoint(path.split("/"))


def _read_committed(repository: Repository, commit: str, path: str) -> bytes | None:
    if not _is_inside(path):
        return None
    try:
        return repository.run("cat-file", "blob", f"{commit}:{path}")
    except GitError:
        return None


def _read_file(root: Path, path: str, max_bytes: int | None = None) -> bytes | None:
    """Read a regular file under `root`, or return None. A trace may name any path."""
    try:
        file = (root / path).resolve()
        if not file.is_relative_to(root.resolve()) or not file.is_file():
            return None
        if max_bytes is not None and file.stat().st_size > max_bytes:
            return None
        return file.read_bytes()
    except (OSError, ValueError, RuntimeError):
        return None
