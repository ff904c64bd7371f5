"""Which pull request a workflow run belongs to, and whether the run is still the last word on it."""

import re
from itertools import islice

from kcojit.github.client import PAGE_SIZE
from kcojit.github.faults import unless_missing
from kcojit.github.project import Project
from kcojit.github.records import PullRequest, Run

_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-(\d{1,10})-[0-9a-f]+")


def pulls_of(project: Project, run: Run) -> list[PullRequest]:
    """The open pull requests whose head the run tested. One branch may be proposed to several bases.

    The run's own list of them is empty for forks, and otherwise holds mere namesakes too.
    """
    if run.is_queued:
        queued = _QUEUE_BRANCH.fullmatch(run.head_branch or "")
        return [pull] if queued and (pull := project.pull(int(queued[1]))).is_open else []
    if not run.head_owner or not run.head_branch:
        return []
    return [
        pull
        for pull in project.open_pulls(run.head_owner, run.head_branch)
        if (pull.head_repository_id, pull.head_sha) == (run.head_repository_id, run.head_sha)
    ]


def is_overruled(project: Project, run: Run) -> bool:
    """Whether the same workflow has a later verdict on this commit or, if `run` is green, a standing red one.

    A workflow that runs on both `push` and `pull_request` has two verdicts on each commit.
    """
    latest = {run.event: run}
    with unless_missing():  # The workflow may have been deleted since.
        for other in islice(project.runs(run.workflow_id, head_sha=run.head_sha), PAGE_SIZE):
            is_later = other.order >= latest.get(other.event, other).order
            if other.source == run.source and other.has_verdict and is_later:
                latest[other.event] = other
    if latest[run.event].order > run.order:
        return True
    return not run.has_failed and any(other.has_failed for other in latest.values())
