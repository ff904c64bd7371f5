"""`diagnose`: answer the run that a `workflow_run` event announces."""

from kcojit.action.connection import commenter_of
from kcojit.action.job import ActionJob, log
from kcojit.errors import KcojitError
from kcojit.github.api import WorkflowRun
from kcojit.github.workflow_run import handle_workflow_run

_RETRY_BUDGET = 600
_SETTLE_SECONDS = 2  # Several workflows often finish together, and each has a job of its own here.


def run(job: ActionJob) -> int:
    if not (finished := job.event.get("workflow_run")):
        raise KcojitError(
            "there is no run to diagnose. Use 'diagnose' in a workflow that runs on 'workflow_run'."
        )
    outcome = handle_workflow_run(
        commenter_of(job, retry_budget=_RETRY_BUDGET, settle_seconds=_SETTLE_SECONDS),
        WorkflowRun.from_json(finished),
    )
    for line in outcome.log:
        log(line)
    for diagnosis in outcome.diagnoses:
        job.summarise(diagnosis)
    return 0
