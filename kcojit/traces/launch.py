"""Running a test command under the recorder. This imports only the standard library."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.traces import FORMAT_KEY, FORMAT_VERSION
from kcojit.traces.folder import JobFiles
from kcojit.traces.handover import PLUGIN, environment_with, recorder_home
from kcojit.traces.recorder.remains import abandoned_folders, salvage
from kcojit.traces.site import Site

_NOT_REACHED = (
    "nothing was recorded, because no pytest with the recorder collected any tests. The command must "
    f"run pytest and keep PYTHONPATH; where plugins do not load by themselves, add '-p {PLUGIN}'."
)
_CUT_SHORT = "nothing was recorded, because the run or its recording stopped before the first test."
_SIGNALLED = 128  # A shell adds the number of the signal that ended a command.


class CannotStartError(KcojitError):
    """The test command is missing, or is not a program."""


class Plan(NamedTuple):
    """Tests to run first, stopping at a failure. With `alone`, only the first of them that is found."""

    wanted: Sequence[str]
    alone: bool


@dataclass(frozen=True)
class Recording:
    exit_code: int
    interrupted: bool
    files: Sequence[Path] = ()  # One for each process that ran tests.
    kept: Sequence[Path] = ()  # The job's earlier traces, which only a whole run deletes.
    why_empty: str = _NOT_REACHED


def record(
    command: Sequence[str],
    output: Path,
    *,
    job: str = "",
    attempt: int = 1,
    plan: Plan | None = None,
    log: int | None = None,
) -> Recording:
    """Run `command`, its output going to `log` if given. Its traces replace the same job's in `output`."""
    files = JobFiles(output, job)
    earlier = files.existing()
    site = Site.current()
    header = {FORMAT_KEY: FORMAT_VERSION, "commit": site.commit, "job": job, "attempt": attempt}
    settings = {
        "root": str(site.root) if site.repository else None,
        "start": str(site.here),
        "file": files.recorded,
        "header": header | ({"replaces": [path.name for path in earlier]} if earlier else {}),
        "plan": plan._asdict() if plan else None,
    }
    with ExitStack() as stack:
        try:
            files.make_folder()
            home = stack.enter_context(recorder_home(settings))
        except OSError as error:  # The tests matter more than their trace.
            why = f"nothing was recorded: {error.strerror}. Free some space for traces and temporary files."
            return Recording(*run_to_its_end(command, os.environ, log), kept=earlier, why_empty=why)
        code, interrupted = run_to_its_end(command, environment_with(home, command), log)
        abandoned = abandoned_folders(home)
        salvage(abandoned, files.recorded)
    new = sorted(set(files.existing()) - set(earlier))
    if abandoned or interrupted or code > _SIGNALLED:
        return Recording(code, interrupted, new, earlier, _CUT_SHORT)
    for path in earlier:
        with suppress(OSError):  # Readers pass over it all the same.
            path.unlink()
    return Recording(code, interrupted, new)


def run_to_its_end(
    command: Sequence[str], environment: Mapping[str, str], log: int | None = None
) -> tuple[int, bool]:
    """Its exit code, and whether we were told to stop. The command decides how to, and we outlive it."""
    try:
        process = subprocess.Popen(command, env=environment, close_fds=False, stdout=log, stderr=log)
    except OSError as error:
        raise CannotStartError(
            f"cannot run '{command[0]}': {error.strerror}. "
            "Activate the project's environment, or give the program's path."
        ) from error
    interrupted = False

    def pass_on(number: int, _frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        # A terminal has already sent Ctrl-C to the command too, and Windows has no other way to send it.
        if number != signal.SIGINT or not (os.name == "nt" or any(map(os.isatty, range(3)))):
            process.send_signal(number)

    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers.callback(signal.signal, number, signal.signal(number, pass_on))
        code = process.wait()
    return _SIGNALLED - code if code < 0 else code, interrupted
