"""Running each job in a fresh process, forked from one that has the libraries loaded.

So a diagnosis never holds the webhook's interpreter, its memory goes back to the system, and nothing that
one installation's job has read is there for the next.
"""

import multiprocessing
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from kcojit.errors import KcojitError
from kcojit.github.api import RepoApi
from kcojit.github.comments import Commenter
from kcojit.github.runs import find_pulls
from kcojit_server.github_app import Access, QueueClient
from kcojit_server.job import Job, JobError

HEAVY_MODULES = ("kcojit.github.workflow_run", __name__)

_FAULTS_BEFORE_PLAINER = 10  # About two minutes, after which a comment without the diff beats none.

# The lines to log if all went well, or the job as it must be queued again, or what went wrong.
JobResult = list[str] | Job | JobError


def answer(job: Job, access: Access) -> JobResult:
    from kcojit.github.workflow_run import (
        handle_workflow_run,  # Workers have it loaded; the webhook does without.
    )

    api = RepoApi(QueueClient(access.api_url, lambda: access.token), job.repository)
    is_last_attempt = job.faults >= _FAULTS_BEFORE_PLAINER
    try:
        if job.run.is_queued and not job.joined_lane and (pulls := find_pulls(api, job.run)):
            return replace(job, joined_lane=job.lane_of(pulls[0]))
        return handle_workflow_run(Commenter(api, access.login), job.run, is_last_attempt=is_last_attempt).log
    except Exception as error:
        return JobError.of(error)


Result = TypeVar("Result")

_NICENESS = 5
MAX_BYTES = 3 * 2**30  # Anyone can send a small artifact that unfolds into gigabytes.


class WorkerLost(KcojitError):
    """A worker crashed, was killed, or ran out of time."""


class Workers:
    def __init__(self, modules: Sequence[str]) -> None:
        # Workers import nothing from the working directory, and take one core each.
        os.environ.update(PYTHONSAFEPATH="1", OPENBLAS_NUM_THREADS="1")
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__, *modules])
        self._lock = threading.Lock()  # To start a process polls all the others, which is not thread-safe.
        self._running: set[BaseProcess] = set()
        self._has_stopped = False

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start(self) -> None:
        """On the main thread. The fork server inherits deafness to a Ctrl-C that comes while it imports."""
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        forkserver.ensure_running()
        signal.signal(signal.SIGINT, handler)

    def run(self, work: Callable[[], Result], deadline: float) -> Result:
        """`deadline` is in seconds from now."""
        try:
            receiver, sender = self._context.Pipe(duplex=False)
            with receiver:
                with sender:
                    process = self._start(work, sender)
                try:
                    if not receiver.poll(deadline):
                        raise WorkerLost(f"the worker had not finished after {deadline:g} seconds.")
                    result: Result = receiver.recv()
                    return result
                finally:
                    self._end(process)
        except (EOFError, OSError) as error:
            if self._has_stopped:
                raise SystemExit from None  # Not an error of the job, which stays as it is stored.
            raise WorkerLost("the worker died or could not start. Check the machine's memory.") from error

    def stop(self) -> None:
        with self._lock:
            self._has_stopped = True
            for process in self._running:
                process.kill()

    def _start(self, work: Callable[[], object], sender: Connection) -> BaseProcess:
        with self._lock:
            if self._has_stopped:
                raise EOFError
            process = self._context.Process(target=_work, args=(work, sender), daemon=True)
            process.start()
            self._running.add(process)
            return process

    def _end(self, process: BaseProcess) -> None:
        with self._lock:
            self._running.remove(process)
            process.kill()
            process.join()
            process.close()


def _work(work: Callable[[], object], sender: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # These may reach the whole group; the service decides.
        signal.signal(number, signal.SIG_IGN)
    os.nice(_NICENESS)
    allowed, most = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux" and not 0 <= allowed <= MAX_BYTES:  # macOS refuses such a limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, most))
    threading.Thread(target=_die_with_service, daemon=True).start()
    sender.send(work())


def _die_with_service() -> None:
    service = multiprocessing.parent_process()
    assert service
    service.join()
    os._exit(1)
