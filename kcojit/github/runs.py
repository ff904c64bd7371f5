"""Which pull request and commit a workflow run tested, and whether a newer run exists."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from kcojit.github.api import Comparison, PullRequest, RepoApi, WorkflowRun
from kcojit.github.client import PAGE_SIZE, GitHubError, ignore_not_found

_MAX_SEARCHED_PULLS = 3000
_QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d{1,10})-([0-9a-f]+)")


class QueueEntry(NamedTuple):
    number: int  # The pull request's number.
    parent: str  # The commit that it builds on: the entry ahead, or else the tip of the base branch.


def parse_queue_branch(branch: str | None) -> QueueEntry | None:
    match = _QUEUE_BRANCH.fullmatch(branch or "")
    if not match:
        return None
    return QueueEntry(int(match[1]), match[2])


def find_pulls(api: RepoApi, run: WorkflowRun) -> list[PullRequest]:
    """Return the open pull requests whose head the run tested.

    One branch may have several. The run's own list is of no use: it is empty for forks, and it includes
    other pull requests whose branch has the same name.
    """
    if run.is_queued:
        entry = parse_queue_branch(run.head_branch)
        if entry is None:
            return []
        pull = api.pull(entry.number)
        return [pull] if pull.is_open else []
    if not run.head_owner or not run.head_branch:
        return []
    return [pull for pull in _pulls_from_branch(api, run) if pull.head_sha == run.head_sha]


def recent_runs(api: RepoApi, workflow_id: int, **filters: str) -> list[WorkflowRun]:
    """Return a workflow's newest runs and the newest that match `filters`, newest first.

    A filtered listing reaches further back, but comes from a search index that may be days out of date.
    """
    runs: dict[int, WorkflowRun] = {}
    for listing in (api.runs(workflow_id, **filters), api.runs(workflow_id)):
        for run in islice(listing, PAGE_SIZE):
            runs[run.id] = run
    return sorted(runs.values(), key=lambda run: run.order, reverse=True)


def is_superseded(api: RepoApi, run: WorkflowRun) -> bool:
    """Whether the same workflow has a later result for this commit, or still fails though `run` passed.

    A workflow that runs on both `push` and `pull_request` has two results for each commit.
    """
    latest = {run.event: run}
    with ignore_not_found():  # The workflow may have been deleted since.
        for other in recent_runs(api, run.workflow_id, head_sha=run.head_sha):
            is_same_commit = other.source == run.source and other.head_sha == run.head_sha
            is_later = other.order >= latest.get(other.event, other).order
            if is_same_commit and other.has_result and is_later:
                latest[other.event] = other
    if latest[run.event].order > run.order:
        return True
    return not run.has_failed and any(other.has_failed for other in latest.values())


@dataclass
class TestedCommit:
    """The head of a pull request, its merge with the base branch, or its entry in a merge queue."""

    api: RepoApi
    pull: PullRequest
    run: WorkflowRun
    id: str  # It may be abbreviated.

    @property
    def is_head(self) -> bool:
        return self.pull.head_sha.startswith(self.id)

    @cached_property
    def comparison(self) -> Comparison:
        """The pull request's own changes, with the line numbers of this commit."""
        return self.api.compare(self._parent or self.pull.base_branch, self.id)

    @property
    def base(self) -> str:
        """The id of the commit that holds everything in this one except the pull request."""
        return self._parent or self.comparison.merge_base

    @cached_property
    def _parent(self) -> str | None:
        """The commit that GitHub put the pull request on. The base branch may have moved since."""
        if self.is_head:
            return None

        with suppress(GitHubError):  # GitHub lacks a commit that the job made itself.
            parents = self.api.parents(self.id)
            if parents[1:] == [self.pull.head_sha]:
                return parents[0]

        # A merge queue that squashes or rebases leaves no merge commit.
        entry = parse_queue_branch(self.run.head_branch)
        if self.run.is_queued and entry:
            return entry.parent
        return None


def _pulls_from_branch(api: RepoApi, run: WorkflowRun) -> list[PullRequest]:
    filtered = api.open_pulls(head=f"{run.head_owner}:{run.head_branch}")
    pulls = [pull for pull in filtered if pull.source == run.source]
    if pulls:
        return pulls

    # The filter can miss when one owner has several forks. Runs of other events mostly have no pull request.
    limit = _MAX_SEARCHED_PULLS if run.event.startswith("pull_request") else PAGE_SIZE
    unfiltered = islice(api.open_pulls(sort="updated", direction="desc"), limit)
    return [pull for pull in unfiltered if pull.source == run.source]
