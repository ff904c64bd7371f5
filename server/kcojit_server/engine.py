"""Running the stored jobs on DBOS, with retries, those of dead instances too."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import sqlalchemy as sa
from dbos import DBOS

from kcojit.errors import KcojitError
from kcojit.github.api import Json
from kcojit.retry import RetryPolicy
from kcojit.wording import count
from kcojit_server.github_app import GitHubApp
from kcojit_server.job import ErrorKind, Job, JobError
from kcojit_server.store import (
    APPLICATION,
    QUEUE,
    SERIALIZER,
    VERSION,
    WORKFLOW,
    JobStore,
    enqueue_options,
    sqlite_file,
    translate_db_errors,
)
from kcojit_server.workers import JobResult, WorkerLost, Workers, answer

# To take a slow instance for dead does no harm: a job is safe to run twice.
_MAX_SILENCE = timedelta(seconds=6)

_INSTANCES = sa.Table(
    "kcojit_instances",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("seen", sa.DateTime(timezone=True), nullable=False),
)


class Heartbeats:
    @translate_db_errors()
    def __init__(self, engine: sa.Engine, instance: str) -> None:
        self._engine, self._instance = engine, instance
        with suppress(sa.exc.IntegrityError, sa.exc.ProgrammingError):  # Another instance is creating it.
            _INSTANCES.create(engine, checkfirst=True)
        self.sign()

    @translate_db_errors()
    def sign(self) -> set[str]:
        """Show a sign of life, and return all who have lately. Only the database's clock counts."""
        id, seen = _INSTANCES.c
        with self._engine.begin() as connection:
            now = connection.execute(sa.select(sa.func.now())).scalar_one()
            connection.execute(
                _INSTANCES.delete().where((id == self._instance) | (seen < now - _MAX_SILENCE))
            )
            connection.execute(_INSTANCES.insert().values(id=self._instance, seen=now))
            return set(connection.scalars(sa.select(id)))


MAX_CRASHES = 3
_MAX_JOB_SECONDS = 10 * 60
_RETRY = RetryPolicy(max_attempts=42, growth=1.5, jitter=0.2)  # About a day in all.
_log = logging.getLogger(__name__)


class JobFailed(KcojitError):
    """Only an operator or a redelivery starts it again."""


@dataclass(frozen=True)
class DelayedJob:
    job: Job
    seconds: float


class JobRunner:
    def __init__(self, app: GitHubApp, workers: Workers) -> None:
        self._app, self._workers = app, workers
        self._limited_until: dict[int, float] = {}  # By installation.

    def run(self, job: Job) -> DelayedJob | None:
        job = replace(job, turn=job.turn + 1)
        if (seconds := self._limited_until.get(job.installation, 0) - time.monotonic()) > 0:
            _log.info("%s waits %.0f s for its installation's rate limit.", job, seconds)
            return DelayedJob(job, seconds)
        result = self._try(job)
        # A token may be revoked early, and lacks the permissions and repositories granted since it was made.
        is_refused = isinstance(result, JobError) and result.kind in (ErrorKind.LOGIN, ErrorKind.PERMANENT)
        if is_refused and self._app.forget(job.installation):
            result = self._try(job)
        if isinstance(result, JobError):
            return self._postpone(job, result)
        if isinstance(result, Job):
            return DelayedJob(result, 0)
        _log.info("%s done: %s", job, " ".join(result))
        return None

    def _try(self, job: Job) -> JobResult:
        try:
            return self._workers.run(
                partial(answer, job, self._app.access(job.installation)), _MAX_JOB_SECONDS
            )
        except WorkerLost as error:
            return JobError(ErrorKind.CRASH, str(error))
        except KcojitError as error:
            return JobError.of(error)

    def _postpone(self, job: Job, job_error: JobError) -> DelayedJob:
        if job_error.kind is ErrorKind.RATE_LIMIT:
            self._limited_until[job.installation] = time.monotonic() + job_error.wait
        job = replace(job, faults=job.faults + 1, crashes=job.crashes + (job_error.kind is ErrorKind.CRASH))
        if (
            job_error.kind is ErrorKind.PERMANENT
            or not _RETRY.allows_retry(job.faults)
            or job.crashes >= MAX_CRASHES
        ):
            _log.error("%s failed: %s", job, job_error.reason)
            raise JobFailed(job_error.reason)
        seconds = _RETRY.delay(job.faults, job_error.wait)
        _log.warning("%s waits %.0f s: %s", job, seconds, job_error.reason)
        return DelayedJob(job, seconds)


_POLL_SECONDS = 0.1


class Engine:
    """A process has one at most."""

    @translate_db_errors()
    def __init__(self, url: str, store: JobStore) -> None:
        self._url, self._store = url, store
        # On one machine, a restart keeps the name and so resumes its jobs at once.
        self._instance = "local" if sqlite_file(url) else str(uuid.uuid4())
        DBOS.migrate(url)
        database = sa.create_engine(url, pool_pre_ping=True)
        if sqlite_file(url):
            with database.connect() as connection:  # Readers then never keep the webhook waiting.
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        self._heartbeats = Heartbeats(database, self._instance)

    @translate_db_errors()
    def start(self, take_turn: Callable[[Job], DelayedJob | None], workers: int) -> None:
        # A turn is safe to repeat, so it records no steps that a later release would have to replay.
        @DBOS.workflow(name=WORKFLOW)
        def answer_run(stored: Json) -> None:
            if later := take_turn(Job.decode(stored)):
                DBOS.enqueue_workflow_with_options(
                    {**enqueue_options(later.job), "delay_seconds": later.seconds}, later.job.encode()
                )

        self._store.client.register_queue(
            QUEUE,
            worker_concurrency=workers,
            partition_concurrency=1,
            polling_interval_sec=_POLL_SECONDS,
            on_conflict="always_update",
        )
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self._instance,
                "system_database_url": self._url,
                "serializer": SERIALIZER,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()

    def stop(self, grace: int) -> None:
        """What is still running after `grace` seconds is left for the next start, or another instance."""
        DBOS.destroy(workflow_completion_timeout_sec=grace)

    def recover_jobs(self) -> None:
        """Show that this instance lives, and queue again what the dead ones were running."""
        busy = self._store.busy_instances()
        if dead := sorted(busy - self._heartbeats.sign()):
            jobs = count(len(DBOS.recover_workflows(dead)), "job")
            _log.warning("taking over %s from %s.", jobs, ", ".join(dead))

    def check(self) -> None:
        if not any(thread.name == f"queue-worker-{QUEUE}" for thread in threading.enumerate()):
            raise KcojitError("nothing is taking jobs from the queue. If that lasts, restart the service.")
