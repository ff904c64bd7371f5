"""A job, which is one attempt of a workflow run, its access to GitHub, and the errors that stop it.

A job's JSON is a stored format. A later release may add fields that have defaults, and nothing else.
"""

import json
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import Enum, auto
from typing import Annotated, Self
from urllib.parse import quote

import msgspec

from kcojit.errors import KcojitError
from kcojit.github.api import Json, PullRequest, WorkflowRun
from kcojit.github.client import Client, GitHubError, TransientError
from kcojit.retry import RetryPolicy

FORMAT = 1

_TIMEOUT = 15  # GitHub itself gives up on a request after ten seconds.
_QUICK_RETRY = RetryPolicy(first_delay=0.1, max_attempts=3, growth=5)
_RepositoryName = Annotated[str, msgspec.Meta(pattern=r"(?a)\A[\w-]+/(?!\.\.?\Z)[\w.-]+\Z")]


class Job(msgspec.Struct, frozen=True):
    """A `name=` gives the stored name of a field, which must not change."""

    delivery: str
    installation: int
    repository: _RepositoryName
    repository_id: int
    run: WorkflowRun
    times_queued: int = msgspec.field(default=1, name="turn")
    errors: int = msgspec.field(default=0, name="faults")
    crashes: int = 0
    # A merge queue's run has a branch of its own, so it uses the partition of its pull request.
    pull_partition_key: str = msgspec.field(default="", name="joined_lane")

    @classmethod
    def from_event(cls, delivery: str, event: Json) -> Self:
        """Create the job for a `workflow_run` event. Raise `ValueError` if the event is invalid."""
        try:
            data = {
                "delivery": delivery,
                "installation": event["installation"]["id"],
                "repository": event["repository"]["full_name"],
                "repository_id": event["repository"]["id"],
                "run": asdict(WorkflowRun.from_json(event["workflow_run"])),
            }
            job = msgspec.convert(data, cls)
        except (LookupError, TypeError, AttributeError, msgspec.ValidationError) as error:
            raise ValueError("a field is missing or invalid") from error
        json.dumps(data, ensure_ascii=False).encode()  # This rejects lone surrogates, as databases do.
        return job

    @classmethod
    def decode(cls, data: Json) -> Self:
        if data["format"] > FORMAT:
            raise KcojitError("a later release stored this job. Upgrade kcojit, then retry it.")
        return msgspec.convert(data, cls)

    def encode(self) -> Json:
        return {"format": FORMAT, **msgspec.to_builtins(self)}

    @property
    def id(self) -> str:
        return f"{self.repository_id}-{self.run.id}-{self.run.attempt}"

    @property
    def partition_key(self) -> str:
        """Jobs with the same key run one at a time, because they write to the same comments."""
        return self.pull_partition_key or self.partition_key_of(self.run)

    def partition_key_of(self, source: WorkflowRun | PullRequest) -> str:
        return f"{self.repository_id}-{source.head_repository_id}-{quote(source.head_branch or '')}"

    def __str__(self) -> str:
        return f"job={self.id} delivery={self.delivery} repository={self.repository} run={self.run.id}"


@dataclass(frozen=True)
class Access:
    """The credentials of one installation. A worker gets no others."""

    api_url: str
    login: str
    token: str = field(repr=False)
    expires: float


class ErrorKind(Enum):
    OUTAGE = auto()
    RATE_LIMIT = auto()
    LOGIN = auto()
    CRASH = auto()
    PERMANENT = auto()


@dataclass(frozen=True)
class JobError:
    kind: ErrorKind
    reason: str
    retry_after: float = 0  # The seconds that GitHub asked us to wait.

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, TransientError):
            kind = ErrorKind.RATE_LIMIT if error.is_rate_limit else ErrorKind.OUTAGE
            return cls(kind, str(error), error.retry_after)
        if isinstance(error, GitHubError) and error.status == 401:
            return cls(ErrorKind.LOGIN, str(error))
        if isinstance(error, KcojitError):
            return cls(ErrorKind.PERMANENT, str(error))

        # The reason is logged and stored, so it leaves out the message, which may quote private code.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__} at {frame.filename}:{frame.lineno}. Please report it."
        return cls(ErrorKind.CRASH, reason)


def job_client(api_url: str, token: Callable[[], str]) -> Client:
    """Return a client that retries quickly, since a job that is queued again repeats all its requests."""
    return Client(api_url, token, quick_retry=_QUICK_RETRY, timeout=_TIMEOUT)
