"""Writes the lock files from setup.cfg. `make lock` runs this, and its arguments go to `uv pip compile`."""

import configparser
import re
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent

_FOR_COVERAGE = {"coverage", "defusedxml", "lizard"}
_FOR_OTHER_COMMANDS = {"coverage", "defusedxml", "pandas", "Pygments"}
_FOR_TRAINING = {"Jinja2", "lizard", "matplotlib", "scikit-learn"}
# The Action has a lock file for each command, and the Dockerfile has `server`.
LEFT_OUT = {
    "train": _FOR_OTHER_COMMANDS,
    "diagnose": (_FOR_OTHER_COMMANDS | _FOR_TRAINING) - _FOR_COVERAGE,
    "explain": _FOR_OTHER_COMMANDS | (_FOR_TRAINING - {"lizard"}),
    "score": (_FOR_OTHER_COMMANDS | _FOR_TRAINING | {"scipy"}) - _FOR_COVERAGE,
    "server": set(),
}


def requirements(lock: str) -> list[str]:
    setup = configparser.ConfigParser(interpolation=None)
    setup.read(FOLDER.parent / "setup.cfg", encoding="utf-8")
    lines = setup["options"]["install_requires"].strip().splitlines()
    if lock != "server":
        lines.append("packaging>=24")  # It tells which cached wheels fit the runner.
    else:
        lines += setup["options.extras_require"]["server"].strip().splitlines()
        lines.append("setuptools>=68")  # It builds kcojit itself.
    return [line for line in lines if re.split(r"[^\w.-]", line)[0] not in LEFT_OUT[lock]]


def main() -> None:
    for lock in LEFT_OUT:
        command = [
            *(sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet"),
            *("--universal", "--python-version=3.11", "--generate-hashes", "--only-binary=:all:"),
            "--custom-compile-command=make lock",
            f"--output-file={FOLDER / lock}.txt",
            *sys.argv[1:],
        ]
        subprocess.run(command, input="\n".join(requirements(lock)), text=True, check=True)


if __name__ == "__main__":
    main()
