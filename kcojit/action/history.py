"""Fetching an event's commits, the model, and no more history than exact scores need.

An event's base may lag behind the branch, and the branch may have been reset or may hold the change by now.
So several commits are candidates, and the one that leaves the fewest commits to score is the real base.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kcojit.action.clone import WHOLE_HISTORY, Clone
from kcojit.action.job import ActionJob, annotate
from kcojit.errors import KcojitError
from kcojit.git.commits import find_commit, find_frontier, read_history
from kcojit.git.repository import GitError, Repository
from kcojit.github.api import Json
from kcojit.github.runs import parse_queue_branch
from kcojit.risk.store import LoadedModel, load_newest, refspec_for
from kcojit.settings import Settings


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
    commits = f"{head}..{base}"
    descendants = set(repository.text("rev-list", "--ancestry-path", commits, "--").split())
    if not descendants:
        return base

    for commit in repository.text("rev-list", "--first-parent", commits, "--").split():
        if commit not in descendants:
            return commit
        base = commit
    return repository.text("rev-parse", f"{base}^")


_FIRST_DEPTH = 50
_LATER_DEPTHS = (1000, WHOLE_HISTORY)


class CommitRange(NamedTuple):
    bases: list[str]  # The candidates for its base. Settings come from the first.
    head: str
    title: str | None = None


def fetch_range(job: ActionJob, clone: Clone) -> CommitRange | None:
    """The event's head and its possible bases, or None if it deletes a branch."""
    event = job.event
    if pull := event.get("pull_request"):
        return _fetch_pull(job, clone, pull)
    if group := event.get("merge_group"):
        # The group's base is the entry ahead of it in the queue, if there is one.
        clone.fetch_commits(group["base_sha"], group["head_sha"], depth=_FIRST_DEPTH)
        return CommitRange([group["base_sha"]], group["head_sha"])
    if event.get("deleted"):
        return None
    return _fetch_push(job, clone)


def _fetch_pull(job: ActionJob, clone: Clone, pull: Json) -> CommitRange:
    """The bases are the branch's tip, the base of GitHub's test merge, and the base in the event."""
    head, event_base = pull["head"]["sha"], pull["base"]["sha"]

    bases = []
    ref = f"refs/heads/{pull['base']['ref']}"
    try:
        bases.append(clone.fetch_branch(ref, head, depth=_FIRST_DEPTH))
    except GitError:
        if clone.has_ref(ref):  # Otherwise the branch was deleted after the event.
            raise
        clone.fetch_commits(head, depth=_FIRST_DEPTH)

    merge = job.variables.get("GITHUB_SHA")
    if merge and _fetch_if_exists(clone, merge) and find_commit(clone.repository, f"{merge}^2") == head:
        bases.append(clone.repository.text("rev-parse", f"{merge}^1"))

    if _fetch_if_exists(clone, event_base):
        bases.append(event_base)
    if not bases:
        raise GitError(f"the base branch {ref} no longer exists. Give the pull request another base.")
    return CommitRange(list(dict.fromkeys(bases)), head, pull["title"])


def _fetch_if_exists(clone: Clone, commit: str) -> bool:
    """Fetch a commit that a force push may have removed, and return whether the clone has it."""
    if not find_commit(clone.repository, commit):
        with suppress(GitError):
            clone.fetch_commits(commit, depth=_FIRST_DEPTH)
    return bool(find_commit(clone.repository, commit))


def _fetch_push(job: ActionJob, clone: Clone) -> CommitRange:
    """A new or rewritten branch, like a tag, is compared with the default branch."""
    head, before = job["GITHUB_SHA"], job.event.get("before", "")
    if entry := parse_queue_branch(job.event.get("ref")):
        before = entry.parent
    if before.strip("0") and not job.event.get("forced"):
        with suppress(GitError):
            clone.fetch_commits(before, head, depth=_FIRST_DEPTH)
            return CommitRange([before], head)
    return CommitRange([clone.fetch_branch(job.default_ref, head, depth=_FIRST_DEPTH)], head)


def base_settings(clone: Clone, commits: CommitRange) -> Settings:
    try:
        return clone.settings_at(commits.bases[0])
    except KcojitError as error:
        # Failing here would fail the very pull request that mends the file.
        annotate("warning", f"the base branch's settings are ignored: {error}")
        return Settings()


def fetch_model(clone: Clone, settings: Settings) -> LoadedModel:
    try:
        clone.fetch(refspec_for(settings.model_ref))
    except GitError as error:
        return LoadedModel(None, "none", [f"the published model is out of reach: {error}"])
    return load_newest(clone.repository)


def deepen(clone: Clone, commits: CommitRange, loaded: LoadedModel) -> None:
    for depth in _LATER_DEPTHS if loaded.model else [WHOLE_HISTORY]:
        if _is_deep_enough(clone.repository, commits, loaded):
            return
        clone.fetch_commits(*commits.bases, commits.head, depth=depth)


def _is_deep_enough(repository: Repository, commits: CommitRange, loaded: LoadedModel) -> bool:
    """Whether the clone reaches back to the fork point, and to commits that the model knows."""
    if not repository.shallow_boundary or not loaded.model:
        return not repository.shallow_boundary
    known = find_frontier(repository, [commits.head], loaded.model.history_index.graph.__contains__) or ()
    needed = [commit.id for commit in read_history(repository, [commits.head], excluding=known)]
    for candidate in commits.bases:
        for base in {candidate, before_merge(repository, commits.head, candidate)}:
            needed += repository.text("rev-list", f"{base}...{commits.head}", "--").split()
    return repository.shallow_boundary.isdisjoint(needed)
