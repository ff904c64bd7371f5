"""Running a test command under the recorder. This imports only the standard library."""

import gzip
import os
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kcojit.recorder.remains import abandoned_folders, recover
from kcojit.runners.process import SIGNALLED, run_command
from kcojit.runners.python import environment_with, recorder_home, watchdog
from kcojit.traces import FORMAT_KEY, FORMAT_VERSION
from kcojit.traces.working_dir import JobFiles, WorkingDir, list_files

_NOT_REACHED = (
    "nothing was recorded, because no pytest with the recorder ran any test. "
    "The command must run pytest, select at least one test, and keep PYTHONPATH."
)
_CUT_SHORT = "nothing was recorded, because the run or its recording stopped before the first test."


class Plan(NamedTuple):
    """Tests to run first, stopping at a failure. With `alone`, only the first of them that is found."""

    wanted: Sequence[str]
    alone: bool


@dataclass(frozen=True)
class Recording:
    exit_code: int
    interrupted: bool
    timed_out: bool = False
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
    timeout: float | None = None,
) -> Recording:
    """Run `command`, its output going to `log` if given. Its traces replace the same job's in `output`."""
    files = JobFiles(output, job)
    earlier = files.existing()
    site = WorkingDir.current()
    header = {FORMAT_KEY: FORMAT_VERSION, "commit": site.commit, "job": job, "attempt": attempt}
    settings = {
        "root": str(site.root) if site.work_tree else None,
        "start": str(site.here),
        "file": files.recorded,
        "header": header | ({"replaces": [path.name for path in earlier]} if earlier else {}),
        "plan": plan._asdict() if plan else None,
    }
    with ExitStack() as stack:
        try:
            files.make_folder()
            home = stack.enter_context(recorder_home(settings, list_files(site)))
            stack.enter_context(watchdog(home, files.recorded))
        except OSError as error:  # The tests matter more than their trace.
            why = f"nothing was recorded: {error.strerror}. Free some space for traces and temporary files."
            return Recording(*run_command(command, os.environ, log, timeout), kept=earlier, why_empty=why)
        ending = run_command(command, environment_with(home), log, timeout)
        abandoned = abandoned_folders(home)
        recover(abandoned, files.recorded)
    new = sorted(set(files.existing()) - set(earlier))
    if not any(map(_holds_a_test, new)):
        _delete(new)
        new = []
    if abandoned or ending.interrupted or ending.timed_out or ending.exit_code > SIGNALLED:
        return Recording(*ending, files=new, kept=earlier, why_empty=_CUT_SHORT)
    if not new:
        return Recording(*ending, kept=earlier)
    _delete(earlier)
    return Recording(*ending, files=new)


def _holds_a_test(path: Path) -> bool:
    line = b""
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
        for line in file:
            if line.startswith(b'{"type":"test"'):
                return True
    return line.startswith(b'{"type":"start"')  # An unfinished one.


def _delete(paths: Sequence[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # Readers pass over it all the same.
            path.unlink()
