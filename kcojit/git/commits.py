"""Reading commits, and finding them from what users type."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository, as_lines, as_text

# Git ends a message at its first NUL, so NUL is the one safe separator.
_FORMAT = "--format=%x00%H %P%x00%ct%x00%aE%x00%aN%x00%B%x00"
_FIELDS_PER_COMMIT = 6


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
    """Return the history of `tips` without that of `excluding`, parents first. `limit` keeps the newest."""
    revisions = [*tips, *(f"^{id}" for id in excluding)]
    options = ["--topo-order", "--reverse"]
    if limit is not None:
        options.append(f"--max-count={limit}")
    return _read(repository, revisions, *options)


def read_newest(repository: Repository, tips: Iterable[str], limit: int) -> list[Commit]:
    """Return the newest commits in the history of `tips`, parents first, without walking the rest."""
    # To sort them itself, git would first read the whole history.
    return _parents_first(_read(repository, list(tips), f"--max-count={limit}"))


def read_commits(repository: Repository, ids: Iterable[str]) -> list[Commit]:
    """Return exactly these commits, in this order."""
    return _read(repository, list(ids), "--no-walk=unsorted")


def find_frontier(
    repository: Repository, tips: Collection[str], is_known: Callable[[str], bool], limit: int | None = None
) -> set[str] | None:
    """Return the known commits at which the unknown history of `tips` ends.

    Return None if over `limit` commits are unknown. Every ancestor of a known commit must be known.
    Only the unknown part is walked, so the clone may lack any of the known commits.
    """
    frontier = set(filter(is_known, tips))
    pending = set(tips) - frontier
    if not pending:
        return frontier
    walked: set[str] = set()
    with repository.stream("rev-list", "--parents", "--stdin", stdin=as_lines(pending)) as lines:
        for line in lines:
            id, *parents = line.decode().split()
            if id not in pending:
                continue
            pending.remove(id)
            walked.add(id)
            for parent in set(parents) - walked:
                if is_known(parent):
                    frontier.add(parent)
                else:
                    pending.add(parent)
            if limit is not None and len(walked) > limit:
                return None
            if not pending:
                break
    return frontier


def find_commit(repository: Repository, revision: str) -> str | None:
    """Return the full id of the commit that `revision` names, or None if there is none."""
    # Two steps, because ':/some words' would swallow a '^{commit}' suffix.
    target = repository.try_run("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
    if not target or target.startswith("^"):
        return None
    return repository.try_run("rev-parse", "--verify", "--quiet", f"{target}^{{commit}}")


def resolve_commit(repository: Repository, revision: str) -> str:
    """Return the full id of the commit that `revision` names, or raise an error with a hint."""
    commit = find_commit(repository, revision)
    if commit:
        return commit
    if not repository.try_run("rev-list", "--max-count=1", "--all"):
        raise KcojitError("this repository has no commits yet. Make one, then run kcojit again.")
    raise KcojitError(
        f"unknown revision '{revision}'. Name an existing commit, branch or tag, or fetch it first."
    )


def remotes(repository: Repository) -> list[str]:
    """Return the names of the remotes, with `origin` first."""
    return sorted(repository.text("remote").split(), key=lambda name: name != "origin")


def default_branch(repository: Repository) -> str:
    """Return the ref of the default branch: the local or the remote one, whichever has more history."""
    names = remotes(repository)
    advertised = []
    for remote in names:
        head = repository.try_run("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD")
        if head:
            advertised.append(head.removeprefix(f"refs/remotes/{remote}/"))
    for branch in (*advertised, "main", "master", "trunk"):
        refs = [f"refs/heads/{branch}"]
        if names:
            refs.append(f"refs/remotes/{names[0]}/{branch}")
        refs_by_tip: dict[str, str] = {}
        for ref in refs:
            tip = find_commit(repository, ref)
            if tip:
                refs_by_tip.setdefault(tip, ref)
        existing = list(refs_by_tip.values())
        if len(existing) == 1:
            return existing[0]  # To count its commits would walk the whole history.
        if existing:
            return max(existing, key=lambda ref: _count_commits(repository, ref))
    return "HEAD"


def default_base(repository: Repository) -> str | None:
    """Return the short name of the branch that HEAD will be merged into, or None if they share no history.

    A fork has several copies of the default branch, some of them stale. The base is the one that leaves
    the fewest commits to this branch.
    """
    distances = {}
    for ref in _possible_bases(repository):
        # In a shallow clone without a merge base, the base's commits would count as this branch's.
        if repository.try_run("merge-base", ref, "HEAD"):
            distances[ref] = _count_commits(repository, f"{ref}..HEAD")
    if not distances:
        return None
    nearest = min(distances, key=distances.__getitem__)
    return repository.text("rev-parse", "--abbrev-ref", nearest)


def select_commits(repository: Repository, expression: str) -> list[str]:
    """Return the commit that `expression` names, or those in the range `A..B` or `A...B`, newest first."""
    separator = "..." if "..." in expression else ".."
    start, dots, end = expression.partition(separator)
    if not dots or expression.startswith(":/"):
        return [resolve_commit(repository, expression)]
    ends = [resolve_commit(repository, revision or "HEAD") for revision in (start, end)]
    return repository.text("rev-list", "--topo-order", dots.join(ends), "--").split()


def unpushed_commits(repository: Repository) -> list[str]:
    """Return the commits of HEAD that no remote has, newest first. Without remote branches, return none."""
    head = resolve_commit(repository, "HEAD")
    if not repository.text("for-each-ref", "--count=1", "refs/remotes"):
        return []
    return repository.text("rev-list", "--topo-order", head, "--not", "--remotes", "--").split()


def _read(repository: Repository, revisions: list[str], *options: str) -> list[Commit]:
    if not revisions:
        return []
    command = ("rev-list", *options, _FORMAT, "--stdin")
    with repository.stream(*command, stdin=as_lines(revisions), separator=b"\0") as fields:
        records = zip(*[fields] * _FIELDS_PER_COMMIT, strict=False)
        # The first field is the header line that rev-list prints before each commit.
        return [_parse(*record[1:]) for record in records]


def _parse(ids: bytes, time: bytes, address: bytes, name: bytes, message: bytes) -> Commit:
    id, *parents = ids.decode().split()
    seconds = int(time) if time.isdigit() else 0
    return Commit(id, tuple(parents), seconds, as_text(address or name).lower(), as_text(message))


def _parents_first(commits: Sequence[Commit]) -> list[Commit]:
    """Sort commits that come newest first. A merge directly follows the commits that it brings."""
    unsorted = {commit.id: commit for commit in commits}
    ordered = []
    stack = list(reversed(commits))
    while stack:
        parents = [id for id in stack[-1].parents if id in unsorted]
        if parents:
            stack.append(unsorted[parents[0]])
            continue
        commit = stack.pop()
        if commit.id in unsorted:
            ordered.append(unsorted.pop(commit.id))
    return ordered


def _count_commits(repository: Repository, revisions: str) -> int:
    return int(repository.text("rev-list", "--count", revisions, "--"))


def _possible_bases(repository: Repository) -> list[str]:
    current = repository.try_run("symbolic-ref", "--quiet", "HEAD")
    upstream = repository.try_run("rev-parse", "--symbolic-full-name", "@{upstream}")
    default = default_branch(repository)
    name = _branch_name(repository, default)
    if current == f"refs/heads/{name}" or default == "HEAD":
        return [upstream or "HEAD"]  # What is not pushed yet.

    bases = [default, f"refs/heads/{name}"]
    for remote in remotes(repository):
        bases += [f"refs/remotes/{remote}/HEAD", f"refs/remotes/{remote}/{name}"]
    if current and upstream and not _is_push_target(repository, upstream, current):
        bases.insert(0, upstream)
    return bases


def _is_push_target(repository: Repository, upstream: str, branch: str) -> bool:
    """Return whether `upstream` is where `branch` is pushed to, rather than the branch it started from."""
    if _branch_name(repository, upstream) == _branch_name(repository, branch):
        return True
    last_update = repository.try_run("log", "--walk-reflogs", "-1", "--format=%gs", upstream, "--")
    return last_update == "update by push"


def _branch_name(repository: Repository, ref: str) -> str:
    for remote in remotes(repository):
        ref = ref.removeprefix(f"refs/remotes/{remote}/")
    return ref.removeprefix("refs/heads/")
