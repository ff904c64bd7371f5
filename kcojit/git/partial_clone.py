"""Reading as much of each change as a partial clone holds, without the network."""

from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from typing import NamedTuple

from kcojit.git.blobs import CODE_PREFIX, Files
from kcojit.git.changes import Detail, FileChange, Pair, diff_blobs, read_changes
from kcojit.git.repository import GitError, Repository


class Available(NamedTuple):
    changes: list[FileChange]
    has_names: bool = True  # False if a tree is missing, so that no change is known.
    has_lines: bool = True  # False if a tree or a blob is missing.


def read_available(
    repository: Repository, files: Files, pairs: Sequence[Pair], detail: Detail
) -> Generator[Available, None, None]:
    """The changes of each pair, in order. Only a root commit may come without a base.

    Afterwards, `files` knows which of their blobs are missing.
    """
    if not repository.is_partial:
        with closing(read_changes(repository, pairs, detail)) as all_changes:
            yield from map(Available, all_changes)
        return
    listings = _read_names(repository, pairs)
    blobs = {pair: _blobs(changes) for pair, changes in listings.items()}
    needed = set().union(*blobs.values())
    present = _present(repository, needed)
    files.mark_missing(needed - present)
    complete = [pair for pair in pairs if pair in blobs and blobs[pair] <= present]
    with closing(read_changes(repository, complete, detail)) as all_changes:
        for pair in pairs:
            if pair not in listings:
                yield Available([], has_names=False, has_lines=False)
            elif blobs[pair] <= present:
                yield Available(next(all_changes))
            else:
                yield Available(listings[pair], has_lines=False)


def add_available_lines(changes: Sequence[FileChange], files: Files) -> None:
    """Diff the files of which both versions are here. Git gives up a whole commit for one missing blob."""
    for change in changes:
        if all(files.has(blob) for blob in (change.old_blob, change.blob) if blob):
            diff_blobs(change, files)


def with_root_trees(repository: Repository, commits: Collection[str]) -> set[str]:
    """Those of `commits` whose top-level tree is in this clone."""
    if not commits:
        return set()
    listing = repository.text("rev-list", "--no-walk", "--format=%T", "--stdin", stdin=_as_lines(commits))
    words = listing.split()  # For each: the word "commit", its id and its tree.
    trees = dict(zip(words[1::3], words[2::3], strict=True))
    present = _present(repository, set(trees.values()))
    return {commit for commit, tree in trees.items() if tree in present}


def _read_names(repository: Repository, pairs: Sequence[Pair]) -> dict[Pair, list[FileChange]]:
    """The changed files of each pair whose trees are here."""
    readable = with_root_trees(repository, {id for pair in pairs for id in pair if id})
    pending = [(id, base) for id, base in pairs if id in readable and (base is None or base in readable)]
    listings = {}
    batches = [pending]
    while batches:
        batch = batches.pop()
        done = 0
        try:
            for changes in read_changes(repository, batch, "names"):
                listings[batch[done]] = changes
                done += 1
        except GitError:
            # A tree further down is missing. Git may have stopped before it printed the pair before that.
            if len(batch) > 1:
                batches += [batch[done + 1 :], batch[done : done + 1]]
    return listings


def _blobs(changes: Sequence[FileChange]) -> set[str]:
    blobs = {blob for change in changes for blob in (change.old_blob, change.blob) if blob}
    return {blob.removeprefix(CODE_PREFIX) for blob in blobs}


def _present(repository: Repository, ids: Collection[str]) -> set[str]:
    """Of all git commands, only rev-list can look for an object without trying to download it."""
    if not ids:
        return set()
    options = ("--objects", "--no-object-names", "--filter=tree:0", "--missing=allow-any", "--ignore-missing")
    return set(repository.text("rev-list", *options, "--stdin", stdin=_as_lines(ids)).split())


def _as_lines(ids: Collection[str]) -> bytes:
    return "".join(f"{id}\n" for id in ids).encode()
