"""Reading as much of each change as a partial clone holds, without the network."""

from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from typing import NamedTuple

from kcojit.git.blobs import CODE_PREFIX, Files
from kcojit.git.changes import Detail, FileChange, Pair, diff_blobs, read_changes
from kcojit.git.repository import GitError, Repository, as_lines


class Available(NamedTuple):
    """The part of a commit's changes that this clone can show."""

    changes: list[FileChange]
    has_names: bool = True  # False if a tree is missing, so that no change is known.
    has_lines: bool = True  # False if a tree or a blob is missing.


def read_available(
    repository: Repository, files: Files, pairs: Sequence[Pair], detail: Detail
) -> Generator[Available, None, None]:
    """Yield the changes of each pair, in order. Only a root commit may come without a base.

    Afterwards, `files` knows which of their blobs are missing.
    """
    if not repository.is_partial:
        yield from read_complete(repository, files, pairs, detail)
        return
    listings = _read_names(repository, pairs)
    blobs = {pair: _blobs(changes) for pair, changes in listings.items()}
    needed = set().union(*blobs.values())
    present = _present(repository, needed)
    files.mark_missing(needed - present)
    complete = [pair for pair in pairs if pair in blobs and blobs[pair] <= present]
    with closing(read_changes(repository, complete, detail, files=files)) as all_changes:
        for pair in pairs:
            if pair not in listings:
                yield Available([], has_names=False, has_lines=False)
            elif blobs[pair] <= present:
                yield Available(next(all_changes))
            else:
                yield Available(listings[pair], has_lines=False)


def read_complete(
    repository: Repository, files: Files, pairs: Sequence[Pair], detail: Detail
) -> Generator[Available, None, None]:
    """Yield the changes of each pair, in order. Raise GitError if an object is missing."""
    with closing(read_changes(repository, pairs, detail, files=files)) as all_changes:
        yield from map(Available, all_changes)


def add_available_lines(changes: Sequence[FileChange], files: Files) -> None:
    """Diff each file whose two versions are present. Git skips a whole commit if one blob is missing."""
    for change in changes:
        if all(map(files.has, change.blobs)):
            diff_blobs(change, files)


def with_root_trees(repository: Repository, commits: Collection[str]) -> set[str]:
    """Return the `commits` whose top-level tree is in this clone."""
    if not commits:
        return set()
    listing = repository.text("rev-list", "--no-walk", "--format=%T", "--stdin", stdin=as_lines(commits))
    words = listing.split()  # For each: the word "commit", its id and its tree.
    trees = dict(zip(words[1::3], words[2::3], strict=True))
    present = _present(repository, set(trees.values()))
    return {commit for commit, tree in trees.items() if tree in present}


def _read_names(repository: Repository, pairs: Sequence[Pair]) -> dict[Pair, list[FileChange]]:
    """Return the changed files of each pair whose trees are present."""
    commits_by_pair = {pair: set(filter(None, pair)) for pair in pairs}
    readable = with_root_trees(repository, set().union(*commits_by_pair.values()))
    batches = [[pair for pair in pairs if commits_by_pair[pair] <= readable]]
    listings = {}
    while batches:
        batch = batches.pop()
        done = 0
        try:
            for changes in read_changes(repository, batch, "names"):
                listings[batch[done]] = changes
                done += 1
        except GitError:
            # A subtree is missing, in the next pair or a later one. Try that pair alone, then the rest.
            if len(batch) > 1:
                batches += [batch[done + 1 :], batch[done : done + 1]]
    return listings


def _blobs(changes: Sequence[FileChange]) -> set[str]:
    blobs = set()
    for change in changes:
        for blob in change.blobs:
            blobs.add(blob.removeprefix(CODE_PREFIX))
    return blobs


def _present(repository: Repository, ids: Collection[str]) -> set[str]:
    """Return the objects that this clone has. Only rev-list can check without trying to download them."""
    if not ids:
        return set()
    options = ("--objects", "--no-object-names", "--filter=tree:0", "--missing=allow-any", "--ignore-missing")
    return set(repository.text("rev-list", *options, "--stdin", stdin=as_lines(ids)).split())
