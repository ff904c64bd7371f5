"""Turning what users type into commits."""

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository


def find_commit(repository: Repository, revision: str) -> str | None:
    # Two steps, because ':/some words' would swallow a '^{commit}' suffix.
    target = repository.ask("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
    if not target or target.startswith("^"):
        return None
    return repository.ask("rev-parse", "--verify", "--quiet", f"{target}^{{commit}}")


def resolve_commit(repository: Repository, revision: str) -> str:
    """The full id of the commit that `revision` names."""
    if commit := find_commit(repository, revision):
        return commit
    if not repository.ask("rev-list", "--max-count=1", "--all"):
        raise KcojitError("this repository has no commits yet. Make one, then run kcojit again.")
    raise KcojitError(
        f"unknown revision '{revision}'. Name an existing commit, branch or tag, or fetch it first."
    )


def remotes(repository: Repository) -> list[str]:
    """The remotes' names, `origin` first."""
    return sorted(repository.text("remote").split(), key=lambda name: name != "origin")


def default_branch(repository: Repository) -> str:
    """The ref of the default branch: the local branch or its remote twin, whichever has more history."""
    names = remotes(repository)
    advertised = [
        head.removeprefix(f"refs/remotes/{remote}/")
        for remote in names
        if (head := repository.ask("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD"))
    ]
    for branch in (*advertised, "main", "master", "trunk"):
        twins = [f"refs/heads/{branch}", *(f"refs/remotes/{remote}/{branch}" for remote in names[:1])]
        if existing := [ref for ref in twins if find_commit(repository, ref)]:
            return max(existing, key=lambda ref: int(repository.text("rev-list", "--count", ref, "--")))
    return "HEAD"


def default_base(repository: Repository) -> str | None:
    """The short name of the branch that the current work is meant for, or None if they share no history.

    A fork has several copies of the default branch, some of them stale. The base is the one that leaves
    the fewest commits to this branch.
    """
    distances = {}
    for ref in _possible_bases(repository):
        # In a shallow clone without a merge base, the other side's work would pass for ours.
        if repository.ask("merge-base", ref, "HEAD"):
            distances[ref] = int(repository.text("rev-list", "--count", f"{ref}..HEAD", "--"))
    if not distances:
        return None
    return repository.text("rev-parse", "--abbrev-ref", min(distances, key=distances.__getitem__))


def _possible_bases(repository: Repository) -> list[str]:
    current = repository.ask("symbolic-ref", "--quiet", "HEAD")
    upstream = repository.ask("rev-parse", "--symbolic-full-name", "@{upstream}")
    default = default_branch(repository)
    name = _branch_name(repository, default)
    if current == f"refs/heads/{name}" or default == "HEAD":
        return [upstream or "HEAD"]  # What is not pushed yet.

    bases = [default, f"refs/heads/{name}"]
    for remote in remotes(repository):
        bases += [f"refs/remotes/{remote}/HEAD", f"refs/remotes/{remote}/{name}"]
    if current and upstream and not _is_own_copy(repository, upstream, current):
        bases.insert(0, upstream)
    return bases


def _is_own_copy(repository: Repository, upstream: str, branch: str) -> bool:
    """Whether `branch` tracks the place that it is pushed to, rather than the branch it started from."""
    if _branch_name(repository, upstream) == _branch_name(repository, branch):
        return True
    return repository.ask("log", "--walk-reflogs", "-1", "--format=%gs", upstream, "--") == "update by push"


def _branch_name(repository: Repository, ref: str) -> str:
    for remote in remotes(repository):
        ref = ref.removeprefix(f"refs/remotes/{remote}/")
    return ref.removeprefix("refs/heads/")


def select_commits(repository: Repository, expression: str) -> list[str]:
    """The one commit that `expression` names, or those in the range `A..B` or `A...B`, newest first."""
    start, dots, end = expression.partition("..." if "..." in expression else "..")
    if not dots or expression.startswith(":/"):
        return [resolve_commit(repository, expression)]
    ends = [resolve_commit(repository, revision or "HEAD") for revision in (start, end)]
    return repository.text("rev-list", "--topo-order", dots.join(ends), "--").split()


def unpushed_commits(repository: Repository) -> list[str]:
    """The commits of HEAD that no remote has, newest first. Without any remote branch, none count."""
    head = resolve_commit(repository, "HEAD")
    if not repository.text("for-each-ref", "--count=1", "refs/remotes"):
        return []
    return repository.text("rev-list", "--topo-order", head, "--not", "--remotes", "--").split()
