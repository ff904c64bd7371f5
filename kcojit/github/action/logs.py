"""Lines for the job's log, in which the runner obeys commands."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from kcojit.report.terminal import printable


def log(message: str) -> None:
    _write(f"kcojit: {printable(message)}")


def quote(line: str) -> None:
    """Show a line of another program's output, without the runner obeying it."""
    _write(f"| {printable(line)}")


def annotate(level: Literal["notice", "warning", "error"], message: str) -> None:
    """Write a line that the run's page shows too."""
    _write(f"::{level} title=kcojit::{printable(message).replace('%', '%25')}")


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


def _write(line: str) -> None:
    """A log that cannot be written never changes the step's result."""
    try:
        print(line, flush=True)
    except OSError as error:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        with suppress(OSError):
            os.write(2, f"kcojit: cannot write to standard output: {error.strerror}.\n".encode())
