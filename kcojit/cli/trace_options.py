"""What the commands that write traces share."""

import argparse
import os
import shlex
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.traces import DEFAULT_FOLDER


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
