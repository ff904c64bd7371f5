"""The job's connection to GitHub's API."""

from kcojit.action.job import ActionJob
from kcojit.errors import KcojitError
from kcojit.github.api import RepoApi
from kcojit.github.client import Client
from kcojit.github.comments import Commenter
from kcojit.github.transport import Transport


def connect(job: ActionJob, *, retry_budget: float, transport: Transport | None = None) -> RepoApi:
    url = job["GITHUB_API_URL"]
    client = Client(url, lambda: job.inputs.token, retry_budget=retry_budget, transport=transport)
    return RepoApi(client, job["GITHUB_REPOSITORY"])


def commenter_for(job: ActionJob, api: RepoApi, *, settle_seconds: float = 0) -> Commenter:
    if not job.inputs.login:
        raise KcojitError(
            "with a token of your own, kcojit cannot tell which comments are its own. "
            "Set the input 'login' to the token's account, such as 'my-app[bot]'."
        )
    return Commenter(api, job.inputs.login, settle_seconds)
