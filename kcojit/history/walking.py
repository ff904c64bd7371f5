"""Commits side by side with their changes."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from kcojit.git.changes import Detail, FileChange, Pair, read_changes
from kcojit.git.commits import Commit
from kcojit.git.objects import Files
from kcojit.git.partial import Available, read_available
from kcojit.git.repository import Repository
from kcojit.history.subtrees import Move, find_moves
from kcojit.progress import with_progress


class Step(NamedTuple):
    commit: Commit
    changes: list[FileChange]
    moves: Sequence[Move] = ()  # Only a merge has any.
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
) -> Iterator[Step]:
    """A merge has no changes or, `with_merges`, the blobs in which it differs from its first parent.

    An object that a partial clone lacks is an error, unless `allow_missing`.
    """
    merges = [commit for commit in commits if commit.is_merge]
    plain_pairs = [_pair(commit) for commit in commits if not commit.is_merge]
    merge_pairs = [_pair(merge) for merge in merges if with_merges]
    if allow_missing:
        plain = read_available(repository, files, plain_pairs, detail)
    else:
        plain = _read_all(repository, plain_pairs, detail)
    moves = find_moves(repository, files, merges)
    with closing(plain), closing(read_changes(repository, merge_pairs, "blobs")) as merge_changes:
        for commit in with_progress(commits, "Reading history"):
            if commit.is_merge:
                yield Step(commit, next(merge_changes, []), moves.get(commit.id, ()))
            else:
                found = next(plain)
                yield Step(commit, found.changes, (), found.has_names, found.has_lines)


def _pair(commit: Commit) -> Pair:
    return commit.id, commit.parents[0] if commit.parents else None


def _read_all(
    repository: Repository, pairs: Sequence[Pair], detail: Detail
) -> Generator[Available, None, None]:
    with closing(read_changes(repository, pairs, detail)) as all_changes:
        yield from map(Available, all_changes)
