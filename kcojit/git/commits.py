"""Reading commits, parents first."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from kcojit.git.output import as_text
from kcojit.git.repository import Repository

# Git ends a message at its first NUL, so NUL is the one safe separator.
_FORMAT = "--format=%x00%H %P%x00%ct%x00%aE%x00%aN%x00%B%x00"
_FIELDS = 6


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    time: int  # The committer's clock, which may be wrong.
    author: str  # The address after .mailmap, or the name where there is none.
    message: str

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0].strip()


def read_history(
    repository: Repository, tips: Iterable[str], *, excluding: Iterable[str] = (), limit: int | None = None
) -> list[Commit]:
    """The ancestors of `tips` but not of `excluding`, or the newest `limit` of them."""
    revisions = [*tips, *(f"^{id}" for id in excluding)]
    bound = [] if limit is None else [f"--max-count={limit}"]
    return _read(repository, revisions, "--topo-order", "--reverse", *bound)


def read_commits(repository: Repository, ids: Iterable[str]) -> list[Commit]:
    """Exactly these commits, in this order."""
    return _read(repository, list(ids), "--no-walk=unsorted")


def find_frontier(
    repository: Repository, tips: Collection[str], is_known: Callable[[str], bool], limit: int | None = None
) -> set[str] | None:
    """The known commits at which the unknown ancestry of `tips` ends; None if it is over `limit` long.

    Every ancestor of a known commit must be known. Only the unknown part is walked, and no particular
    known commit has to exist in this clone.
    """
    frontier = set(filter(is_known, tips))
    pending = set(tips) - frontier
    if not pending:
        return frontier
    walked: set[str] = set()
    with repository.stream("rev-list", "--parents", "--stdin", stdin=_as_lines(pending)) as lines:
        for line in lines:
            id, *parents = line.decode().split()
            if id not in pending:
                continue
            pending.remove(id)
            walked.add(id)
            for parent in set(parents) - walked:
                (frontier if is_known(parent) else pending).add(parent)
            if limit is not None and len(walked) > limit:
                return None
            if not pending:
                break
    return frontier


def _read(repository: Repository, revisions: list[str], *options: str) -> list[Commit]:
    if not revisions:
        return []
    command = ("rev-list", *options, _FORMAT, "--stdin")
    with repository.stream(*command, stdin=_as_lines(revisions), separator=b"\0") as fields:
        return [_parse(*commit[1:]) for commit in zip(*[fields] * _FIELDS, strict=False)]


def _parse(ids: bytes, time: bytes, address: bytes, name: bytes, message: bytes) -> Commit:
    id, *parents = ids.decode().split()
    seconds = int(time) if time.isdigit() else 0
    return Commit(id, tuple(parents), seconds, as_text(address or name).lower(), as_text(message))


def _as_lines(revisions: Iterable[str]) -> bytes:
    return "".join(f"{revision}\n" for revision in revisions).encode()
