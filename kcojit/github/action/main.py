"""Chooses the command, gets the packages that it needs, and turns a failure into one annotation."""

import configparser
import importlib
import os
import subprocess
import sys
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.github.action.job import Job
from kcojit.github.action.logs import annotate, folded_log

_ROOT = Path(__file__).parents[3]
_FOR_TRAINING = ("Jinja2", "lizard", "matplotlib", "scikit-learn")
_UNUSED = ("coverage", "pandas")
_NOT_NEEDED = {
    "score": (*_UNUSED, *_FOR_TRAINING, "scipy"),
    "diagnose": (*_UNUSED, *_FOR_TRAINING),
    "train": _UNUSED,
}
_PYTHON_OPTIONS = ("-I", "-X", "utf8")


def main(*, has_packages: bool) -> int:
    try:
        job = Job.take_from_environment()
        command = job.command
        if has_packages or command == "trace":  # It needs none.
            return int(importlib.import_module(f"kcojit.github.action.{command}").run(job))
        python = _install(job.scratch / "venv", requirements(command))
        launch = [python, *_PYTHON_OPTIONS, str(Path(__file__).with_name("launch.py")), "--has-packages"]
        return subprocess.run(launch, env=job.variables).returncode
    except KcojitError as error:
        annotate("error", str(error))
        return 1
    except OSError as error:
        annotate("error", f"{error}. Check the path, its permissions and the runner's free space.")
        return 1
    except KeyboardInterrupt:
        return 130


def requirements(command: str) -> list[str]:
    setup = configparser.ConfigParser(interpolation=None)
    setup.read(_ROOT / "setup.cfg", encoding="utf-8")
    listed = setup["options"]["install_requires"].strip().splitlines()
    return [line for line in listed if not line.startswith(_NOT_NEEDED.get(command, ()))]


def _install(venv: Path, packages: list[str]) -> str:
    """A private environment: the system's Python may refuse pip, and the project's is not ours to change."""
    python = venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    quietly = ("--disable-pip-version-check", "--no-input", "--progress-bar=off")
    try:
        with folded_log("Install kcojit's dependencies"):
            if not python.exists():
                subprocess.run([sys.executable, "-I", "-m", "venv", venv], check=True)
            install = [str(python), "-I", "-m", "pip", "install", "--prefer-binary", "--no-compile", *quietly]
            subprocess.run([*install, *packages], check=True)
    except subprocess.CalledProcessError as error:
        raise KcojitError(
            "cannot install kcojit's dependencies. See pip's log above, or set the input 'python' to "
            "another Python."
        ) from error
    return str(python)
