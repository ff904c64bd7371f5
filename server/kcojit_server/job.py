"""A job, which is one attempt of a workflow run, and the errors that can stop it.

Its JSON is a stored format. A later release may add fields that have defaults, and nothing else.
"""

import json
import re
import traceback
from dataclasses import asdict, dataclass, fields
from enum import Enum, auto
from typing import Any, Self
from urllib.parse import quote

from kcojit.errors import KcojitError
from kcojit.github.api import Json, PullRequest, WorkflowRun
from kcojit.github.client import GitHubError, TransientError

FORMAT = 1
_REPOSITORY = re.compile(r"[\w-]+/(?!\.\.?$)[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Job:
    delivery: str
    installation: int
    repository: str
    repository_id: int
    run: WorkflowRun
    turn: int = 1  # How many times it has been queued.
    faults: int = 0
    crashes: int = 0
    joined_lane: str = ""  # A merge queue's run has a branch of its own, so it joins its pull request's lane.

    @classmethod
    def from_event(cls, delivery: str, event: Json) -> Self:
        """Raises `ValueError` if the event is not as GitHub sends it."""
        try:
            repository, run = event["repository"], WorkflowRun.from_json(event["workflow_run"])
            job = cls(delivery, event["installation"]["id"], repository["full_name"], repository["id"], run)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("a field is missing") from error
        if not (_is_well_typed(job) and _is_well_typed(run) and _REPOSITORY.fullmatch(job.repository)):
            raise ValueError("a field is of the wrong kind")
        json.dumps(job.encode(), ensure_ascii=False).encode()  # No database takes half a surrogate pair.
        return job

    @classmethod
    def decode(cls, data: Json) -> Self:
        if data["format"] > FORMAT:
            raise KcojitError("a later release stored this job. Upgrade kcojit, then retry it.")
        return cls(**_known(cls, {**data, "run": WorkflowRun(**_known(WorkflowRun, data["run"]))}))

    def encode(self) -> Json:
        return {"format": FORMAT, **asdict(self)}

    @property
    def id(self) -> str:
        return f"{self.repository_id}-{self.run.id}-{self.run.attempt}"

    @property
    def lane(self) -> str:
        """Jobs of one lane run one at a time, since they write to the same comments."""
        return self.joined_lane or self.lane_of(self.run)

    def lane_of(self, source: WorkflowRun | PullRequest) -> str:
        return f"{self.repository_id}-{source.head_repository_id}-{quote(source.head_branch or '')}"

    def __str__(self) -> str:
        return f"job={self.id} delivery={self.delivery} repository={self.repository} run={self.run.id}"


def _is_well_typed(record: Any) -> bool:
    return all(isinstance(getattr(record, name), kind) for name, kind in type(record).__annotations__.items())


def _known(record: Any, data: Json) -> dict[str, Any]:
    return {field.name: data[field.name] for field in fields(record) if field.name in data}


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
    wait: float = 0  # The seconds that GitHub asked for.

    @classmethod
    def of(cls, error: Exception) -> Self:
        if not isinstance(error, KcojitError):
            # Its message may quote private code, and a reason is logged and stored.
            place = traceback.extract_tb(error.__traceback__)[-1]
            return cls(
                ErrorKind.CRASH,
                f"{type(error).__name__} at {place.filename}:{place.lineno}. Please report it.",
            )
        if isinstance(error, TransientError):
            return cls(
                ErrorKind.RATE_LIMIT if error.is_rate_limit else ErrorKind.OUTAGE,
                str(error),
                error.retry_after,
            )
        is_login = isinstance(error, GitHubError) and error.status == 401
        return cls(ErrorKind.LOGIN if is_login else ErrorKind.PERMANENT, str(error))
