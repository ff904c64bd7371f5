"""The Action's step before a command that needs packages. This imports only the standard library.

It ends a `diagnose` that has nothing to do, and otherwise asks for the cache.
"""

from contextlib import suppress
from pathlib import Path
from typing import get_type_hints

from kcojit.action.base import is_commit_id
from kcojit.action.cache import request_restore
from kcojit.action.connection import commenter_for, connect
from kcojit.action.event import read_event
from kcojit.action.job import ActionJob
from kcojit.action.log import log
from kcojit.github.api import WorkflowRun
from kcojit.github.pending import has_work
from kcojit.github.transport import UrllibTransport


def run(job: ActionJob) -> int:
    if job.command == "diagnose" and not _may_have_work(job):
        log("nothing to do: this run gives no open pull request a diagnosis, scores or coverage.")
        job.set_outputs({"is-done": "true"})
        return 0
    with suppress(OSError):  # The command can do without the cache.
        request_restore(job)
    return 0


def _may_have_work(job: ActionJob) -> bool:
    try:
        event = read_event(Path(job["GITHUB_EVENT_PATH"]))
        finished = WorkflowRun.from_json(event["workflow_run"])
        if not _is_well_formed(finished):
            return True
        api = connect(job, retry_budget=0, transport=UrllibTransport())
        return has_work(commenter_for(job, api), finished)
    except Exception:  # Whatever it was, `diagnose` will retry it or report it.
        return True


def _is_well_formed(finished: WorkflowRun) -> bool:
    for name, expected in get_type_hints(WorkflowRun).items():
        if not isinstance(getattr(finished, name), expected):
            return False
    return is_commit_id(finished.head_sha)
