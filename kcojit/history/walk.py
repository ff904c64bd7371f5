"""Reading commits together with their changes, across subtree merges too."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from kcojit.git.blobs import Files
from kcojit.git.changes import Detail, FileChange, Pair, read_changes, read_new_paths
from kcojit.git.commits import Commit
from kcojit.git.partial_clone import read_available, read_complete, with_root_trees
from kcojit.git.repository import GitError, Repository
from kcojit.terminal import with_progress


class SubtreeMove(NamedTuple):
    """A file that a merge takes from one parent and may put under another path."""

    parent: str
    old_path: str  # In that parent.
    path: str


class WalkedCommit(NamedTuple):
    """A commit with its changes."""

    commit: Commit
    changes: list[FileChange]
    moves: Sequence[SubtreeMove] = ()  # Only a merge has any.
    has_names: bool = True  # False if a partial clone lacks the commit's trees.
    has_lines: bool = True  # False if it lacks its trees or some of its blobs.


def walk(
    repository: Repository,
    files: Files,
    commits: Sequence[Commit],
    detail: Detail,
    *,
    with_merges: bool = False,
    allow_missing: bool = False,
) -> Iterator[WalkedCommit]:
    """Yield each commit with its changes, in order.

    A merge has no changes unless `with_merges` is set. Then it lists the blobs that differ from its first
    parent. An object that a partial clone lacks is an error, unless `allow_missing` is set.
    """
    merges = [commit for commit in commits if commit.is_merge]
    plain_pairs = [_pair(commit) for commit in commits if not commit.is_merge]
    merge_pairs = []
    if with_merges:
        merge_pairs = [_pair(merge) for merge in merges]
    if allow_missing:
        plain = read_available(repository, files, plain_pairs, detail)
    else:
        plain = read_complete(repository, files, plain_pairs, detail)
    moves = _find_subtree_moves(repository, files, merges)
    with closing(plain), closing(read_changes(repository, merge_pairs, "blobs")) as merge_changes:
        for commit in with_progress(commits, "Reading history"):
            if commit.is_merge:
                yield WalkedCommit(commit, next(merge_changes, []), moves.get(commit.id, ()))
            else:
                found = next(plain)
                yield WalkedCommit(commit, found.changes, (), found.has_names, found.has_lines)


def path_suffixes(path: str) -> Iterator[str]:
    """Yield a path without its first folder, then without two, and so on: b/c and c for a/b/c."""
    while "/" in path:
        path = path.partition("/")[2]
        yield path


def _pair(commit: Commit) -> Pair:
    if not commit.parents:
        return commit.id, None
    return commit.id, commit.parents[0]


def _find_subtree_moves(
    repository: Repository, files: Files, merges: Sequence[Commit]
) -> dict[str, list[SubtreeMove]]:
    """Return the moves by merge. Few merges have a path that no parent has, and only those are searched."""
    new_paths = _new_paths(repository, merges)
    sides = []
    for merge in merges:
        if new_paths.get(merge.id):
            sides += [(merge, parent) for parent in merge.parents]
    pairs = [(merge.id, parent) for merge, parent in sides]
    all_changes = read_available(repository, files, pairs, "renames")
    moves: dict[str, list[SubtreeMove]] = defaultdict(list)
    for (merge, parent), found in zip(sides, all_changes, strict=True):
        moves[merge.id] += _moves_from(merge, parent, new_paths[merge.id], found.changes)
    return moves


def _moves_from(
    merge: Commit, parent: str, new_paths: set[str], changes: Sequence[FileChange]
) -> list[SubtreeMove]:
    """Return the moves of one parent's files, given the `changes` from that parent to the merge."""
    old_paths = {path: old_path for old_path, path in _renamed_files(new_paths, changes)}
    folder = _subtree_folder(old_paths)
    if folder:
        # The changes leave out a file that both projects have alike, such as a licence.
        for path in sorted(new_paths):
            if path.startswith(folder):
                old_paths.setdefault(path, path.removeprefix(folder))
    moves = [SubtreeMove(parent, old_path, path) for path, old_path in old_paths.items()]
    if folder:
        # The other files stay the host project's, even if the subtree once had a file of the same name.
        host = next((other for other in merge.parents if other != parent), parent)
        for change in changes:
            if change.blob and not change.path.startswith(folder) and change.path not in new_paths:
                moves.append(SubtreeMove(host, change.path, change.path))
    return moves


def _subtree_folder(old_paths: dict[str, str]) -> str:
    """Return the folder, with its slash, that the merge puts before most old paths, or an empty string."""
    folders: Counter[str] = Counter()
    for path, old_path in old_paths.items():
        if path.endswith(f"/{old_path}"):
            folders[path.removesuffix(old_path)] += 1
    for folder, count in folders.items():
        if 2 * count > len(old_paths):
            return folder
    return ""


def _new_paths(repository: Repository, merges: Sequence[Commit]) -> dict[str, set[str]]:
    if not repository.is_partial:
        return dict(read_new_paths(repository, [merge.id for merge in merges]))
    needed = {merge.id: {merge.id, *merge.parents} for merge in merges}
    readable = with_root_trees(repository, set().union(*needed.values()))
    ids = [id for id, commits in needed.items() if commits <= readable]
    new_paths: dict[str, set[str]] = {}
    with suppress(GitError):  # A subtree is missing. The merges before it still count.
        new_paths.update(read_new_paths(repository, ids))
    return new_paths


def _renamed_files(new_paths: set[str], changes: Sequence[FileChange]) -> Iterator[tuple[str, str]]:
    """Yield the old and the new path of each file that comes from the parent with these `changes`."""
    old_files = {change.old_path: change for change in changes if change.old_blob}
    for change in changes:
        if change.path not in new_paths:
            continue
        # Git sees no rename of README to lib/README if the merge has another README.
        same_name = [old_files[suffix] for suffix in path_suffixes(change.path) if suffix in old_files]
        identical = [old for old in same_name if old.old_blob == change.blob]
        deleted = [old for old in same_name if old.blob is None]
        if identical:
            yield identical[0].old_path, change.path
        elif change.old_blob:
            yield change.old_path, change.path
        elif deleted:
            yield deleted[0].old_path, change.path
