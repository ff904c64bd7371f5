"""`trace`: run the user's tests under the recorder. This imports only the standard library."""

import contextlib
import itertools
import json
import os
import re
import shutil
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.github import TRACE_ARTIFACT
from kcojit.github.action.job import Job
from kcojit.github.action.logs import annotate, folded_log
from kcojit.traces.launch import record
from kcojit.traces.process import run_to_its_end
from kcojit.wording import shorten

_MAX_JOB_NAME = 1000
_MAX_SLUG = 80


def run(job: Job) -> int:
    start = Path(job["GITHUB_WORKSPACE"], job.inputs.working_directory)
    if not start.is_dir():
        raise KcojitError(f"there is no folder {start}. Correct the input 'working-directory'.")
    step, folder = _new_folder(job)
    name = _job_name(job, step)
    command = _shell_command(job.inputs.run, folder.with_suffix(".sh"))
    slug = re.sub(r"[^A-Za-z0-9.]+", "-", name)[:_MAX_SLUG].strip("-")
    job.offer_artifact(f"{TRACE_ARTIFACT}-{slug}", folder)  # Before the tests, which may never return.
    if (own := job.variables.get("KCOJIT_INPUT_LIBRARY_PATH")) is not None:
        os.environ["LD_LIBRARY_PATH"] = own  # Without what `action.yml` added for our Python.

    with contextlib.chdir(start):
        if job.inputs.record == "always":
            return _record(command, folder, name, job.attempt)
        exit_code, interrupted, _ = run_to_its_end(command, os.environ)
        if interrupted:
            return exit_code
        if exit_code:
            with folded_log("The same tests again, recorded by kcojit"):
                _record(command, folder, name, job.attempt)
        else:
            # It stands for this attempt, or an earlier one's failures would still count.
            empty = {"job": name, "attempt": job.attempt, "files": [], "tests": []}
            (folder / "passed.json").write_text(json.dumps(empty))
        return exit_code


def _record(command: list[str], folder: Path, name: str, attempt: int) -> int:
    recording = record(command, folder, job=name, attempt=attempt)
    if not recording.files:
        annotate("warning", recording.why_empty)
    return recording.exit_code


def _new_folder(job: Job) -> tuple[int, Path]:
    """A job may trace several commands, and each one's number is the same in every attempt."""
    step = next(step for step in itertools.count(1) if not (job.scratch / f"trace-{step}").exists())
    folder = job.scratch / f"trace-{step}"
    folder.mkdir()
    return step, folder


def _job_name(job: Job, step: int) -> str:
    """As GitHub shows it: 'tests (3.12, ubuntu-latest)'."""
    values = ", ".join(job.inputs.matrix_values)
    name = (job.inputs.name or job["GITHUB_JOB"]) + (f" ({values})" if values else "")
    return shorten(name, _MAX_JOB_NAME) + (f" step {step}" if step > 1 else "")


def _shell_command(script: str, path: Path) -> list[str]:
    """As a step with `shell: bash` runs. By a bare name, Windows would start WSL's bash rather than Git's."""
    path.write_text(f"{script}\n", encoding="utf-8", newline="\n")
    return [shutil.which("bash") or "bash", "--noprofile", "--norc", "-eo", "pipefail", path.as_posix()]
