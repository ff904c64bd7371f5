"""The `diagnose` command: handle the finished run of a `workflow_run` event."""

from kcojit.action.connection import commenter_for, connect
from kcojit.action.job import ActionJob
from kcojit.action.log import log
from kcojit.errors import KcojitError
from kcojit.github.api import WorkflowRun
from kcojit.github.workflow_run import handle_workflow_run

_RETRY_BUDGET = 600
_SETTLE_SECONDS = 2  # Several workflows often finish together, and each has a job of its own here.


def run(job: ActionJob) -> int:
    finished = job.event.get("workflow_run")
    if not finished:
        raise KcojitError(
            "there is no run to diagnose. Use 'diagnose' in a workflow that runs on 'workflow_run'."
        )
    api = connect(job, retry_budget=_RETRY_BUDGET)
    commenter = commenter_for(job, api, settle_seconds=_SETTLE_SECONDS)
    report = handle_workflow_run(commenter, WorkflowRun.from_json(finished))
    for line in report.log:
        log(line)
    for summary in report.summaries:
        job.summarise(summary)
    return 0
