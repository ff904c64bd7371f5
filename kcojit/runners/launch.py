"""Running a test command while its runners record it. This imports only the standard library."""

import gzip
import os
import subprocess
import tempfile
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.runners.process import SIGNALLED, run_command
from kcojit.runners.protocol import Invocation, Launch, Runner, Selection
from kcojit.runners.registry import RUNNERS, runner_named
from kcojit.runners.sampling import add_lines, sample_of
from kcojit.runners.trace_files import new_header
from kcojit.traces.working_dir import JobFiles, WorkingDir
from kcojit.wording import count

MIN_SECOND_RUN_SECONDS = 120
MAX_SLOWDOWN = 10  # Of a recorded run against a plain one.

_NOT_REACHED = (
    "nothing was recorded, because no supported runner ran any test. The command must select a test and "
    "pass on its environment, such as PYTHONPATH. For other runners, see 'kcojit import --help'."
)
_CUT_SHORT = "nothing was recorded, because the run or its recording stopped before the first test."


@dataclass(frozen=True)
class Recording:
    exit_code: int
    interrupted: bool
    timed_out: bool = False
    files: Sequence[Path] = ()  # One for each process that ran tests.
    kept: Sequence[Path] = ()  # The job's earlier traces, which only a whole run deletes.
    why_empty: str = _NOT_REACHED
    invocations: Sequence[Invocation] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to run a command. `Launch` explains the fields that it shares."""

    job: str = ""
    attempt: int = 1
    log: int | None = None  # The file descriptor for the command's output, if not our own.
    timeout: float | None = None
    folder: Path | None = None
    environment: Mapping[str, str] | None = None
    runners: Sequence[Runner] = RUNNERS
    selection: Selection | None = None
    records_lines: bool = True
    is_rerun: bool = False
    wants_invocations: bool = False


def record(command: Sequence[str], output: Path, options: RunOptions) -> Recording:
    """Run `command`. Its traces replace those of the same job in the folder `output`."""
    files = JobFiles(output, options.job)
    earlier = files.existing()
    launch = _new_launch(command, files, earlier, options)
    with ExitStack() as stack:
        try:
            files.make_folder()
            for runner in options.runners:
                if runner.recognises(command, launch.working_dir):
                    stack.enter_context(runner.record(launch))
        except OSError as error:  # The tests matter more than their trace.
            why = f"nothing was recorded: {error.strerror}. Free some space for traces and temporary files."
            result = run_command(command, _environment(options), options.log, options.timeout, options.folder)
            return Recording(*result, kept=earlier, why_empty=why)
        started = time.monotonic()
        result = run_command(launch.command, launch.environment, options.log, options.timeout, options.folder)
        seconds = time.monotonic() - started
        with suppress(MemoryError, OSError):  # The tests' exit code must reach the user.
            stack.close()

    if launch.needs_second_run and launch.records_lines and not launch.is_rerun and not result.interrupted:
        first_run = sorted(set(files.existing()) - set(earlier))
        timeout = options.timeout or max(MIN_SECOND_RUN_SECONDS, MAX_SLOWDOWN * seconds)
        try:
            _record_samples(launch, first_run, replace(options, timeout=timeout))
        except (KcojitError, OSError) as error:
            launch.warnings.append(f"the failing tests' lines were not recorded: {error}")

    new = sorted(set(files.existing()) - set(earlier))
    if not any(map(_holds_a_test, new)):
        _delete(new)
        new = []
    is_cut_short = (
        launch.is_cut_short or result.interrupted or result.timed_out or result.exit_code > SIGNALLED
    )
    if new and not is_cut_short:
        _delete(earlier)
        earlier = []
    return Recording(
        *result,
        files=new,
        kept=earlier,
        why_empty=_CUT_SHORT if is_cut_short else _NOT_REACHED,
        invocations=launch.invocations,
        warnings=launch.warnings,
    )


def rerun(invocation: Invocation, root: Path, copy: Path, output: Path, options: RunOptions) -> Recording:
    """Run `options.selection` as `invocation` did in the checkout at `root`, but in `copy`."""
    runner = runner_named(invocation.runner)
    assert runner is not None
    assert options.selection is not None
    again = runner.select(invocation, options.selection, root, copy)
    options = replace(
        options,
        folder=again.folder,
        environment={**again.environment, **(options.environment or {})},
        runners=[runner],
        is_rerun=True,
        wants_invocations=False,
    )
    return record(again.command, output, options)


def _record_samples(launch: Launch, first_run: Sequence[Path], options: RunOptions) -> None:
    root = launch.working_dir.root
    for invocation in launch.invocations:
        selection = sample_of(invocation, first_run)
        if selection is None:
            continue
        options = replace(options, selection=selection, log=subprocess.DEVNULL, environment=None)
        with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as name:
            second = rerun(invocation, root, root, Path(name, "traces"), options)
            passed = add_lines(second.files, first_run, launch.trace_pattern)
        launch.warnings += second.warnings
        if not second.files:
            launch.warnings.append("the failing tests did not run a second time, so their lines are missing.")
        elif passed:
            launch.warnings.append(
                f"{count(len(passed), 'failing test')} passed in the second, recorded run."
            )
        if second.interrupted:
            return


def _new_launch(
    command: Sequence[str], files: JobFiles, earlier: Sequence[Path], options: RunOptions
) -> Launch:
    working_dir = WorkingDir.at(options.folder or Path.cwd())
    header = new_header(working_dir.commit, options.job, options.attempt)
    if earlier:
        header["replaces"] = [path.name for path in earlier]
    return Launch(
        list(command),
        _environment(options),
        working_dir,
        files.recorded,
        header,
        selection=options.selection,
        records_lines=options.records_lines,
        is_rerun=options.is_rerun,
        wants_invocations=options.wants_invocations,
    )


def _environment(options: RunOptions) -> dict[str, str]:
    return dict(os.environ if options.environment is None else options.environment)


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
