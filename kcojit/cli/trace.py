"""Run pytest, recording the outcome of each test and the lines that it runs.

The command's output and exit code stay as they were. Its environment needs
pytest, but not kcojit.

examples:
  kcojit trace -- pytest tests/
  kcojit trace --job shard-1 -- tox -e py312
"""

import argparse
import os
import shlex
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.report.terminal import warn
from kcojit.traces import DEFAULT_FOLDER
from kcojit.traces.launch import CannotStartError, record

_NOT_FOUND = 127  # As a shell answers.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "kcojit trace [--output DIR] [--job NAME] -- COMMAND ..."
    add_output_options(parser)
    add_command(parser)


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        metavar="DIR",
        type=Path,
        default=Path(DEFAULT_FOLDER),
        help="the folder for the trace (default: %(default)s)",
    )
    parser.add_argument(
        "--job",
        metavar="NAME",
        default=os.environ.get("GITHUB_JOB", ""),
        help="a name for this shard or matrix entry; a run replaces only the trace of its own job",
    )


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, help="pytest, or a command that runs it")


def command_in(arguments: argparse.Namespace, name: str) -> list[str]:
    command: list[str] = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise KcojitError(f"there is no command to run. Give one, as in 'kcojit {name} -- pytest'.")
    return command


def attempt() -> int:
    number = os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return int(number) if number.isdecimal() else 1


def invitation(output: Path) -> str:
    folder = [] if output == Path(DEFAULT_FOLDER) else [str(output)]
    return f"To rank the suspects: {shlex.join(['kcojit', 'diagnose', *folder])}"


def run(arguments: argparse.Namespace) -> int:
    command = command_in(arguments, "trace")
    try:
        recording = record(command, arguments.output, job=arguments.job, attempt=attempt())
    except CannotStartError as error:
        warn(str(error))
        return _NOT_FOUND
    if not recording.files:
        warn(recording.why_empty)
    elif recording.exit_code:
        warn(f"the run is recorded. {invitation(arguments.output)}")
    if recording.kept:
        warn(f"the earlier trace is kept until a whole run replaces it: {' '.join(map(str, recording.kept))}")
    return recording.exit_code
