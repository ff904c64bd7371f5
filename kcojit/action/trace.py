"""Running and recording the user's tests, for `trace` and `explain`. This imports only the standard library.

After a failure, later steps of the Action fetch the base and run the experiments.
"""

import contextlib
import json
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kcojit.action.base import read_revisions
from kcojit.action.cache import request_restore
from kcojit.action.job import ActionJob
from kcojit.action.log import annotate, folded_log, log, mask, quote
from kcojit.action.recorded_run import RecordedRun
from kcojit.action.shell import shell_command
from kcojit.action.side_effects import prepare_second_run, use_private_runner_files, warn_of_unrestored_files
from kcojit.errors import KcojitError
from kcojit.github import TRACE_ARTIFACT
from kcojit.runners.launch import Recording, RunOptions, record
from kcojit.runners.process import run_command
from kcojit.runners.second_run import SecondRun
from kcojit.wording import shorten

MAX_JOB_NAME = 1000
MAX_SLUG = 80
MAX_QUOTED_LINES = 40
# Without the input `timeout`, these keep a second run that hangs from holding the job.
MAX_SLOWDOWN = 20
MIN_SECOND_RUN_SECONDS = 600
MAX_EXPLAIN_RUN_SECONDS = 3600  # `explain` does not know how long the first run took.

_MASK = re.compile(r"(?:^\s*::add-mask::|##\[add-mask\])(.+)")


@dataclass(frozen=True)
class _Step:
    """One use of `trace` or `explain` in a job."""

    job: ActionJob
    name: str
    command: list[str]
    folder: Path  # Where the traces go.
    timeout: float | None
    wants_experiments: bool

    def offer_traces(self) -> None:
        slug = re.sub(r"[^A-Za-z0-9.]+", "-", self.name)[:MAX_SLUG].strip("-")
        self.job.offer_artifact(f"{TRACE_ARTIFACT}-{slug}", self.folder)

    def record(self, timeout: float | None, output: int | None = None) -> Recording:
        options = RunOptions(
            job=self.name,
            attempt=self.job.attempt,
            log=output,
            timeout=timeout,
            wants_invocations=self.wants_experiments,
        )
        started = time.monotonic()
        recording = record(self.command, self.folder, options)
        for warning in recording.warnings:
            annotate("warning", warning)
        has_failed = recording.exit_code != 0 and not recording.interrupted
        if self.wants_experiments and has_failed and recording.files:
            self._offer_experiments(recording, time.monotonic() - started)
        return recording

    def _offer_experiments(self, recording: Recording, seconds: float) -> None:
        """Set the outputs that start the Action's next steps."""
        path = self.folder.with_suffix(".run")
        try:
            RecordedRun(self.name, self.folder, seconds, list(recording.invocations)).save(path)
            refspecs = " ".join(read_revisions(self.job).refspecs)
            self.job.set_outputs({"recorded-run": path, "refspecs": refspecs})
            request_restore(self.job)
        except (KcojitError, OSError) as error:
            annotate("warning", f"the tests were recorded, but no experiment will run: {error}")


def run(job: ActionJob) -> int:
    if not job.working_directory.is_dir():
        raise KcojitError(
            f"there is no folder {job.working_directory}. Correct the input 'working-directory'."
        )
    number, folder = _new_folder(job)
    command = shell_command(job.inputs.shell, job.inputs.run, folder.with_name(f"script-{number}"))
    wants_experiments = job.inputs.budget_seconds > 0
    step = _Step(job, _job_name(job, number), command, folder, job.inputs.timeout_seconds, wants_experiments)
    # `launch.sh` may have changed this variable for our Python. The tests get its original value.
    library_path = job.variables.get("KCOJIT_INPUT_LIBRARY_PATH")
    if library_path is not None:
        os.environ["LD_LIBRARY_PATH"] = library_path

    with contextlib.chdir(job.working_directory):
        if job.command == "explain":
            with prepare_second_run(job) as second_run:
                _record_again(step, second_run, step.timeout or MAX_EXPLAIN_RUN_SECONDS)
            return 0  # The job's own test step has failed it already.
        if job.inputs.record == "always":
            return _record_always(step)
        with prepare_second_run(job) as second_run:
            return _record_after_failure(step, second_run)


