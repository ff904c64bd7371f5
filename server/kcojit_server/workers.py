"""Running each job in a fresh process, forked from one that has the libraries loaded.

A diagnosis therefore never blocks the webhook, its memory goes back to the system, and no job can see what
an earlier job has read.
"""

import multiprocessing
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from msgspec.structs import replace

from kcojit.errors import KcojitError
from kcojit.github.api import RepoApi
from kcojit.github.comments import Commenter
from kcojit.github.runs import find_pulls
from kcojit_server.job import Access, Job, JobError, job_client

HEAVY_MODULES = ("kcojit.github.workflow_run", __name__)
MAX_BYTES = 3 * 2**30  # Anyone can send a small artifact that expands to gigabytes.

_MAX_ERRORS_FOR_CONTEXT = 10  # About two minutes. After that, a comment without the diff is better than none.
_NICENESS = 5

Result = TypeVar("Result")
# The lines to log if the job is done, or the job to queue again, or the error.
JobResult = list[str] | Job | JobError


def handle_job(job: Job, access: Access) -> JobResult:
    """Do a job's work. This runs in a worker."""
    # Workers have this module loaded already, and the webhook's process does not need it.
    from kcojit.github.workflow_run import handle_workflow_run

    api = RepoApi(job_client(access.api_url, lambda: access.token), job.repository)
    try:
        if job.run.is_queued and not job.pull_partition_key:
            pulls = find_pulls(api, job.run)
            if pulls:
                return replace(job, pull_partition_key=job.partition_key_of(pulls[0]))

        is_last_attempt = job.errors >= _MAX_ERRORS_FOR_CONTEXT
        report = handle_workflow_run(Commenter(api, access.login), job.run, is_last_attempt=is_last_attempt)
    except Exception as error:
        return JobError.of(error)
    return report.log


class WorkerLost(KcojitError):
    """A worker crashed, was killed, or ran out of time."""


class Workers:
    def __init__(self, modules: Sequence[str]) -> None:
        # Workers import nothing from the working directory, and take one core each.
        os.environ.update(PYTHONSAFEPATH="1", OPENBLAS_NUM_THREADS="1")
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__, *modules])
        self._lock = threading.Lock()  # Starting a process polls all the others, which is not thread-safe.
        self._running: set[BaseProcess] = set()
        self._has_stopped = False

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start(self) -> None:
        """Start the fork server, which ignores Ctrl-C even while it imports. Call this on the main thread."""
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        forkserver.ensure_running()
        signal.signal(signal.SIGINT, handler)

    def run(self, work: Callable[[], Result], deadline: float) -> Result:
        """Call `work` in a new process, and wait up to `deadline` seconds for its result."""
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
                raise SystemExit from None  # The job has not failed. It resumes at the next start.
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
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux" and not 0 <= soft_limit <= MAX_BYTES:  # macOS refuses such a limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, hard_limit))
    threading.Thread(target=_exit_with_service, daemon=True).start()
    sender.send(work())


def _exit_with_service() -> None:
    service = multiprocessing.parent_process()
    assert service
    service.join()
    os._exit(1)
