"""What a worker's process does."""

from dataclasses import replace

from kcojit.github.comments import Commenter
from kcojit.github.project import Project
from kcojit.github.runs import pulls_of
from kcojit_server.client import BriskClient
from kcojit_server.github_app import Access
from kcojit_server.job import Job
from kcojit_server.setbacks import Setback

HEAVY_MODULES = ("kcojit.github.diagnosing", __name__)

_FAULTS_BEFORE_PLAINER = 10  # About two minutes, after which a comment without the diff beats none.

# The lines to log if all went well, or the job as it must be queued again, or what went wrong.
Answer = list[str] | Job | Setback


def answer(job: Job, access: Access) -> Answer:
    from kcojit.github.diagnosing import answer_run  # Workers have it loaded; the webhook does without.

    project = Project(BriskClient(access.api_url, lambda: access.token), job.repository)
    is_last_try = job.faults >= _FAULTS_BEFORE_PLAINER
    try:
        if job.run.is_queued and not job.joined_lane and (pulls := pulls_of(project, job.run)):
            return replace(job, joined_lane=job.lane_of(pulls[0]))
        return answer_run(Commenter(project, access.login), job.run, is_last_try=is_last_try).log
    except Exception as error:
        return Setback.of(error)
