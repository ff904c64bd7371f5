"""Keeping a second run of the tests from changing the job's files, summary, outputs and variables."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from kcojit.action.job import ActionJob
from kcojit.action.log import annotate
from kcojit.runners.second_run import MAX_SAVED_BYTES, SecondRun, named_paths
from kcojit.wording import count

_RUNNER_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


def prepare_second_run(job: ActionJob) -> SecondRun:
    roots = [Path(job["GITHUB_WORKSPACE"]), Path(job["RUNNER_TEMP"])]
    roots += named_paths(job.inputs.run, Path.cwd(), os.environ)
    excluded = [Path(os.environ[name]) for name in _RUNNER_FILES if os.environ.get(name)]
    excluded += [Path("/dev/stdout"), Path("/dev/stderr")]  # These lead to a file if the log is one.
    return SecondRun(roots, job.scratch, excluded)


def warn_of_unrestored_files(second_run: SecondRun) -> None:
    not_restored = second_run.not_restored
    if not_restored:
        annotate(
            "warning",
            f"the second run changed {count(len(not_restored), 'file')} that could not be restored, "
            f"such as {not_restored[0]}. Only {MAX_SAVED_BYTES >> 20} MiB of files are saved. "
            "To run the tests only once, use 'command: trace' with 'record: always' and 'budget: 0'.",
        )


def private_runner_files(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Return variables that replace the runner's files with unread ones beside `folder`."""
    variables = {}
    for name in environment.keys() & _RUNNER_FILES:
        path = folder.with_suffix(f".{name}")
        path.touch()
        variables[name] = str(path)
    return variables


@contextlib.contextmanager
def use_private_runner_files(folder: Path) -> Iterator[None]:
    """Replace the runner's files for the processes that the block starts."""
    variables = private_runner_files(os.environ, folder)
    originals = {name: os.environ[name] for name in variables}
    try:
        os.environ.update(variables)
        yield
    finally:
        os.environ.update(originals)
