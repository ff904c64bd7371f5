"""Writing to the job's log. The runner reads commands there, so users' text is escaped."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from kcojit.terminal import printable

Level = Literal["notice", "warning", "error"]

MAX_ANNOTATIONS = 10  # GitHub shows no more of each level for one step.


def log(message: str) -> None:
    _write(f"kcojit: {printable(message)}")


def quote(line: str) -> None:
    """Show a line of another program's output, so that the runner does not read it as a command."""
    _write(f"| {printable(line)}")


def annotate(level: Level, message: str) -> None:
    """Write an annotation, which appears in the log and on the run's page."""
    _write(f"::{level} title=kcojit::{_escape(message)}")


def annotate_lines(path: str, first: int, last: int, message: str, level: Level = "error") -> None:
    """Write an annotation that also appears beside these lines in the pull request's diff."""
    file = _escape(path).replace(":", "%3A").replace(",", "%2C")
    _write(f"::{level} file={file},line={first},endLine={last},title=kcojit::{_escape(message)}")


def mask(secret: str) -> None:
    """Have the runner hide `secret` in the rest of the log."""
    _write(f"::add-mask::{secret}")


@contextmanager
def folded_log(title: str) -> Iterator[None]:
    _write(f"::group::{title}")
    try:
        yield
    finally:
        _write("::endgroup::")


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25")


def _write(line: str) -> None:
    """Print a line. An error in doing so never changes the step's result."""
    try:
        print(line, flush=True)
    except OSError as error:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        with suppress(OSError):
            os.write(2, f"kcojit: cannot write to standard output: {error.strerror}.\n".encode())
