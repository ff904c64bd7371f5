"""The ids of a history's fixes, with hashes of the code that each wrote.

The hashes rule out almost every fix that a change cannot have undone, so that few patches must be read.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Arrays, exactly
from kcojit.git.changes import FileChange
from kcojit.history.comments import syntax_of
from kcojit.history.graph import InvertedIndex
from kcojit.lazy_patterns import compile_lazily

MAX_FIX_LINES = 100  # Most lines of a larger commit are not what repaired the defect.

# A word or an operator. It leaves out the punctuation that a formatter may change.
TOKEN = compile_lazily(rb"""[\w\x80-\xff]+|[<>=!]=+|&&|\|\||[^\w\s"'`,;:(){}\\]""")

_ANY_CODE = 0  # The hash of a fix whose patch was not read.
_ID_BYTES = (20, 32)


class FixIndex:
    """Fixes by their position in the commit graph."""

    def __init__(self) -> None:
        self.is_complete = True  # False if it lacks the fixes of a model that was stored without one.
        self._hashes = InvertedIndex()
        self._new_ids: dict[int, str] = {}
        self._stored_positions: NDArray[np.int32] = np.empty(0, np.int32)  # (fixes,), ascending.
        self._stored_ids: NDArray[np.uint8] = np.empty((0, 0), np.uint8)  # (fixes, bytes of an id)

    def add(self, position: int, id: str, source_changes: Sequence[FileChange] | None) -> None:
        """Add a fix, unless it is known. `source_changes` is None if its patch was not read."""
        if self.id_of(position):
            return
        self._new_ids[position] = id
        if source_changes is None:
            self._hashes[position].append(_ANY_CODE)
        elif is_small(source_changes):
            self._hashes[position].extend(sorted(_written_hashes(source_changes)))

    def id_of(self, position: int) -> str | None:
        if position in self._new_ids:
            return self._new_ids[position]
        row = self._stored_positions.searchsorted(position)
        if row < len(self._stored_positions) and self._stored_positions[row] == position:
            return bytes(self._stored_ids[row].tobytes()).hex()
        return None

    def possibly_undone(self, positions: Sequence[int], change: FileChange) -> list[int]:
        """Return those of the fixes at `positions` whose code the `change` may take away."""
        if not positions:
            return []
        hashes = {_ANY_CODE, *_lost_hashes(change)}
        return [position for position in positions if not hashes.isdisjoint(self._hashes[position])]

    def pack(self) -> Arrays:
        positions = sorted([*self._stored_positions.tolist(), *self._new_ids])
        ids = "".join(self.id_of(position) or "" for position in positions)
        return {
            "fixes.positions": np.array(positions, np.int32),
            "fixes.ids": np.frombuffer(bytes.fromhex(ids), np.uint8),
            **self._hashes.pack("fixes.hashes"),
        }

    @classmethod
    def unpack(cls, arrays: Arrays) -> "FixIndex":
        """Reverse `pack`. Raise KeyError, TypeError or ValueError if the arrays are damaged."""
        index = cls()
        if "fixes.positions" not in arrays:
            index.is_complete = False
            return index
        index._hashes = InvertedIndex.unpack(arrays, "fixes.hashes", below=2**31 - 1)
        positions = exactly(arrays["fixes.positions"], np.int32)
        if len(positions):
            index._stored_positions = positions
            index._stored_ids = exactly(arrays["fixes.ids"], np.uint8).reshape(len(positions), -1)
            if index._stored_ids.shape[1] not in _ID_BYTES:
                raise ValueError("the ids of its fixes have the wrong length")
        return index


def is_small(source_changes: Iterable[FileChange]) -> bool:
    """Return whether a fix adds so few lines that each is likely to be part of the repair."""
    return sum(change.line_counts().added for change in source_changes) <= MAX_FIX_LINES


def _written_hashes(changes: Iterable[FileChange]) -> set[int]:
    """Hash each added line's longest new pair of tokens or, if it has none, all of its tokens."""
    hashes = set()
    for change in changes:
        syntax = syntax_of(change.path)
        for edit in change.edits:
            removed_code = b" ".join(map(syntax.code, edit.removed))
            replaced = set(_pairs(TOKEN.findall(removed_code)))
            for line in edit.added:
                tokens = TOKEN.findall(syntax.code(line))
                new_pairs = [pair for pair in _pairs(tokens) if pair not in replaced]
                if tokens:
                    longest = max(new_pairs, key=len, default=b" ".join(tokens))
                    hashes.add(_hash(longest))
    return hashes


def _lost_hashes(change: FileChange) -> set[int]:
    """Hash each removed line, and the pairs of tokens of which an edit leaves fewer."""
    syntax = syntax_of(change.path)
    lost: set[bytes] = set()
    for edit in change.edits:
        if not edit.removed:
            continue
        removed = []
        for line in edit.removed:
            tokens = TOKEN.findall(syntax.code(line))
            lost.add(b" ".join(tokens))
            removed += tokens
        added_lines = syntax.without_blocks(b"".join(edit.added)).split(b"\n")
        added = TOKEN.findall(b" ".join(map(syntax.code, added_lines)))
        lost.update(Counter(_pairs(removed)) - Counter(_pairs(added)))
    return set(map(_hash, lost))


def _pairs(tokens: Sequence[bytes]) -> Iterable[bytes]:
    return map(b" ".join, pairwise(tokens))


def _hash(text: bytes) -> int:
    return crc32(text) >> 8  # Three bytes are enough among one file's fixes, and keep the model small.
