"""Fetching what an event proposes, the model, and no more history than exact scores need."""

from contextlib import suppress
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.commits import find_frontier, read_history
from kcojit.git.repository import GitError, Repository
from kcojit.github.action.clone import WHOLE_HISTORY, Clone
from kcojit.github.action.job import Job
from kcojit.github.action.logs import annotate
from kcojit.push.refspec import refspec_for
from kcojit.risk.store import Stored, load_newest
from kcojit.settings import Settings

_FIRST_DEPTH = 50
_LATER_DEPTHS = (1000, WHOLE_HISTORY)


class Span(NamedTuple):
    base: str
    head: str
    title: str | None = None


def fetch_span(job: Job, clone: Clone) -> Span | None:
    """The event's base and head, or None if it deletes a branch."""
    event = job.event
    if pull := event.get("pull_request"):
        span = Span(pull["base"]["sha"], pull["head"]["sha"], pull["title"])
    elif group := event.get("merge_group"):
        span = Span(group["base_sha"], group["head_sha"])
    elif event.get("deleted"):
        return None
    else:
        return _fetch_push(job, clone)
    clone.fetch_commits(span.base, span.head, depth=_FIRST_DEPTH)
    return span


def _fetch_push(job: Job, clone: Clone) -> Span:
    """A new or rewritten branch, like a tag, is compared with the default branch."""
    head, before = job["GITHUB_SHA"], job.event.get("before", "")
    if before.strip("0") and not job.event.get("forced"):
        with suppress(GitError):
            clone.fetch_commits(before, head, depth=_FIRST_DEPTH)
            return Span(before, head)
    clone.fetch_commits(head, depth=_FIRST_DEPTH)
    return Span(clone.fetch_branch(job.default_ref, depth=_FIRST_DEPTH), head)


def base_settings(clone: Clone, span: Span) -> Settings:
    try:
        return clone.settings_at(span.base)
    except KcojitError as error:
        # Failing here would fail the very pull request that mends the file.
        annotate("warning", f"the base branch's settings are ignored: {error}")
        return Settings()


def fetch_model(clone: Clone, settings: Settings) -> Stored:
    try:
        clone.fetch(refspec_for(settings.model_ref))
    except GitError as error:
        return Stored(None, "none", [f"the published model is out of reach: {error}"])
    return load_newest(clone.repository)


def deepen(clone: Clone, span: Span, stored: Stored) -> None:
    for depth in _LATER_DEPTHS if stored.model else [WHOLE_HISTORY]:
        if _is_deep_enough(clone.repository, span, stored):
            return
        clone.fetch_commits(span.base, span.head, depth=depth)


def _is_deep_enough(repository: Repository, span: Span, stored: Stored) -> bool:
    """Whether the clone reaches back to the fork point, and to commits that the model knows."""
    if not repository.shallow_boundary or not stored.model:
        return not repository.shallow_boundary
    known = find_frontier(repository, [span.head], stored.model.ledger.graph.__contains__) or ()
    needed = [commit.id for commit in read_history(repository, [span.head], excluding=known)]
    needed += repository.text("rev-list", f"{span.base}...{span.head}", "--").split()
    return repository.shallow_boundary.isdisjoint(needed)
