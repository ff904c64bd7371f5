"""The script that `action.yml` runs. It installs a command's packages, runs it, and reports errors.

It starts on a Python without any packages, so it imports only the standard library.
"""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Literal

if __name__ == "__main__":
    # Under `python -I`, neither the workspace nor this repository is on the path.
    sys.path.insert(0, str(Path(__file__).parents[2]))

from kcojit.action.job import TEST_COMMANDS, ActionJob, annotate, folded_log
from kcojit.errors import KcojitError
from kcojit.runners.process import run_command

_LOCKS = Path(__file__).parents[2] / "locks"
_PYTHON_OPTIONS = ("-I", "-X", "utf8")
_PIP_OPTIONS = (
    "--require-hashes",
    "--only-binary=:all:",
    "--no-compile",
    "--no-input",
    "--disable-pip-version-check",
    "--progress-bar=off",
)
# A job sets these for its own packages only. Its index, proxy and certificates apply to ours too.
_PROJECT_PIP_SETTINGS = ("PIP_CONSTRAINT", "PIP_NO_BINARY", "PIP_PREFIX", "PIP_TARGET", "PIP_USER")


def main(*, has_packages: bool, is_experiment: bool = False) -> int:
    """`is_experiment` selects the Action's later step, which follows a failed run of the tests."""
    level: Literal["warning", "error"] = "warning" if is_experiment else "error"
    try:
        job = ActionJob.take_from_environment()
        if is_experiment:
            return _experiment(job, has_packages)
        return _run(job, has_packages)
    except KcojitError as error:
        annotate(level, str(error))
        return 1
    except OSError as error:
        annotate(level, f"{error}. Check the path, its permissions and the runner's free space.")
        return 1
    except MemoryError:
        annotate(level, "out of memory. Use a runner with more memory.")
        return 1
    except ImportError as error:  # A compiled library fails like this when it does not fit in memory.
        cause = str(error).strip().splitlines()[-1]
        annotate(level, f"cannot load a library: {cause}. Check the free memory and the input 'python'.")
        return 1
    except KeyboardInterrupt:
        return 130


def install(venv: Path, lock: Path) -> str:
    """Install the packages of `lock` into a private environment, and return its Python.

    The system's Python may refuse pip, and the project's is not ours to change.
    """
    python = venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    environment = dict(os.environ)
    for name in _PROJECT_PIP_SETTINGS:
        environment.pop(name, None)
    try:
        with folded_log("Install kcojit's dependencies"):
            if not python.exists():
                subprocess.run([sys.executable, "-I", "-m", "venv", venv], check=True)
            pip = [str(python), "-I", "-m", "pip", "install", *_PIP_OPTIONS, "--requirement", str(lock)]
            subprocess.run(pip, env=environment, check=True)
    except subprocess.CalledProcessError as error:
        raise KcojitError(
            "cannot install kcojit's dependencies. See pip's log above, or set the input 'python' to "
            "another Python."
        ) from error
    return str(python)


def _run(job: ActionJob, has_packages: bool) -> int:
    command = job.command
    if command in TEST_COMMANDS:  # Running and recording the tests needs no packages.
        return _run_module("trace", job)
    if has_packages:
        return _run_module(command, job)

    python = install(job.scratch / "venv", _LOCKS / f"{command}.txt")
    process = subprocess.run([python, *_PYTHON_OPTIONS, __file__, "--has-packages"], env=job.variables)
    if process.returncode < 0:
        raise KcojitError(
            f"'{command}' was ended by signal {-process.returncode}. Check the runner's free memory."
        )
    return process.returncode


def _experiment(job: ActionJob, has_packages: bool) -> int:
    if has_packages:
        return _run_module("explain", job)
    try:
        python = install(job.scratch / "venv", _LOCKS / "explain.txt")
        command = [python, *_PYTHON_OPTIONS, __file__, "--has-packages", "--experiment"]
        # This passes a cancellation on and waits, so that the job's files are restored.
        return run_command(command, job.variables).exit_code
    except KcojitError as error:
        raise KcojitError(f"the tests were recorded, but no experiment ran: {error}") from error
    finally:
        Path(job["KCOJIT_INPUT_RECORDED_RUN"]).unlink(missing_ok=True)  # It holds the tests' environment.


def _run_module(name: str, job: ActionJob) -> int:
    return int(importlib.import_module(f"kcojit.action.{name}").run(job))


if __name__ == "__main__":
    if sys.stdout is None:  # It is closed, and the next file that we opened would get its descriptor.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.set_inheritable(1, True)
        sys.stdout = sys.stderr
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that child processes are stopped too.
    raise SystemExit(
        main(has_packages="--has-packages" in sys.argv, is_experiment="--experiment" in sys.argv)
    )
