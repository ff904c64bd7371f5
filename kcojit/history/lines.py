"""Following the lines of one file through a change or a merge."""

import io
import string
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from kcojit.arrays import view
from kcojit.git.blobs import Files, count_lines
from kcojit.git.changes import diff_texts
from kcojit.git.diffs import Edit, read_edits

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


_UNCLAIMED = -2
_MAX_PAIRS = 50_000**2  # To align two files that share little takes time for each pair of their lines.


class Version(NamedTuple):
    """A file without its text. Branches share the arrays, so they are never changed."""

    blob: str
    birth: tuple[int, str]  # The commit and path at which it was first followed. It outlives renames.
    checksums: "array[int]"
    origins: "array[int]"  # By line: the index of the commit that wrote it.


def clean_origins(checksums: "array[int]", parents: Sequence[Version]) -> "array[int] | None":
    """Those of a merge that took each line as it was, which most do. It needs no parent's text."""
    origins = array("i", [_UNCLAIMED]) * len(checksums)
    for parent in reversed(parents):
        if len(parent.checksums) * len(checksums) > _MAX_PAIRS:
            return None
        # The hint makes it try a narrow band first.
        for run in Levenshtein.editops(parent.checksums, checksums, score_hint=31).as_matching_blocks():
            origins[run.b : run.b + run.size] = parent.origins[run.a : run.a + run.size]
    return None if (view(origins) == _UNCLAIMED).any() else origins


def resolved_origins(
    text: bytes, parents: Sequence[Version], files: Files, writer: int, *, cosmetic: bool
) -> "array[int]":
    """Those of any merge. The texts tell what its `writer` wrote from what they only rearranged."""
    origins = array("i", [writer]) * count_lines(text)
    diffs = [(parent, _diff(files.content(parent.blob), text)) for parent in reversed(parents)]
    # The strongest claim is written last.
    for is_loose in (True, False) if cosmetic else (False,):
        for parent, edits in diffs:
            offered = view(carry(parent.origins, edits, _UNCLAIMED, cosmetic=is_loose))
            np.copyto(view(origins), offered, where=offered != _UNCLAIMED)
    return origins


def _diff(old: bytes, new: bytes) -> list[Edit]:
    return read_edits(io.BytesIO(diff_texts(old, new)))
