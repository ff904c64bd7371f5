"""Fetching an event's commits, the model, and no more history than exact scores need.

An event's base may lag behind the branch, and the branch may have been reset or may hold the change by now.
So several commits are candidates, and the one that leaves the fewest commits to score is the real base.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from kcojit.action.clone import WHOLE_HISTORY, Clone
from kcojit.action.job import ActionJob
from kcojit.action.log import annotate
from kcojit.errors import KcojitError
from kcojit.git.commits import find_commit, find_frontier, read_history
from kcojit.git.repository import GitError, Repository
from kcojit.github.api import Json
from kcojit.github.runs import parse_queue_branch
from kcojit.review.undone_fixes import present_commits
from kcojit.risk.store import LoadedModel, load_newest, refspec_for
from kcojit.settings import Settings

_FIRST_DEPTH = 50
_LATER_DEPTHS = (1000, WHOLE_HISTORY)


class CommitRange(NamedTuple):
    bases: list[str]  # The candidates for its base. Settings come from the first.
    head: str
    title: str | None = None


def fetch_range(job: ActionJob, clone: Clone) -> CommitRange | None:
    """Fetch the event's head and its possible bases. Return None if the event deletes a branch."""
    event = job.event
    if event.get("pull_request"):
        return _fetch_pull(job, clone, event["pull_request"])
    if event.get("merge_group"):
        group = event["merge_group"]
        # The group's base is the entry ahead of it in the queue, if there is one.
        clone.fetch_commits(group["base_sha"], group["head_sha"], depth=_FIRST_DEPTH)
        return CommitRange([group["base_sha"]], group["head_sha"])
    if event.get("deleted"):
        return None
    return _fetch_push(job, clone)


def read_settings(clone: Clone, commits: CommitRange) -> Settings:
    """Return the base branch's settings. The change itself can only add paths to watch."""
    try:
        settings = clone.settings_at(commits.bases[0])
    except KcojitError as error:
        # An error here would also fail the pull request that fixes the file.
        annotate("warning", f"the base branch's settings are ignored: {error}")
        settings = Settings()
    with suppress(KcojitError):
        settings = replace(settings, watch=[*settings.watch, *clone.settings_at(commits.head).watch])
    return settings


def fetch_fixes(clone: Clone, ids: Sequence[str]) -> None:
    """Fetch the fixes that lie beyond the history of a shallow clone, each with its parent."""
    if not ids:
        return
    missing = set(ids).difference(present_commits(clone.repository, ids))
    try:
        if missing:
            clone.fetch_commits(*sorted(missing), depth=2)
    except GitError as error:
        annotate("warning", f"cannot fetch older fixes, so the change is not checked against them: {error}")


def fetch_model(clone: Clone, settings: Settings) -> LoadedModel:
    try:
        clone.fetch(refspec_for(settings.model_ref))
    except GitError as error:
        return LoadedModel(None, "none", [f"cannot fetch the published model: {error}"])
    return load_newest(clone.repository)


def deepen(clone: Clone, commits: CommitRange, loaded: LoadedModel) -> None:
    """Fetch more history until the scores are exact. Without a model, that takes all of it."""
    depths = _LATER_DEPTHS if loaded.model else (WHOLE_HISTORY,)
    for depth in depths:
        if _is_deep_enough(clone.repository, commits, loaded):
            return
        clone.fetch_commits(*commits.bases, commits.head, depth=depth)


def nearest_base(repository: Repository, head: str, candidates: Sequence[str]) -> str:
    """Return the first candidate that leaves the fewest commits to score, but at least one."""
    distances = {}
    for candidate in candidates:
        base = _before_merge(repository, head, candidate)
        distance = int(repository.text("rev-list", "--count", f"{base}..{head}", "--"))
        if distance:
            distances[base] = distance
    return min(distances, key=distances.__getitem__, default=candidates[0])


def _fetch_pull(job: ActionJob, clone: Clone, pull: Json) -> CommitRange:
    """Fetch the head and three bases: the branch's tip, the base of the test merge, and the event's."""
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
    head = job["GITHUB_SHA"]
    before = job.event.get("before", "")
    entry = parse_queue_branch(job.event.get("ref"))
    if entry:
        before = entry.parent
    if before.strip("0") and not job.event.get("forced"):
        with suppress(GitError):
            clone.fetch_commits(before, head, depth=_FIRST_DEPTH)
            return CommitRange([before], head)
    default_tip = clone.fetch_branch(job.default_ref, head, depth=_FIRST_DEPTH)
    return CommitRange([default_tip], head)


def _before_merge(repository: Repository, head: str, base: str) -> str:
    """Return `base` as it was before `head` was merged into it, if that has happened."""
    revisions = f"{head}..{base}"
    descendants = set(repository.text("rev-list", "--ancestry-path", revisions, "--").split())
    if not descendants:
        return base

    for commit in repository.text("rev-list", "--first-parent", revisions, "--").split():
        if commit not in descendants:
            return commit
        base = commit
    return repository.text("rev-parse", f"{base}^")


def _is_deep_enough(repository: Repository, commits: CommitRange, loaded: LoadedModel) -> bool:
    """Whether the clone reaches back to the fork point, and to commits that the model knows."""
    if not repository.shallow_boundary:
        return True
    if not loaded.model:
        return False

    known = find_frontier(repository, [commits.head], loaded.model.history_index.graph.__contains__) or ()
    needed = [commit.id for commit in read_history(repository, [commits.head], excluding=known)]
    for candidate in commits.bases:
        for base in {candidate, _before_merge(repository, commits.head, candidate)}:
            needed += repository.text("rev-list", f"{base}...{commits.head}", "--").split()
    return repository.shallow_boundary.isdisjoint(needed)
