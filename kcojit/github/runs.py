"""Which pull request a workflow run belongs to, and whether the run is still the last word on it."""

from itertools import islice

from kcojit.github.client import PAGE_SIZE
from kcojit.github.faults import unless_missing
from kcojit.github.merge_queue import parse_queue_branch
from kcojit.github.project import Project
from kcojit.github.records import PullRequest, Run

_MAX_SEARCHED_PULLS = 3000


def pulls_of(project: Project, run: Run) -> list[PullRequest]:
    """The open pull requests whose head the run tested. One branch may be proposed to several bases.

    The run's own list of them is empty for forks, and otherwise holds mere namesakes too.
    """
    if run.is_queued:
        entry = parse_queue_branch(run.head_branch)
        return [pull] if entry and (pull := project.pull(entry.number)).is_open else []
    if not run.head_owner or not run.head_branch:
        return []
    return [pull for pull in _pulls_from_branch(project, run) if pull.head_sha == run.head_sha]


def _pulls_from_branch(project: Project, run: Run) -> list[PullRequest]:
    filtered = project.open_pulls(head=f"{run.head_owner}:{run.head_branch}")
    if pulls := [pull for pull in filtered if pull.source == run.source]:
        return pulls

    # The filter can miss when one owner has several forks. Runs of other events mostly have no pull request.
    limit = _MAX_SEARCHED_PULLS if run.event.startswith("pull_request") else PAGE_SIZE
    unfiltered = islice(project.open_pulls(sort="updated", direction="desc"), limit)
    return [pull for pull in unfiltered if pull.source == run.source]


def recent_runs(project: Project, workflow_id: int, **filters: str) -> list[Run]:
    """A workflow's newest runs and the newest that match `filters`, newest first.

    A filtered listing reaches further back, but comes from a search index that may be days out of date.
    """
    runs: dict[int, Run] = {}
    for listing in (project.runs(workflow_id, **filters), project.runs(workflow_id)):
        for run in islice(listing, PAGE_SIZE):
            runs[run.id] = run
    return sorted(runs.values(), key=lambda run: run.order, reverse=True)


def is_overruled(project: Project, run: Run) -> bool:
    """Whether the same workflow has a later verdict on this commit or, if `run` is green, a standing red one.

    A workflow that runs on both `push` and `pull_request` has two verdicts on each commit.
    """
    latest = {run.event: run}
    with unless_missing():  # The workflow may have been deleted since.
        for other in recent_runs(project, run.workflow_id, head_sha=run.head_sha):
            is_same_commit = other.source == run.source and other.head_sha == run.head_sha
            is_later = other.order >= latest.get(other.event, other).order
            if is_same_commit and other.has_verdict and is_later:
                latest[other.event] = other
    if latest[run.event].order > run.order:
        return True
    return not run.has_failed and any(other.has_failed for other in latest.values())
