"""Running the stored jobs on DBOS: retries, and taking over the jobs of instances that have died."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import sqlalchemy as sa
from dbos import DBOS
from msgspec.structs import replace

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
from kcojit_server.workers import JobResult, WorkerLost, Workers, handle_job

MAX_CRASHES = 3

_MAX_JOB_SECONDS = 10 * 60
_RETRY = RetryPolicy(max_attempts=42, growth=1.5, jitter=0.2)  # About a day in all.
_POLL_SECONDS = 0.1
# An instance that is silent for longer counts as dead. If it was only slow, a job runs twice, which is safe.
_MAX_SILENCE = timedelta(seconds=6)
_INSTANCES = sa.Table(
    "kcojit_instances",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("seen", sa.DateTime(timezone=True), nullable=False),
)

_log = logging.getLogger(__name__)


class JobFailed(KcojitError):
    """A job has failed for good. Only an operator or a redelivery starts it again."""


@dataclass(frozen=True)
class DelayedJob:
    job: Job
    seconds: float


class JobRunner:
    """Runs a job in a worker, and decides whether and when to retry it."""

    def __init__(self, app: GitHubApp, workers: Workers) -> None:
        self._app = app
        self._workers = workers
        self._rate_limited_until: dict[int, float] = {}  # By installation.

    def run(self, job: Job) -> DelayedJob | None:
        """Return the job to queue again, or None if it is done. Raise `JobFailed` if it cannot be done."""
        job = replace(job, times_queued=job.times_queued + 1)
        seconds = self._rate_limited_until.get(job.installation, 0) - time.monotonic()
        if seconds > 0:
            _log.info("%s waits %.0f s for its installation's rate limit.", job, seconds)
            return DelayedJob(job, seconds)

        result = self._run_in_worker(job)
        # A token may be revoked early, and lacks the permissions and repositories granted since it was made.
        is_rejected = isinstance(result, JobError) and result.kind in (ErrorKind.LOGIN, ErrorKind.PERMANENT)
        if is_rejected and self._app.forget(job.installation):
            result = self._run_in_worker(job)

        if isinstance(result, JobError):
            return self._schedule_retry(job, result)
        if isinstance(result, Job):
            return DelayedJob(result, 0)
        _log.info("%s done: %s", job, " ".join(result))
        return None

    def _run_in_worker(self, job: Job) -> JobResult:
        try:
            access = self._app.access(job.installation)
            return self._workers.run(partial(handle_job, job, access), _MAX_JOB_SECONDS)
        except WorkerLost as error:
            return JobError(ErrorKind.CRASH, str(error))
        except KcojitError as error:
            return JobError.of(error)

    def _schedule_retry(self, job: Job, error: JobError) -> DelayedJob:
        job = replace(job, errors=job.errors + 1)
        if error.kind is ErrorKind.CRASH:
            job = replace(job, crashes=job.crashes + 1)
        elif error.kind is ErrorKind.RATE_LIMIT:
            self._rate_limited_until[job.installation] = time.monotonic() + error.retry_after

        has_attempts_left = _RETRY.allows_retry(job.errors) and job.crashes < MAX_CRASHES
        if error.kind is ErrorKind.PERMANENT or not has_attempts_left:
            _log.error("%s failed: %s", job, error.reason)
            raise JobFailed(error.reason)

        seconds = _RETRY.delay(job.errors, error.retry_after)
        _log.warning("%s waits %.0f s: %s", job, seconds, error.reason)
        return DelayedJob(job, seconds)


class Heartbeats:
    """The table of live instances. It uses the database's clock, since the instances' clocks may differ."""

    @translate_db_errors()
    def __init__(self, database: sa.Engine, instance: str) -> None:
        self._database = database
        self._instance = instance
        with suppress(sa.exc.IntegrityError, sa.exc.ProgrammingError):  # Another instance is creating it.
            _INSTANCES.create(database, checkfirst=True)
        self.beat()

    @translate_db_errors()
    def beat(self) -> set[str]:
        """Record that this instance is alive, and return the ids of all live instances."""
        id, seen = _INSTANCES.c
        with self._database.begin() as connection:
            now = connection.execute(sa.select(sa.func.now())).scalar_one()
            is_outdated = (id == self._instance) | (seen < now - _MAX_SILENCE)
            connection.execute(_INSTANCES.delete().where(is_outdated))
            connection.execute(_INSTANCES.insert().values(id=self._instance, seen=now))
            return set(connection.scalars(sa.select(id)))


class Engine:
    """Takes jobs from the queue. DBOS is global, so a process can have only one engine."""

    @translate_db_errors()
    def __init__(self, url: str, store: JobStore) -> None:
        self._url = url
        self._store = store
        # On one machine, a restart keeps the name and so resumes its jobs at once.
        self._instance = "local" if sqlite_file(url) else str(uuid.uuid4())
        DBOS.migrate(url)
        database = sa.create_engine(url, pool_pre_ping=True)
        if sqlite_file(url):
            with database.connect() as connection:  # Readers then never keep the webhook waiting.
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        self._heartbeats = Heartbeats(database, self._instance)

    @translate_db_errors()
    def start(self, run_job: Callable[[Job], DelayedJob | None], workers: int) -> None:
        # A job is safe to repeat, so the workflow records no steps that a later release would have to replay.
        @DBOS.workflow(name=WORKFLOW)
        def workflow(stored: Json) -> None:
            delayed = run_job(Job.decode(stored))
            if delayed:
                options = enqueue_options(delayed.job)
                options["delay_seconds"] = delayed.seconds
                DBOS.enqueue_workflow_with_options(options, delayed.job.encode())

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
        """Wait `grace` seconds for running jobs. The next start, or another instance, does the rest."""
        DBOS.destroy(workflow_completion_timeout_sec=grace)

    def recover_jobs(self) -> None:
        """Send a heartbeat, and queue again the jobs that dead instances were running."""
        busy = self._store.busy_instances()
        dead = sorted(busy - self._heartbeats.beat())
        if dead:
            jobs = count(len(DBOS.recover_workflows(dead)), "job")
            _log.warning("taking over %s from %s.", jobs, ", ".join(dead))

    def check(self) -> None:
        if not any(thread.name == f"queue-worker-{QUEUE}" for thread in threading.enumerate()):
            raise KcojitError("nothing is taking jobs from the queue. If that lasts, restart the service.")