def _record_always(step: _Step) -> int:
    step.offer_traces()
    recording = step.record(step.timeout)
    if recording.timed_out:
        _report_timeout(step)
    if not recording.files:
        annotate("warning", recording.why_empty)
    return recording.exit_code


def _record_after_failure(step: _Step, second_run: SecondRun) -> int:
    second_run.note_start()
    started = time.monotonic()
    first = run_command(step.command, os.environ, timeout=step.timeout)
    seconds = time.monotonic() - started
    if first.timed_out:
        _report_timeout(step)
    elif first.interrupted:
        return first.exit_code

    # The first run has decided the exit code, whatever goes wrong from here on.
    if first.exit_code:
        default_timeout = max(MIN_SECOND_RUN_SECONDS, MAX_SLOWDOWN * seconds)
        _record_again(step, second_run, step.timeout or default_timeout)
    elif step.job.attempt > 1:
        with _errors_as_warnings():
            _replace_earlier_attempts(step)
            step.offer_traces()
    return first.exit_code


def _record_again(step: _Step, second_run: SecondRun, timeout: float) -> None:
    with _errors_as_warnings():
        if step.job.attempt > 1:
            _replace_earlier_attempts(step)
        step.offer_traces()
        _run_again(step, second_run, timeout)
    warn_of_unrestored_files(second_run)


@contextlib.contextmanager
def _errors_as_warnings() -> Iterator[None]:
    try:
        yield
    except (KcojitError, OSError) as error:
        annotate("warning", f"the tests were not recorded: {error}")
    except MemoryError:
        annotate("warning", "the tests were not recorded: out of memory. Use a runner with more memory.")


def _replace_earlier_attempts(step: _Step) -> None:
    """Write an empty trace, so that the failures of an earlier attempt no longer count."""
    empty = {"job": step.name, "attempt": step.job.attempt, "files": [], "tests": []}
    (step.folder / "passed.json").write_text(json.dumps(empty))


def _run_again(step: _Step, second_run: SecondRun, timeout: float) -> None:
    """Record a second run. Its output goes to a file, since the log would repeat each annotation."""
    log("running the tests again to record them. The first run decides the result.")
    output = step.folder.with_suffix(".log")
    with output.open("wb") as file, second_run.second_run(), use_private_runner_files(step.folder):
        recording = step.record(timeout, file.fileno())

    if not recording.files:
        _show_end_of(output)
        annotate("warning", recording.why_empty)
    elif recording.exit_code == 0:
        annotate("notice", "the tests passed when they ran again, so there is no failure to diagnose.")
        step.job.summarise("**The tests passed when kcojit ran them again,** so they may be flaky.")
    elif recording.timed_out:
        log(f"stopped the second run after {timeout:g} seconds, and recorded it up to there.")
    else:
        log("recorded the second run.")


def _show_end_of(output: Path) -> None:
    last_lines: deque[str] = deque(maxlen=MAX_QUOTED_LINES)
    with output.open(encoding="utf-8", errors="replace") as file:
        for line in file:
            secret = _MASK.search(line)
            if secret:
                mask(secret[1])
            else:
                last_lines.append(line.rstrip())
    if last_lines:
        with folded_log("The end of the second run's output"):
            for line in last_lines:
                quote(line)


def _report_timeout(step: _Step) -> None:
    annotate("error", f"the tests were stopped after {step.timeout:g} seconds, as the input 'timeout' asks.")


def _new_folder(job: ActionJob) -> tuple[int, Path]:
    """Create the next numbered folder. A job may trace several commands, in the same order each time."""
    number = 1
    while (job.scratch / f"trace-{number}").exists():
        number += 1
    folder = job.scratch / f"trace-{number}"
    folder.mkdir()
    return number, folder


def _job_name(job: ActionJob, number: int) -> str:
    """Return the job's name as GitHub shows it: 'tests (3.12, ubuntu-latest)'."""
    name = job.inputs.name or job["GITHUB_JOB"]
    values = job.inputs.matrix_values
    if values:
        name += f" ({', '.join(values)})"
    name = shorten(name, MAX_JOB_NAME)
    if number > 1:
        name += f" step {number}"
    return name
