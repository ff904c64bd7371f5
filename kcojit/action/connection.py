"""The job's way to GitHub's API."""

from kcojit.action.job import ActionJob
from kcojit.errors import KcojitError
from kcojit.github.api import RepoApi
from kcojit.github.client import Client
from kcojit.github.comments import Commenter


def connect(job: ActionJob, *, retry_budget: float) -> RepoApi:
    client = Client(job["GITHUB_API_URL"], lambda: job.inputs.token, retry_budget=retry_budget)
    return RepoApi(client, job["GITHUB_REPOSITORY"])


def commenter_of(job: ActionJob, *, retry_budget: float, settle_seconds: float = 0) -> Commenter:
    if not job.inputs.login:
        raise KcojitError(
            "with a token of your own, kcojit cannot tell which comments are its own. "
            "Set the input 'login' to the token's account, such as 'my-app[bot]'."
        )
    return Commenter(connect(job, retry_budget=retry_budget), job.inputs.login, settle_seconds)
