"""The options that several commands share."""

import argparse
import gzip
import os
import shlex
import sys
from collections.abc import Callable
from json import dumps
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.files import write_user_file
from kcojit.traces import DEFAULT_FOLDER

STANDARD_OUTPUT = ("-", "/dev/stdout")


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "markdown", "json"), default="text", help="how to show the result"
    )


def print_as(
    format: str, *, text: Callable[[], str], markdown: Callable[[], str], json: Callable[[], object]
) -> None:
    """Print the view that --format chose. The other views are not built."""
    if format == "json":
        print(dumps(json(), indent=2))
    elif format == "markdown":
        print(markdown())
    else:
        print(text())


def add_revision_argument(parser: argparse._ActionsContainer) -> None:
    """Add the revision whose history is read. `parser` may also be a group of arguments."""
    parser.add_argument("revision", nargs="?", metavar="REV", help="default: the default branch")


def add_output_option(parser: argparse.ArgumentParser, kind: str) -> None:
    """Add --output for a command that writes one file."""
    help = f"the {kind} file, gzipped if it ends in .gz; - for standard output"
    parser.add_argument("--output", required=True, type=_output_name, metavar="FILE", help=help)


def write_output(name: str, text: str) -> None:
    content = text.encode()
    if name in STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        return
    if name.endswith(".gz"):
        content = gzip.compress(content, mtime=0)
    write_user_file(Path(name), content)


def add_trace_options(parser: argparse.ArgumentParser) -> None:
    """Add --output and --job for a command that writes a trace."""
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


def add_test_command(parser: argparse.ArgumentParser) -> None:
    """Add the user's test command, which is everything after the options."""
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="your test command, such as pytest or npm test"
    )


def read_test_command(arguments: argparse.Namespace, name: str) -> list[str]:
    """Return the test command that was given to the kcojit command `name`."""
    command: list[str] = arguments.command
    if command[:1] == ["--"]:
        command = command[1:]
    if not command:
        raise KcojitError(f"there is no command to run. Give one, as in 'kcojit {name} -- pytest'.")
    return command


def run_attempt() -> int:
    """Return the attempt number of this GitHub Actions run, or 1 elsewhere."""
    number = os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return int(number) if number.isdecimal() else 1


def diagnose_hint(output: Path) -> str:
    """Return the hint that says how to diagnose the trace in `output`."""
    command = ["kcojit", "diagnose"]
    if output != Path(DEFAULT_FOLDER):
        command.append(str(output))
    return f"To rank the suspects: {shlex.join(command)}"


def _output_name(name: str) -> str:
    """Check the value of --output before the command does its slow work."""
    if name not in STANDARD_OUTPUT and (name.endswith("/") or Path(name).is_dir()):
        raise KcojitError(f"'{name}' is a folder. Give --output the name of a file.")
    return name
