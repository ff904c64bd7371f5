"""Lines for the job's log, in which the runner obeys commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from kcojit.report.terminal import printable


def log(message: str) -> None:
    print(f"kcojit: {printable(message)}", flush=True)


def annotate(level: Literal["notice", "warning", "error"], message: str) -> None:
    """A line that the run's page shows too."""
    print(f"::{level} title=kcojit::{printable(message).replace('%', '%25')}", flush=True)


@contextmanager
def folded_log(title: str) -> Iterator[None]:
    print(f"::group::{title}", flush=True)
    try:
        yield
    finally:
        print("::endgroup::", flush=True)
