"""Matching a team's own `fix_patterns`, which come from the settings or from a stored model."""

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from kcojit.errors import KcojitError

if TYPE_CHECKING:
    import regex

MAX_SECONDS = 1  # For one pattern on one message.
MAX_REPEATS = 100_000  # Compiling takes memory for each repeat that a pattern requires.

_REPEAT = re.compile(r"(\)\s*)?\{\s*(\d+)")


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raise ValueError if the pattern is not a usable regular expression."""
    import regex  # Most repositories have no patterns, and the hook must start quickly.

    if _repeats(pattern) > MAX_REPEATS:
        raise ValueError(f"'{pattern}' repeats too much")
    try:
        return regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE)
    except (regex.error, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"'{pattern}' is not valid: {error}") from error


def matches(pattern: str, message: str) -> bool:
    try:
        return bool(compile_pattern(pattern).search(message, timeout=MAX_SECONDS))
    except (TimeoutError, MemoryError, ValueError) as error:
        raise KcojitError(
            f"the fix_patterns entry '{pattern}' was stopped: it takes too much time or memory. "
            "Simplify it in .kcojit.yml, then run 'kcojit train'."
        ) from error


def _repeats(pattern: str) -> int:
    """Return an upper limit, which takes all repeated groups to be nested."""
    of_groups = []
    of_characters = [1]
    for group_end, count in _REPEAT.findall(pattern):
        if group_end:
            of_groups.append(max(int(count), 1))
        else:
            of_characters.append(int(count))
    return math.prod(of_groups) * max(of_characters)
