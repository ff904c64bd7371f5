"""One turn of a job: try it, then finish it, postpone it or fail it."""

import logging
import time
from dataclasses import dataclass, replace
from functools import partial

from kcojit.errors import KcojitError
from kcojit.retry import RetryPolicy
from kcojit_server.answering import Answer, answer
from kcojit_server.github_app import GitHubApp
from kcojit_server.job import Job
from kcojit_server.setbacks import Kind, Setback
from kcojit_server.workers import WorkerLost, Workers

MAX_CRASHES = 3
_DEADLINE = 10 * 60
_RETRY = RetryPolicy(max_attempts=42, growth=1.5, jitter=0.2)  # About a day in all.
_log = logging.getLogger(__name__)


class JobFailed(KcojitError):
    """Only an operator or a redelivery starts it again."""


@dataclass(frozen=True)
class Postponement:
    job: Job
    seconds: float


class Turns:
    def __init__(self, app: GitHubApp, workers: Workers) -> None:
        self._app, self._workers = app, workers
        self._limited_until: dict[int, float] = {}  # By installation.

    def take(self, job: Job) -> Postponement | None:
        job = replace(job, turn=job.turn + 1)
        if (seconds := self._limited_until.get(job.installation, 0) - time.monotonic()) > 0:
            _log.info("%s waits %.0f s for its installation's rate limit.", job, seconds)
            return Postponement(job, seconds)
        result = self._try(job)
        # A token may be revoked early, and lacks the permissions and repositories granted since it was made.
        is_refused = isinstance(result, Setback) and result.kind in (Kind.LOGIN, Kind.PERMANENT)
        if is_refused and self._app.forget(job.installation):
            result = self._try(job)
        if isinstance(result, Setback):
            return self._postpone(job, result)
        if isinstance(result, Job):
            return Postponement(result, 0)
        _log.info("%s done: %s", job, " ".join(result))
        return None

    def _try(self, job: Job) -> Answer:
        try:
            return self._workers.run(partial(answer, job, self._app.access(job.installation)), _DEADLINE)
        except WorkerLost as error:
            return Setback(Kind.CRASH, str(error))
        except KcojitError as error:
            return Setback.of(error)

    def _postpone(self, job: Job, setback: Setback) -> Postponement:
        if setback.kind is Kind.RATE_LIMIT:
            self._limited_until[job.installation] = time.monotonic() + setback.wait
        job = replace(job, faults=job.faults + 1, crashes=job.crashes + (setback.kind is Kind.CRASH))
        if (
            setback.kind is Kind.PERMANENT
            or not _RETRY.allows_retry(job.faults)
            or job.crashes >= MAX_CRASHES
        ):
            _log.error("%s failed: %s", job, setback.reason)
            raise JobFailed(setback.reason)
        seconds = _RETRY.delay(job.faults, setback.wait)
        _log.warning("%s waits %.0f s: %s", job, seconds, setback.reason)
        return Postponement(job, seconds)
