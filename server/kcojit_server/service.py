"""The App's main process: it starts the web server, the job engine and the periodic tasks."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from waitress.server import create_server

from kcojit.errors import KcojitError
from kcojit.github import MAX_EVENT_BYTES
from kcojit.github.client import TransientError
from kcojit.retry import RetryPolicy
from kcojit.terminal import printable
from kcojit_server.config import Credentials, api_url, listen, listener_url
from kcojit_server.engine import Engine, JobFailed, JobRunner
from kcojit_server.github_app import GitHubApp, Redelivery
from kcojit_server.store import JobStore, database_url
from kcojit_server.web import create_app
from kcojit_server.workers import HEAVY_MODULES, Workers

_MAX_LATE_SECONDS = 10  # A task that is later than this counts as hung.
_GRACE_SECONDS = 5  # Docker kills after ten seconds.

_log = logging.getLogger(__name__)


class PeriodicTask(threading.Thread):
    """Calls `action` at the start and every `interval` seconds, or sooner after an error."""

    def __init__(self, name: str, action: Callable[[], object], interval: float) -> None:
        super().__init__(name=name, daemon=True)
        self._action = action
        self._interval = interval
        self._stopping = threading.Event()
        self._healthy_until = 0.0

    @property
    def is_healthy(self) -> bool:
        """Whether the last call succeeded and the next one is not overdue."""
        return time.monotonic() < self._healthy_until

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        policy = RetryPolicy(max_delay=self._interval)
        pause = 0.0
        failures = 0
        while not self._stopping.wait(pause):
            try:
                self._action()
            except Exception as error:
                if self._stopping.is_set():  # The shutdown itself caused the error.
                    return
                _log.warning("%s: %s", self.name, error, exc_info=not isinstance(error, KcojitError))
                self._healthy_until = 0
                retry_after = error.retry_after if isinstance(error, TransientError) else 0
                failures += 1
                pause = policy.delay(failures, retry_after)
            else:
                self._healthy_until = time.monotonic() + self._interval + _MAX_LATE_SECONDS
                pause = self._interval
                failures = 0


def serve(host: str, port: int, worker_count: int) -> None:
    """Run the App until a signal stops it."""
    credentials = Credentials.from_environment()
    url = database_url()
    app = GitHubApp(api_url(), credentials)
    listener = listen(host, port)
    os.umask(0o077)  # A SQLite file names private repositories and their branches.
    store = JobStore(url)
    workers = Workers(HEAVY_MODULES)
    engine = Engine(url, store)

    def check_workers() -> None:
        workers.run(os.getpid, deadline=30)
        engine.check()

    health_checks = [
        PeriodicTask("database", engine.recover_jobs, 1),
        PeriodicTask("workers", check_workers, 10),
    ]
    tasks = [
        *health_checks,
        PeriodicTask("redelivery", Redelivery(app).run, 5 * 60),
        PeriodicTask("pruning", lambda: store.prune(datetime.now(UTC)), 3600),
    ]
    routes = create_app(
        credentials.secret, store, lambda: {task.name: task.is_healthy for task in health_checks}
    )
    server = create_server(
        routes, sockets=[listener], max_request_body_size=MAX_EVENT_BYTES + 1, channel_timeout=30, ident=""
    )
    _start_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        workers.start()
        engine.start(JobRunner(app, workers).run, worker_count)
        for task in tasks:
            task.start()
        _log.info("listening on %s", listener_url(listener))
        server.run()
    finally:
        listener.close()
        for task in tasks:
            task.stop()
        engine.stop(_GRACE_SECONDS if workers.is_busy else 0)
        workers.stop()
    _log.info("stopped.")


class _OneLineFormatter(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLineFormatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(_is_not_repeated)
    logging.basicConfig(handlers=[handler])
    logging.getLogger(__package__).setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of every request that waits.


def _is_not_repeated(record: logging.LogRecord) -> bool:
    """Filter out the traceback in which DBOS repeats a failed job's reason."""
    return not (record.exc_info and isinstance(record.exc_info[1], JobFailed))
