"""Standard streams that are closed or cannot be written to."""

import io
import os
import sys
from typing import TYPE_CHECKING

from kcojit.report.terminal import discard

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class ClosedOutput(io.FileIO):
    """The replacement for a closed standard output. It remembers whether anything was lost."""

    was_written = False

    def write(self, data: "ReadableBuffer", /) -> int:
        self.was_written = True
        return super().write(data)


def replace_closed_streams() -> ClosedOutput | None:
    """Put the null device in the place of each closed stream. Return the new standard output, if any."""
    output = None
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.FileIO(_open_null(), "r"), "utf-8")
    if sys.stdout is None:
        output = ClosedOutput(_open_null(), "w")
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(output), "utf-8")
    if sys.stderr is None:
        sys.stderr = io.TextIOWrapper(io.FileIO(_open_null(), "w"), "utf-8", "backslashreplace")
    return output


def flush_output() -> None:
    """Flush standard output. If that fails, it fails only here, and not again when Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout)
        raise


def _open_null() -> int:
    # This takes the lowest free descriptor, the closed stream's, which a data file would take otherwise.
    descriptor = os.open(os.devnull, os.O_RDWR)
    os.set_inheritable(descriptor, True)
    return descriptor
