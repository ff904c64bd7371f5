"""The script that `action.yml` runs. It installs a command's packages, runs it, and reports errors.

It starts on a Python without any packages, so it imports only the standard library.
"""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    # Under `python -I`, neither the workspace nor this repository is on the path.
    sys.path.insert(0, str(Path(__file__).parents[2]))

from kcojit.action.inputs import TEST_COMMANDS
from kcojit.action.install import install
from kcojit.action.job import ActionJob
from kcojit.action.log import Level, annotate
from kcojit.errors import KcojitError
from kcojit.runners.process import run_command

_PYTHON_OPTIONS = ("-I", "-X", "utf8")
_MODULE_OF_STEP = {"prepare": "prepare", "coverage": "coverage_input", "fill-cache": "fill_cache"}


def main(step: str = "command", *, has_packages: bool = False) -> int:
    """Run one of the Action's steps: prepare, command, coverage, experiment or fill-cache."""
    level: Level = "warning" if step in ("coverage", "experiment", "fill-cache") else "error"
    try:
        job = ActionJob.take_from_environment()
        if step in _MODULE_OF_STEP:
            return _run_module(_MODULE_OF_STEP[step], job)
        if step == "experiment":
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
    except Exception as error:
        # Some steps continue on an error, so a traceback alone would go unnoticed.
        annotate(level, f"internal error ({type(error).__name__}). Please report it with the log below.")
        raise


def _run(job: ActionJob, has_packages: bool) -> int:
    command = job.command
    if command in TEST_COMMANDS:  # Running and recording the tests needs no packages.
        return _run_module("trace", job)
    if has_packages:
        return _run_module(command, job)

    python = install(job, command)
    process = subprocess.run(
        [python, *_PYTHON_OPTIONS, __file__, "command", "--has-packages"], env=job.variables
    )
    if process.returncode < 0:
        raise KcojitError(
            f"'{command}' was ended by signal {-process.returncode}. Check the runner's free memory."
        )
    return process.returncode


def _experiment(job: ActionJob, has_packages: bool) -> int:
    if has_packages:
        return _run_module("explain", job)
    try:
        python = install(job, "explain")
        command = [python, *_PYTHON_OPTIONS, __file__, "experiment", "--has-packages"]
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
    raise SystemExit(main(sys.argv[1], has_packages="--has-packages" in sys.argv))
