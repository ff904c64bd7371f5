"""The job database: its URL, and the jobs as DBOS workflows.

A job gets a new workflow each time that it is queued.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from dbos import error as dbos_error

from kcojit.errors import KcojitError
from kcojit_server.config import DATABASE_URL, read_variable
from kcojit_server.job import Job

# These names are stored. DBOS runs only the workflows of its own version, so ours must never change.
APPLICATION = "kcojit"
VERSION = "1"
QUEUE = "runs"
WORKFLOW = "answer_run"

SERIALIZER = DBOSPortableJSONSerializer()  # The default is pickle.

_DEFAULT_URL = "sqlite:///kcojit-jobs.sqlite"
_CONNECT_TIMEOUT = "5"
_DONE = ["SUCCESS"]
_FAILED = ["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED", "CANCELLED"]
_UNFINISHED = ["ENQUEUED", "DELAYED", "PENDING"]
_RETENTION = ((_DONE, timedelta(days=7)), (_FAILED, timedelta(days=30)))
_BATCH_SIZE = 200

# With no handler there, DBOS would add its own.
logging.getLogger("dbos").addHandler(logging.NullHandler())


class DatabaseError(KcojitError):
    """The database is unreachable or rejected a statement."""


def database_url() -> str:
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(read_variable(DATABASE_URL) or _DEFAULT_URL)
        kind, name = url.get_backend_name(), url.database
        if kind == "sqlite" and name and name != ":memory:":
            return f"sqlite:///{Path(name).absolute()}"
        if kind in ("postgres", "postgresql") and name:
            if "@" in f"{url.host}{name}":  # The rest of a password, which an error would quote.
                raise KcojitError(f"{DATABASE_URL} has an @ in its password. Write that one as %40.")
            query = {"connect_timeout": _CONNECT_TIMEOUT, **url.query}
            return url.set(drivername="postgresql+psycopg", query=query).render_as_string(hide_password=False)
    # The value is not quoted, since it may hold a password.
    raise KcojitError(
        f"{DATABASE_URL} is not a persistent database. Give postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE."
    )


def existing_database_url() -> str:
    url = database_url()
    file = sqlite_file(url)
    if file and not file.exists():
        raise KcojitError(f"there is no {file}. Run this where 'kcojit serve' runs, or set {DATABASE_URL}.")
    return url


def sqlite_file(url: str) -> Path | None:
    if not url.startswith("sqlite"):
        return None
    return Path(url.removeprefix("sqlite:///"))


@contextmanager
def translate_db_errors() -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, dbos_error.DBOSException) as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise DatabaseError(f"cannot use the job database: {reason}. Check {DATABASE_URL}.") from error


@dataclass(frozen=True)
class FailedJob:
    job: Job
    time: datetime
    reason: str


def enqueue_options(job: Job) -> EnqueueOptions:
    return {
        "workflow_name": WORKFLOW,
        "workflow_id": _workflow_id(job),
        "app_version": VERSION,
        "queue_name": QUEUE,
        "queue_partition_key": job.partition_key,
    }


class JobStore:
    """Its methods raise `DatabaseError` rather than wait for a database that is down."""

    def __init__(self, url: str) -> None:
        self.client = DBOSClient(
            system_database_url=url,
            application_name=APPLICATION,
            serializer=SERIALIZER,
            retry_connection_errors=False,
            lazy=True,
        )

    def close(self) -> None:
        self.client.destroy()

    @translate_db_errors()
    def add(self, job: Job) -> bool:
        """Store and queue a job. Return False if it was stored already."""
        try:
            self.client.enqueue({**enqueue_options(job), "workflow_id_reuse_policy": "reject"}, job.encode())
        except dbos_error.DBOSWorkflowIDInUseError:
            return False
        return True

    def failures(self, job_id: str | None = None) -> list[FailedJob]:
        """Return the failed jobs, oldest first."""
        prefix = None if job_id is None else f"{job_id}."
        workflows = self._list_workflows(
            _FAILED, workflow_id_prefix=prefix, load_input=True, load_output=True
        )
        return [_failure(workflow) for workflow in workflows]

    @translate_db_errors()
    def retry(self, job_id: str) -> bool:
        """Queue a job again if it has failed, and return whether it had."""
        failures = self.failures(job_id)
        for failure in failures:
            try:
                self.client.rewind_workflow(_workflow_id(failure.job))
            except dbos_error.DBOSException:
                if self.failures(job_id):  # Otherwise someone else was quicker.
                    raise
        return bool(failures)

    def count_unfinished(self) -> int:
        return len(self._list_workflows(_UNFINISHED))

    def busy_instances(self) -> set[str]:
        running = self._list_workflows(["PENDING"])
        return {workflow.executor_id for workflow in running if workflow.executor_id}

    @translate_db_errors()
    def prune(self, now: datetime) -> None:
        """Delete old jobs, in batches so that the webhook never waits long for the database."""
        for statuses, age in _RETENTION:
            cutoff = (now - age).isoformat()
            while old := self._list_workflows(statuses, completed_before=cutoff, limit=_BATCH_SIZE):
                self.client.delete_workflows([workflow.workflow_id for workflow in old])

    @translate_db_errors()
    def _list_workflows(self, statuses: Sequence[str], **options: Any) -> list[WorkflowStatus]:
        options = {"load_input": False, "load_output": False} | options
        return self.client.list_workflows(status=list(statuses), **options)


def _workflow_id(job: Job) -> str:
    return f"{job.id}.{job.times_queued}"


def _failure(workflow: WorkflowStatus) -> FailedJob:
    assert workflow.input
    time = datetime.fromtimestamp((workflow.updated_at or 0) // 1000, UTC)
    return FailedJob(Job.decode(workflow.input["args"][0]), time, str(workflow.error or workflow.status))
