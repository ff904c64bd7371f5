"""A number for each line of a file, which stands in for its text when versions are compared."""

from array import array
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kcojit.git.hunks import Edit

_BASE = 0x9E3779B3  # Odd, so that it has an inverse modulo 2 ** 32.
_LINE_FEED = ord("\n")


def checksums_of(text: bytes) -> "array[int]":
    """Polynomial hashes, taken over all lines at once: a call for each line would take four times as long."""
    ended = np.frombuffer(b"\n" + text + (b"" if text[-1:] in b"\n" else b"\n"), np.uint8)
    starts = (ended[:-1] == _LINE_FEED).nonzero()[0]
    powers, inverses = _powers(max(len(ended).bit_length(), 18))
    sums = np.add.reduceat(ended[1:] * powers[: len(ended) - 1], starts, dtype=np.uint32)
    return array("I", (sums * inverses.take(starts)).tobytes())


def edited_checksums(checksums: "array[int]", edits: Sequence[Edit]) -> "array[int]":
    written = checksums_of(b"".join([b"".join(edit.added) for edit in edits]))
    result, kept_from, taken = array("I"), 0, 0
    for old_offset, removed, _, added in edits:
        result += checksums[kept_from:old_offset]
        result += written[taken : taken + len(added)]
        kept_from, taken = old_offset + len(removed), taken + len(added)
    return result + checksums[kept_from:]


@lru_cache(maxsize=3)
def _powers(bits: int) -> list[NDArray[np.uint32]]:
    bases = (_BASE, pow(_BASE, -1, 2**32))
    return [np.full(2**bits, base, np.uint32).cumprod(dtype=np.uint32) for base in bases]
