"""The job's way to GitHub's API."""

from kcojit.action.job import Job
from kcojit.errors import KcojitError
from kcojit.github.api import Project
from kcojit.github.client import Client
from kcojit.github.comments import Commenter


def connect(job: Job, *, patience: float) -> Project:
    client = Client(job["GITHUB_API_URL"], lambda: job.inputs.token, patience=patience)
    return Project(client, job["GITHUB_REPOSITORY"])


def commenter_of(job: Job, *, patience: float, settle: float = 0) -> Commenter:
    if not job.inputs.login:
        raise KcojitError(
            "with a token of your own, kcojit cannot tell which comments are its own. "
            "Set the input 'login' to the token's account, such as 'my-app[bot]'."
        )
    return Commenter(connect(job, patience=patience), job.inputs.login, settle)
