"""The files that a merge brings in under a new path, as a subtree merge does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from kcojit.git.changes import FileChange, read_new_paths
from kcojit.git.commits import Commit
from kcojit.git.objects import Files
from kcojit.git.partial import read_available, with_root_trees
from kcojit.git.repository import GitError, Repository


class Move(NamedTuple):
    parent: str
    old_path: str  # In that parent.
    path: str


def find_moves(repository: Repository, files: Files, merges: Sequence[Commit]) -> dict[str, list[Move]]:
    """The moves by merge. Few merges have a path that no parent has, and only those are searched."""
    new_paths = _new_paths(repository, merges)
    pairs = [(merge.id, parent) for merge in merges if new_paths.get(merge.id) for parent in merge.parents]
    moves = defaultdict(list)
    for (id, parent), found in zip(pairs, read_available(repository, files, pairs, "renames"), strict=True):
        for old_path, path in _sources(new_paths[id], found.changes):
            moves[id].append(Move(parent, old_path, path))
    return moves


def _new_paths(repository: Repository, merges: Sequence[Commit]) -> dict[str, set[str]]:
    if not repository.is_partial:
        return dict(read_new_paths(repository, [merge.id for merge in merges]))
    readable = with_root_trees(repository, {id for merge in merges for id in (merge.id, *merge.parents)})
    ids = [merge.id for merge in merges if readable.issuperset((merge.id, *merge.parents))]
    new_paths: dict[str, set[str]] = {}
    with suppress(GitError):  # A tree further down is missing. The merges before it still count.
        new_paths.update(read_new_paths(repository, ids))
    return new_paths


def _sources(new_paths: set[str], changes: Sequence[FileChange]) -> Iterator[tuple[str, str]]:
    """The old and the new path of each file that comes from the parent with these `changes`."""
    old_files = {change.old_path: change for change in changes if change.old_blob}
    for change in changes:
        if change.path not in new_paths:
            continue
        # Git sees no rename of README to lib/README if the merge has another README.
        namesakes = [old_files[tail] for tail in _tails(change.path) if tail in old_files]
        identical = [old for old in namesakes if old.old_blob == change.blob]
        deleted = [old for old in namesakes if old.blob is None]
        if identical:
            yield identical[0].old_path, change.path
        elif change.old_blob:
            yield change.old_path, change.path
        elif deleted:
            yield deleted[0].old_path, change.path


def _tails(path: str) -> Iterator[str]:
    """For a/b/c: b/c, then c."""
    while path := path.partition("/")[2]:
        yield path
