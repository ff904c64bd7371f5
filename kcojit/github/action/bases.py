"""Choosing the commit that a change is compared with.

An event's base may lag behind the branch, and the branch may have been reset or may hold the change by now.
So several commits are candidates, and the one that leaves the fewest commits to score is the real base.
"""

from collections.abc import Sequence

from kcojit.git.repository import Repository


def nearest_base(repository: Repository, head: str, candidates: Sequence[str]) -> str:
    """The first of the candidates that leave the fewest commits to score, but at least one."""
    distances = {}
    for candidate in candidates:
        base = before_merge(repository, head, candidate)
        if distance := int(repository.text("rev-list", "--count", f"{base}..{head}", "--")):
            distances[base] = distance
    return min(distances, key=distances.__getitem__, default=candidates[0])


def before_merge(repository: Repository, head: str, base: str) -> str:
    """The base as it was before `head` was merged into it, or `base` itself if that has not happened."""
    span = f"{head}..{base}"
    descendants = set(repository.text("rev-list", "--ancestry-path", span, "--").split())
    if not descendants:
        return base

    for commit in repository.text("rev-list", "--first-parent", span, "--").split():
        if commit not in descendants:
            return commit
        base = commit
    return repository.text("rev-parse", f"{base}^")
