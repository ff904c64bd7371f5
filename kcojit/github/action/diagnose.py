"""`diagnose`: answer the run that a `workflow_run` event announces."""

from kcojit.errors import KcojitError
from kcojit.github.action.connection import commenter_of
from kcojit.github.action.job import Job
from kcojit.github.action.logs import log
from kcojit.github.diagnosing import answer_run
from kcojit.github.records import Run

_PATIENCE = 600
_SETTLE = 2  # Several workflows often finish together, and each has a job of its own here.


def run(job: Job) -> int:
    if not (finished := job.event.get("workflow_run")):
        raise KcojitError(
            "there is no run to diagnose. Use 'diagnose' in a workflow that runs on 'workflow_run'."
        )
    outcome = answer_run(commenter_of(job, patience=_PATIENCE, settle=_SETTLE), Run.from_json(finished))
    for line in outcome.log:
        log(line)
    for diagnosis in outcome.diagnoses:
        job.summarise(diagnosis)
    return 0
