"""The ids of a history's fixes, with hashes of the code that each wrote.

The hashes rule out almost every fix that a change cannot have undone, so that few patches must be read.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Arrays, exactly
from kcojit.git.changes import FileChange
from kcojit.history.comments import syntax_of
from kcojit.history.graph import InvertedIndex

MAX_FIX_LINES = 100  # Most lines of a larger commit are not what repaired the defect.

_WORD = re.compile(rb"\w+")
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

    def possible_writers(self, positions: Iterable[int], lines: Iterable[bytes]) -> list[int]:
        """Return those of the fixes at `positions` that may have written one of the `lines`."""
        words = _WORD.findall(b" ".join(lines))
        hashes = {_ANY_CODE, *map(_hash, words), *map(_hash, _pairs(words))}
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
    return sum(change.line_counts()[0] for change in source_changes) <= MAX_FIX_LINES


def _written_hashes(changes: Iterable[FileChange]) -> set[int]:
    """Hash the longest pair of words in each added line. No formatter separates or reorders words."""
    hashes = set()
    for change in changes:
        syntax = syntax_of(change.path)
        for edit in change.edits:
            for line in edit.added:
                words = _WORD.findall(syntax.code(line))
                if words:
                    hashes.add(_hash(max(_pairs(words), key=len, default=words[0])))
    return hashes


def _pairs(words: Sequence[bytes]) -> Iterable[bytes]:
    return map(b" ".join, pairwise(words))


def _hash(text: bytes) -> int:
    return crc32(text) >> 8  # Three bytes are enough among one file's fixes, and keep the model small.
