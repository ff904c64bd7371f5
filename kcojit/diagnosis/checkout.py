"""Diagnosing a trace in a local checkout, which adds the diff, the commits and the model.

This is the only module of the package that runs git or reads files.
"""

import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kcojit.diagnosis.authorship import MAX_COMMITS
from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.priors import FITTED, UNIFORM
from kcojit.diagnosis.result import Diagnosis
from kcojit.errors import KcojitError
from kcojit.git.blobs import open_files
from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import default_base, find_commit, read_history, resolve_commit
from kcojit.git.diffs import CommitDiff, Diff, Edit, FileDiff, read_files
from kcojit.git.repository import GitError, Repository
from kcojit.history.file_kinds import override_of
from kcojit.history.paths import FileKind
from kcojit.recorder.source import checksum
from kcojit.risk.scoring import score_commits
from kcojit.risk.store import LoadedModel, load_newest
from kcojit.terminal import warn
from kcojit.traces.trace import Trace

MAX_UNSEEN_COMMITS = 500  # Commits that the model has not indexed. A diagnosis should not wait for more.
MAX_UNTRACKED_FILES = 1_000  # Further untracked files are listed but not read.
MAX_FILE_BYTES = 2**20  # For a file that no test ran.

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

    loaded = load_newest(repository) if repository else LoadedModel(None, "none")
    for problem in loaded.problems:
        warn(problem)
    file_priors = loaded.model.file_priors if loaded.model else None

    diff = options.diff
    if options.base is not None:
        # Outside a repository, `discover` raises the error that says why.
        diff = diff_since(repository or Repository.discover(Path.cwd()), trace, options.base, loaded)
    elif repository and diff is None and not options.no_diff:
        diff = _default_diff(repository, trace, loaded)
    return partial(diagnose, diff=diff, file_priors=file_priors, weights=FITTED, overrides=overrides)


def diff_since(repository: Repository, trace: Trace, revision: str, loaded: LoadedModel) -> Diff:
    """Return what the tested source changed since it forked from `revision`. The model scores the commits."""
    base = resolve_commit(repository, revision)
    edited = edited_since(trace, repository.root)
    commit = _tested_commit(repository, trace, edited)
    fork = repository.try_run("merge-base", base, commit or "HEAD") or base
    name = f"the changes since {revision}"
    if commit:
        files = _git_diff(repository, "diff-tree", "-r", *_PATCH, fork, commit)
        return Diff(files, name, _read_commits(repository, fork, commit, loaded))

    files = _git_diff(repository, "diff-index", *_PATCH, fork, "--")
    untracked, unread = _read_untracked(repository, trace)
    files.update(untracked)
    # These files' line numbers have moved since the test run, and a wrong prior is worse than none.
    moved = files.keys() & edited
    for path in moved:
        files[path] = files[path]._replace(edits=())
    unknown = frozenset(moved | unread)

    head = resolve_commit(repository, "HEAD")
    if fork == head:
        return Diff(files, "the uncommitted changes", unknown=unknown)
    uncommitted = _git_diff(repository, "diff-index", *_PATCH, head, "--") | untracked
    return Diff(files, name, _read_commits(repository, fork, head, loaded), uncommitted, unknown)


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


def _default_diff(repository: Repository, trace: Trace, loaded: LoadedModel) -> Diff | None:
    """Return this branch's changes, or on the default branch the changes that are not pushed."""
    try:
        base = default_base(repository)
        if base is None:
            return None
        diff = diff_since(repository, trace, base, loaded)
    except GitError:
        return None  # No commits yet, no work tree, or a partial clone. Nobody asked for this diff.
    if trace.files.keys().isdisjoint(diff.changed_lines()):
        return None
    return diff


def _tested_commit(repository: Repository, trace: Trace, edited: Sequence[str]) -> str | None:
    """Return the trace's commit if that holds the tested source, or None if the work tree does."""
    commit = trace.commit and find_commit(repository, trace.commit)
    if not commit:
        return None
    has_moved = commit != find_commit(repository, "HEAD")
    if None in trace.files.values():  # Without checksums, only HEAD can tell.
        return commit if has_moved else None

    lacks_files = has_moved and any(_read_file(repository.root, path) is None for path in trace.files)
    if not edited and not lacks_files:
        return None
    for path in edited:
        try:
            committed = repository.run("cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None
        if checksum(committed) != trace.files[path]:
            return None
    return commit


def _git_diff(repository: Repository, *arguments: str) -> dict[str, FileDiff]:
    with repository.stream(*arguments) as lines:
        return read_files(lines)


def _read_untracked(repository: Repository, trace: Trace) -> tuple[dict[str, FileDiff], set[str]]:
    """Return the untracked files as new files, and the paths of those that were not read."""
    paths = repository.text("ls-files", "--others", "--exclude-standard", "-z").split("\0")[:-1]
    files = {}
    unread = set()
    for number, path in enumerate(paths):
        if path.endswith("/"):  # Another repository.
            continue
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
            # A trace may name any path, and git refuses those outside the repository.
            if "\0" in path or not {"", ".."}.isdisjoint(path.split("/")):
                continue
            kind = override_of(path, files)
            if kind in (FileKind.SOURCE, FileKind.TEST):
                overrides[path] = kind is FileKind.TEST
    return overrides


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
