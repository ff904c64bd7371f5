"""Following the lines of one file through a change or a merge.

The origin of a line is the position of the commit that wrote it. A file's origins are an array with one
entry for each line, and so are its checksums.
"""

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

UNKNOWN = -1  # The origin of a line that was written before the history window, or by a cosmetic commit.
WHITESPACE = string.whitespace.encode()
MAX_LINE_PAIRS = 50_000**2  # To align two files that share little takes time for each pair of their lines.

_UNASSIGNED = -2
_STYLE = WHITESPACE + b"\"'`,;()\\"  # What a formatter may add or remove.
_HASH_BASE = 0x9E3779B3  # It is odd, so that it has an inverse modulo 2 ** 32.
_HASH_BLOCK_BYTES = 1 << 17  # Of a longer line, only the beginning is hashed.
_LINE_FEED = ord("\n")


class FileVersion(NamedTuple):
    """A version of a file, without its text. Branches share the arrays, so they must not be changed."""

    blob: str
    identity: tuple[int, str]  # The commit and path at which it was first followed. A rename keeps it.
    checksums: "array[int]"
    origins: "array[int]"


def edited_origins(
    origins: "array[int]", edits: Sequence[Edit], writer: int, *, cosmetic: bool
) -> "array[int]":
    """Return the origins after `edits`, with `writer` as the origin of the new lines.

    A line keeps its origin when it is re-indented, re-wrapped or moved within the file. In a `cosmetic`
    change, one that the project tells blame to ignore, only lines that replace nothing are new.
    """
    ignored = _STYLE if cosmetic else WHITESPACE
    removed_origins = _origins_by_text(origins, edits, ignored)
    result = array("i")
    kept_from = 0
    for edit in edits:
        result += origins[kept_from : edit.old_offset]
        kept_from = edit.old_offset + len(edit.removed)
        if edit.removed and (cosmetic or is_rewrapped(edit.removed, edit.added)):
            written = _rewrapped_origins(edit, origins[edit.old_offset : kept_from], ignored)
        else:
            written = array("i", [writer]) * len(edit.added)
        if removed_origins:
            for index, line in enumerate(edit.added):
                same_text = removed_origins.get(line.translate(None, ignored))
                if same_text:
                    written[index] = same_text.pop()
        result += written
    result += origins[kept_from:]
    return result


def is_rewrapped(before: Sequence[bytes], after: Sequence[bytes]) -> bool:
    """Return whether only the line breaks differ, and the trailing commas that formatters add with them."""
    if len(before) == len(after):
        return False
    ignored = WHITESPACE + b","
    return b"".join(before).translate(None, ignored) == b"".join(after).translate(None, ignored)


def clean_merge_origins(checksums: "array[int]", parents: Sequence[FileVersion]) -> "array[int] | None":
    """Return the origins after a merge that took every line unchanged from a parent, or else None.

    Most merges do, and this needs no parent's text.
    """
    origins = array("i", [_UNASSIGNED]) * len(checksums)
    for parent in reversed(parents):
        if len(parent.checksums) * len(checksums) > MAX_LINE_PAIRS:
            return None
        # The hint makes it try a narrow band first.
        alignment = Levenshtein.editops(parent.checksums, checksums, score_hint=31)
        for run in alignment.as_matching_blocks():
            origins[run.b : run.b + run.size] = parent.origins[run.a : run.a + run.size]
    if (view(origins) == _UNASSIGNED).any():
        return None
    return origins


def merge_origins(
    text: bytes, parents: Sequence[FileVersion], files: Files, writer: int, *, cosmetic: bool
) -> "array[int]":
    """Return the origins after any merge, with `writer` as the origin of the lines that no parent has."""
    diffs = []
    for parent in reversed(parents):
        patch = diff_texts(files.content(parent.blob), text)
        diffs.append((parent, read_edits(io.BytesIO(patch))))
    # Later assignments win: exact matches over cosmetic ones, and the first parent over the others.
    origins = array("i", [writer]) * count_lines(text)
    passes = (True, False) if cosmetic else (False,)
    for ignore_style in passes:
        for parent, edits in diffs:
            inherited = view(edited_origins(parent.origins, edits, _UNASSIGNED, cosmetic=ignore_style))
            np.copyto(view(origins), inherited, where=inherited != _UNASSIGNED)
    return origins


def checksums_of(text: bytes) -> "array[int]":
    """Return a 32-bit checksum for each line."""
    checksums = array("I")
    start = 0
    while start < len(text):
        line_feed = text.find(b"\n", start + _HASH_BLOCK_BYTES)
        end = len(text) if line_feed < 0 else line_feed + 1
        block = text[start : min(end, start + 2 * _HASH_BLOCK_BYTES)]
        checksums.frombytes(_hash_lines(block))
        start = end
    return checksums


def edited_checksums(checksums: "array[int]", edits: Sequence[Edit]) -> "array[int]":
    """Return the checksums after `edits`. Only the added lines are hashed."""
    written = checksums_of(b"".join([b"".join(edit.added) for edit in edits]))
    result = array("I")
    kept_from = 0
    used = 0
    for edit in edits:
        result += checksums[kept_from : edit.old_offset]
        result += written[used : used + len(edit.added)]
        kept_from = edit.old_offset + len(edit.removed)
        used += len(edit.added)
    result += checksums[kept_from:]
    return result


def _origins_by_text(origins: "array[int]", edits: Sequence[Edit], ignored: bytes) -> dict[bytes, list[int]]:
    """Return the origins of the removed lines by their text. In each list, the first line comes last."""
    by_text: dict[bytes, list[int]] = {}
    for edit in reversed(edits):
        offset = edit.old_offset + len(edit.removed)
        for line in reversed(edit.removed):
            offset -= 1
            by_text.setdefault(line.translate(None, ignored), []).append(origins[offset])
    return by_text


def _rewrapped_origins(edit: Edit, origins: "array[int]", ignored: bytes) -> "array[int]":
    """Give each added line the origin of the removed line that ends at the same share of the text."""
    old_ends = list(accumulate(len(line.translate(None, ignored)) for line in edit.removed))
    new_ends = list(accumulate(len(line.translate(None, ignored)) for line in edit.added))
    result = array("i")
    for end in new_ends:
        old_end = end * old_ends[-1] // max(new_ends[-1], 1)
        result.append(origins[bisect_left(old_ends, old_end)])
    return result


def _hash_lines(block: bytes) -> bytes:
    """Return a polynomial hash of each line. A call for each line would take four times as long."""
    text = np.frombuffer(b"\n" + block.removesuffix(b"\n") + b"\n", np.uint8)  # (bytes + 1,)
    starts = (text[:-1] == _LINE_FEED).nonzero()[0]  # (lines,)
    terms = text[1:] * _powers(_HASH_BASE)[: len(text) - 1]  # (bytes,)
    sums = np.add.reduceat(terms, starts, dtype=np.uint32)  # (lines,)
    # Dividing by the power at a line's start makes its hash independent of its place.
    hashes = sums * _inverse_powers().take(starts)
    return bytes(hashes.data)


@cache
def _powers(base: int) -> NDArray[np.uint32]:
    return np.full(2 * _HASH_BLOCK_BYTES + 1, base, np.uint32).cumprod(dtype=np.uint32)


@cache
def _inverse_powers() -> NDArray[np.uint32]:
    return _powers(pow(_HASH_BASE, -1, 2**32))
