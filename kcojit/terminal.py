"""Safe text, colour and progress on a terminal or in a CI log."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from typing import Literal, TextIO, TypeVar

Style = Literal["bold", "dim", "red", "yellow", "green"]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "yellow": 33, "green": 32}
# Controls, line breaks, overrides of the writing direction, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The Actions runner obeys '::' at the start of a line and '##[' anywhere in it.
_RUNNER_COMMAND = re.compile(r"(^\s*:)(?=:)|(##)(?=\[)")

Item = TypeVar("Item")

_MIN_COMMITS_FOR_BAR = 200  # Fewer commits take less time than importing tqdm.
_BAR = "{desc} {bar} {n:,}/{total:,} commits, {remaining} left"


def printable(text: str) -> str:
    """Return `text` as one line that cannot control a terminal or a CI runner."""
    visible = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return _RUNNER_COMMAND.sub(r"\g<0> ", visible)


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def columns(stream: TextIO) -> int:
    """Return how long a line may be before it wraps. Only a terminal sets a limit."""
    return shutil.get_terminal_size().columns if stream.isatty() else sys.maxsize


def paint(text: str, style: Style, *, colour: bool) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour else text


def warn(message: str) -> None:
    """Print one line on standard error. If nobody can read it, the command still goes on."""
    try:
        print(f"kcojit: {printable(message)}", file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send what `stream` still holds, and all later output, to the null device."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, stream.fileno())
    os.close(null)


def with_progress(commits: Collection[Item], label: str) -> Iterable[Item]:
    """Iterate over commits, with a progress bar if that is slow and a terminal is attached."""
    if len(commits) < _MIN_COMMITS_FOR_BAR or not sys.stderr.isatty():
        return commits
    from tqdm import tqdm

    return tqdm(commits, desc=label, bar_format=_BAR, delay=0.5, leave=False, dynamic_ncols=True)


def busy(label: str) -> AbstractContextManager[object]:
    """Show a label on the terminal until work of unknown length is done."""
    from tqdm import tqdm

    return tqdm(bar_format=f"{label}...", leave=False, disable=not sys.stderr.isatty())
