"""Running and recording the user's tests, for `trace` and `explain`. This imports only the standard library.

After a failure, later steps of the Action fetch the base and run the experiments.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kcojit.action.base import read_revisions
from kcojit.action.cache import request_restore
from kcojit.action.job import ActionJob, annotate, folded_log, log, mask, quote
from kcojit.action.recorded_run import RecordedRun
from kcojit.errors import KcojitError
from kcojit.github import TRACE_ARTIFACT
from kcojit.runners.launch import Recording, RunOptions, record
from kcojit.runners.process import run_command
from kcojit.runners.second_run import MAX_SAVED_BYTES, SecondRun, named_paths
from kcojit.wording import count, shorten

MAX_JOB_NAME = 1000
MAX_SLUG = 80
MAX_QUOTED_LINES = 40
# Without the input `timeout`, these keep a second run that hangs from holding the job.
MAX_SLOWDOWN = 20
MIN_SECOND_RUN_SECONDS = 600
MAX_EXPLAIN_RUN_SECONDS = 3600  # `explain` does not know how long the first run took.

_DEFAULT_ARGUMENTS = {
    "bash": "--noprofile --norc -e -o pipefail {0}",
    "cmd": "/D /E:ON /V:OFF /S /C CALL {0}",
    "powershell": "-command \". '{0}'\"",
    "pwsh": "-command \". '{0}'\"",
    "python": "{0}",
    "sh": "-e {0}",
}
_SUFFIXES = {"bash": ".sh", "cmd": ".cmd", "powershell": ".ps1", "pwsh": ".ps1", "python": ".py", "sh": ".sh"}
_SHELL_HINT = (
    f"Use one of {', '.join(_DEFAULT_ARGUMENTS)}, or a command with {{0}}, such as 'bash -el {{0}}'."
)
RUNNER_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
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
    start = Path(job["GITHUB_WORKSPACE"], job.inputs.working_directory)
    if not start.is_dir():
        raise KcojitError(f"there is no folder {start}. Correct the input 'working-directory'.")
    number, folder = _new_folder(job)
    command = shell_command(job.inputs.shell, job.inputs.run, folder.with_name(f"script-{number}"))
    wants_experiments = job.inputs.budget_seconds > 0
    step = _Step(job, _job_name(job, number), command, folder, job.inputs.timeout_seconds, wants_experiments)
    # `action.yml` may have changed this variable for our Python. The tests get its original value.
    library_path = job.variables.get("KCOJIT_INPUT_LIBRARY_PATH")
    if library_path is not None:
        os.environ["LD_LIBRARY_PATH"] = library_path

    with contextlib.chdir(start):
        if job.command == "explain":
            with prepare_second_run(job) as second_run:
                _record_again(step, second_run, step.timeout or MAX_EXPLAIN_RUN_SECONDS)
            return 0  # The job's own test step has failed it already.
        if job.inputs.record == "always":
            return _record_always(step)
        with prepare_second_run(job) as second_run:
            return _record_after_failure(step, second_run)


def shell_command(shell: str, script: str, stem: Path) -> list[str]:
    """Write `script` to `stem` plus the shell's suffix, and return the command that runs it."""
    name, _, arguments = shell.partition(" ")
    kind = name.lower()
    arguments = arguments or _DEFAULT_ARGUMENTS.get(kind, "")
    if "{0}" not in arguments:
        raise KcojitError(f"the input 'shell' does not say where the script goes. {_SHELL_HINT}")

    # By a bare name, Windows would start WSL's bash rather than Git's.
    program = shutil.which(name)
    if program is None:
        raise KcojitError(f"'{name}' is not on the PATH. Install it, or correct the input 'shell'.")

    path = stem.with_suffix(_SUFFIXES.get(kind, ""))
    newline = "\r\n" if kind == "cmd" else "\n"
    path.write_text(_whole_script(kind, script), encoding="utf-8", errors="surrogateescape", newline=newline)
    location = str(path) if kind == "cmd" else path.as_posix()
    return [program, *(word.replace("{0}", location) for word in _split(arguments))]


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


def warn_of_unrestored_files(second_run: SecondRun) -> None:
    not_restored = second_run.not_restored
    if not_restored:
        annotate(
            "warning",
            f"the second run changed {count(len(not_restored), 'file')} that could not be restored, "
            f"such as {not_restored[0]}. Only {MAX_SAVED_BYTES >> 20} MiB of files are saved. "
            "To run the tests only once, use 'command: trace' with 'record: always' and 'budget: 0'.",
        )


def prepare_second_run(job: ActionJob) -> SecondRun:
    roots = [Path(job["GITHUB_WORKSPACE"]), Path(job["RUNNER_TEMP"])]
    roots += named_paths(job.inputs.run, Path.cwd(), os.environ)
    excluded = [Path(os.environ[name]) for name in RUNNER_FILES if os.environ.get(name)]
    excluded += [Path("/dev/stdout"), Path("/dev/stderr")]  # These lead to a file if the log is one.
    return SecondRun(roots, job.scratch, excluded)


def _replace_earlier_attempts(step: _Step) -> None:
    """Write an empty trace, so that the failures of an earlier attempt no longer count."""
    empty = {"job": step.name, "attempt": step.job.attempt, "files": [], "tests": []}
    (step.folder / "passed.json").write_text(json.dumps(empty))


def _run_again(step: _Step, second_run: SecondRun, timeout: float) -> None:
    """Record a second run. Its output goes to a file, since the log would repeat each annotation."""
    log("running the tests again to record them. The first run decides the result.")
    output = step.folder.with_suffix(".log")
    with output.open("wb") as file, second_run.second_run(), _private_runner_files(step.folder):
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


@contextlib.contextmanager
def _private_runner_files(folder: Path) -> Iterator[None]:
    """Give the second run files of its own for the job's summary, outputs and variables."""
    originals = {name: os.environ[name] for name in RUNNER_FILES if name in os.environ}
    try:
        for name in originals:
            unread = folder.with_suffix(f".{name}")
            unread.touch()
            os.environ[name] = str(unread)
        yield
    finally:
        os.environ.update(originals)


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


def _whole_script(kind: str, script: str) -> str:
    if kind == "cmd":
        return f"@echo off\n{script}\n"
    if kind in ("powershell", "pwsh"):
        last_line = r"if ((Test-Path -LiteralPath variable:\LASTEXITCODE)) { exit $LASTEXITCODE }"
        return f"$ErrorActionPreference = 'stop'\n{script}\n{last_line}\n"
    return f"{script}\n"


def _split(arguments: str) -> list[str]:
    """Split as GitHub's runner does: only double quotes group words, and backslashes are kept."""
    lexer = shlex.shlex(arguments, posix=True)
    lexer.whitespace_split = True
    lexer.quotes = '"'
    lexer.escape = ""
    lexer.commenters = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise KcojitError(
            f"the input 'shell' has a quotation mark that is not closed. {_SHELL_HINT}"
        ) from error
