"""A number for each line of a file, which stands in for its text when versions are compared."""

from array import array
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kcojit.git.hunks import Edit

_BASE = 0x9E3779B3  # Odd, so that it has an inverse modulo 2 ** 32.
_BLOCK = 1 << 17  # Bytes hashed at once. Of a longer line, only the beginning counts.
_LINE_FEED = ord("\n")


def checksums_of(text: bytes) -> "array[int]":
    checksums, start = array("I"), 0
    while start < len(text):
        end = text.find(b"\n", start + _BLOCK) + 1 or len(text)
        checksums.frombytes(_hash_lines(text[start : min(end, start + 2 * _BLOCK)]))
        start = end
    return checksums


def edited_checksums(checksums: "array[int]", edits: Sequence[Edit]) -> "array[int]":
    written = checksums_of(b"".join([b"".join(edit.added) for edit in edits]))
    result, kept_from, taken = array("I"), 0, 0
    for old_offset, removed, _, added in edits:
        result += checksums[kept_from:old_offset]
        result += written[taken : taken + len(added)]
        kept_from, taken = old_offset + len(removed), taken + len(added)
    return result + checksums[kept_from:]


def _hash_lines(block: bytes) -> bytes:
    """Polynomial hashes, taken over all lines at once: a call for each would take four times as long."""
    fenced = np.frombuffer(b"\n" + block.removesuffix(b"\n") + b"\n", np.uint8)
    starts = (fenced[:-1] == _LINE_FEED).nonzero()[0]
    powers, inverses = _powers()
    sums = np.add.reduceat(fenced[1:] * powers[: len(fenced) - 1], starts, dtype=np.uint32)
    return bytes((sums * inverses.take(starts)).data)


@cache
def _powers() -> list[NDArray[np.uint32]]:
    bases = (_BASE, pow(_BASE, -1, 2**32))
    return [np.full(2 * _BLOCK + 1, base, np.uint32).cumprod(dtype=np.uint32) for base in bases]
