"""Chooses the command, gets the packages that it needs, and turns a failure into one annotation."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

from kcojit.action.job import ActionJob, annotate, folded_log
from kcojit.errors import KcojitError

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
# A job sets these for its own packages. Its index, proxy and certificates apply to ours too.
_PROJECT_PIP_SETTINGS = ("PIP_CONSTRAINT", "PIP_NO_BINARY", "PIP_PREFIX", "PIP_TARGET", "PIP_USER")


def main(*, has_packages: bool) -> int:
    try:
        job = ActionJob.take_from_environment()
        command = job.command
        if has_packages or command == "trace":  # It needs none.
            return int(importlib.import_module(f"kcojit.action.{command}").run(job))
        python = install(job.scratch / "venv", _LOCKS / f"{command}.txt")
        launch = [python, *_PYTHON_OPTIONS, str(Path(__file__).with_name("launch.py")), "--has-packages"]
        exit_code = subprocess.run(launch, env=job.variables).returncode
        if exit_code < 0:
            raise KcojitError(
                f"'{command}' was ended by signal {-exit_code}. Check the runner's free memory."
            )
        return exit_code
    except KcojitError as error:
        annotate("error", str(error))
        return 1
    except OSError as error:
        annotate("error", f"{error}. Check the path, its permissions and the runner's free space.")
        return 1
    except MemoryError:
        annotate("error", "out of memory. Use a runner with more memory.")
        return 1
    except ImportError as error:  # A compiled library fails like this when it does not fit in memory.
        cause = str(error).strip().splitlines()[-1]
        annotate("error", f"cannot load a library: {cause}. Check the free memory and the input 'python'.")
        return 1
    except KeyboardInterrupt:
        return 130


def install(venv: Path, lock: Path) -> str:
    """Install the packages of `lock` into a private environment, and return its Python.

    The system's Python may refuse pip, and the project's is not ours to change.
    """
    python = venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    environment = {name: value for name, value in os.environ.items() if name not in _PROJECT_PIP_SETTINGS}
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
