"""Carrying each line's origin across one change to a file."""

import string
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from kcojit.git.hunks import Edit

NOBODY = -1
WHITESPACE = string.whitespace.encode()
_STYLE = WHITESPACE + b"\"'`,;()\\"


def carry(origins: "array[int]", edits: Sequence[Edit], writer: int, *, cosmetic: bool) -> "array[int]":
    """The origins after `edits`: `writer` for what it wrote, the old ones for what it only rearranged.

    A line keeps its origin when it is re-indented, re-wrapped or moved within the file. A `cosmetic`
    change, one that the project tells blame to ignore, writes only where it replaces nothing.
    """
    noise = _STYLE if cosmetic else WHITESPACE
    departed: dict[bytes, list[int]] = {}
    for edit in reversed(edits):
        for offset, line in reversed(list(enumerate(edit.removed, edit.old_offset))):
            departed.setdefault(line.translate(None, noise), []).append(origins[offset])

    result, kept_from = array("i"), 0
    for edit in edits:
        result += origins[kept_from : edit.old_offset]
        kept_from = edit.old_offset + len(edit.removed)
        if edit.removed and (cosmetic or is_rewrapped(edit.removed, edit.added)):
            written = _spread(edit, origins[edit.old_offset : kept_from], noise)
        else:
            written = array("i", [writer]) * len(edit.added)
        if departed:
            for index, line in enumerate(edit.added):
                if same := departed.get(line.translate(None, noise)):
                    written[index] = same.pop()
        result += written
    return result + origins[kept_from:]


def is_rewrapped(before: Sequence[bytes], after: Sequence[bytes]) -> bool:
    """Whether only the line breaks differ, and the trailing commas that formatters add with them."""
    noise = WHITESPACE + b","
    return len(before) != len(after) and (
        b"".join(before).translate(None, noise) == b"".join(after).translate(None, noise)
    )


def _spread(edit: Edit, origins: "array[int]", noise: bytes) -> "array[int]":
    """Give each added line the origin of the removed line that ends at the same share of the text."""
    old_ends = list(accumulate(len(line.translate(None, noise)) for line in edit.removed))
    new_ends = list(accumulate(len(line.translate(None, noise)) for line in edit.added))
    return array(
        "i", [origins[bisect_left(old_ends, end * old_ends[-1] // (new_ends[-1] or 1))] for end in new_ends]
    )


def count_lines(text: bytes) -> int:
    """As git counts them: a last line needs no line feed."""
    return text.count(b"\n") + (bool(text) and not text.endswith(b"\n"))
