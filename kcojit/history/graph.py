"""The commit graph, and the inverted index in which it and the history index keep their lists."""

import hashlib
import time
from array import array
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Arrays, distinct, exactly, growable, view
from kcojit.git.commits import Commit
from kcojit.wording import DAY

MAX_CLOCK_DEPTH = 64  # How many ancestors a commit's time is compared with.
MAX_SAVED_MASKS = 64
SAVED_MASK_INTERVAL = 32  # In commits.

Positions = NDArray[np.int32]


@lru_cache(maxsize=1 << 16)
def key_of(*words: str) -> int:
    """Return a 64-bit hash of the words, so that no author or path has to be stored."""
    text = "\0".join(words).encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


class InvertedIndex(dict[int, "array[int]"]):
    """A list of numbers for every key, empty by default. A stored list is unpacked on first use."""

    def __init__(self) -> None:
        # The stored list of _keys[i] is _values[_bounds[i] : _bounds[i + 1]]. The keys are sorted.
        self._keys: NDArray[np.uint64] = np.empty(0, np.uint64)
        self._bounds: NDArray[np.int64] = np.zeros(1, np.int64)
        self._values: NDArray[np.int32] = np.empty(0, np.int32)

    def __missing__(self, key: int) -> "array[int]":
        values = self[key] = array("i")
        if len(self._keys):
            slot = self._keys.searchsorted(np.uint64(key))
            if slot < len(self._keys) and int(self._keys[slot]) == key:
                start, end = self._bounds[slot], self._bounds[slot + 1]
                values.frombytes(self._values[start:end].tobytes())
        return values

    def pack(self, name: str) -> Arrays:
        """Return the lists as three arrays, whose names start with `name`."""
        all_keys = sorted({*self, *self._keys.tolist()})
        keys = [key for key in all_keys if self[key]]
        lists = [self[key] for key in keys]
        return {
            f"{name}.keys": np.array(keys, np.uint64),
            f"{name}.counts": np.array(list(map(len, lists)), np.int32),
            f"{name}.values": np.frombuffer(b"".join(lists), np.int32),
        }

    @classmethod
    def unpack(cls, arrays: Arrays, name: str, *, below: int) -> "InvertedIndex":
        """Reverse `pack`. Raise ValueError unless the arrays agree and every value is in [0, below)."""
        keys = exactly(arrays[f"{name}.keys"], np.uint64)  # (keys,)
        counts = exactly(arrays[f"{name}.counts"], np.int32)  # (keys,)
        values = exactly(arrays[f"{name}.values"], np.int32)  # (sum of counts,)
        bounds = np.zeros(len(counts) + 1, np.int64)
        counts.cumsum(out=bounds[1:])
        is_consistent = (
            len(keys) == len(counts)
            and bounds[-1] == len(values)
            and (keys[1:] > keys[:-1]).all()
            and (counts > 0).all()
            and ((values >= 0) & (values < below)).all()
        )
        if not is_consistent:
            raise ValueError(f"its '{name}' table is inconsistent")
        index = cls()
        index._keys = keys
        index._bounds = bounds
        index._values = values
        return index


class Ancestors:
    """The positions of one commit's ancestors. A commit is not its own ancestor."""

    def __init__(self, flags: bytes) -> None:
        self._mask = np.frombuffer(flags, np.bool_)  # (commits,)
        # A built-in method, because it is called millions of times.
        self.has: Callable[[int], int] = flags.__getitem__

    def among(self, lists: "Sequence[array[int]]") -> Positions:
        """Return the ancestors that are in any of the `lists`, each once."""
        listed = np.frombuffer(b"".join(lists), np.int32)
        found = listed[self._mask.take(listed)]
        if len(lists) > 1:
            return distinct(found)
        return found


class CommitGraph:
    """Commits and their times by position. Parents have lower positions than their children."""

    def __init__(self) -> None:
        self.times = array("q")
        self._positions = InvertedIndex()
        self._parents = array("i")
        self._parent_bounds = array("i", [0])
        # Set for a commit that descends from every lower position, as those on the main line do.
        self._covers_all = bytearray()
        # The mask flags the ancestors of the position that was last asked about.
        self._masked_position: int | None = None
        self._mask = bytearray()
        # While an old branch is unmerged, no commit covers all. These recent masks then shorten each walk.
        self._saved_masks: OrderedDict[int, bytes] = OrderedDict()

    def __len__(self) -> int:
        return len(self.times)

    def __contains__(self, id: str) -> bool:
        return self.position(id) is not None

    def position(self, id: str) -> int | None:
        found = self._positions[_commit_key(id)]
        return found[0] if found else None

    def positions(self, ids: Sequence[str]) -> list[int]:
        """Return the positions of the commits that are in the graph, and skip the others."""
        positions: list[int] = []
        for id in ids:
            positions += self._positions[_commit_key(id)][:1]
        return positions

    def parents(self, position: int) -> "array[int]":
        return self._parents[self._parent_bounds[position] : self._parent_bounds[position + 1]]

    def add(self, commit: Commit) -> int:
        """Append a commit and return its position. Parents that were never added are ignored."""
        position = len(self.times)
        parents = self.positions(commit.parents)
        self._positions[_commit_key(commit.id)].append(position)
        self._parents.extend(parents)
        self._parent_bounds.append(len(self._parents))
        self.times.append(self.corrected_time(commit.time, parents))
        self._update_mask(position, parents)
        self._covers_all.append(self._mask.find(0) == position)
        if position % SAVED_MASK_INTERVAL == 0:
            self._saved_masks[position] = bytes(self._mask)
            if len(self._saved_masks) > MAX_SAVED_MASKS:
                self._saved_masks.popitem(last=False)
        return position

    def ancestors(self, position: int) -> Ancestors:
        if self._masked_position != position:
            self._update_mask(position, self.parents(position))
        return Ancestors(bytes(self._mask))

    def ancestors_of_child(self, parents: Sequence[int]) -> Ancestors:
        """Return the ancestors that a new commit with these parents would have."""
        self._update_mask(None, parents)
        return Ancestors(bytes(self._mask))

    def corrected_time(self, stated: int, parents: Sequence[int]) -> int:
        """Return the `stated` time of a commit or, if that cannot be right, its latest parent's time."""
        now = int(time.time())
        if not parents:
            return min(stated, now)
        if stated <= now + DAY and self._fits_ancestors(stated, parents[0]):
            return stated
        return max(self.times[parent] for parent in parents)

    def pack(self) -> Arrays:
        return {
            "times": view(self.times).copy(),
            "parents": view(self._parents).copy(),
            "parent_counts": np.diff(view(self._parent_bounds)),
            "covers_all": np.array(self._covers_all, np.bool_),
            **self._positions.pack("commits"),
        }

    @classmethod
    def unpack(cls, arrays: Arrays) -> "CommitGraph":
        """Reverse `pack`. Raise KeyError, TypeError or ValueError if the arrays are damaged."""
        counts = arrays["parent_counts"]  # (commits,)
        parents = arrays["parents"]  # (sum of counts,)
        covers_all = arrays["covers_all"].astype(np.bool_, casting="equiv")  # (commits,)
        graph = cls()
        graph.times = growable(arrays["times"], "q")
        graph._parents = growable(parents, "i")
        graph._parent_bounds += growable(counts.cumsum(dtype=np.int32), "i")
        graph._covers_all = bytearray(covers_all.tobytes())
        graph._positions = InvertedIndex.unpack(arrays, "commits", below=len(graph))
        is_consistent = (
            len(graph) == len(counts) == len(graph._covers_all)
            and counts.sum(dtype=np.int64) == len(parents)
            and (parents >= 0).all()
            and (parents < np.arange(len(graph)).repeat(counts)).all()
        )
        if not is_consistent:
            raise ValueError("its commit graph is inconsistent")
        return graph

    def _update_mask(self, position: int | None, parents: Sequence[int]) -> None:
        """Flag `parents` and their ancestors. If the mask was a parent's, only the rest is walked."""
        mask = self._mask
        if self._masked_position is not None and self._masked_position in parents:
            mask[self._masked_position] = True
        else:
            mask.clear()
        mask += bytes(len(self.times) - len(mask))
        self._masked_position = position

        # First parents go first, because they soonest reach a commit that covers all.
        pending = list(reversed(parents))
        while pending:
            ancestor = pending.pop()
            if mask[ancestor]:
                continue
            mask[ancestor] = True
            if self._covers_all[ancestor]:
                mask[:ancestor] = b"\1" * ancestor
            elif ancestor in self._saved_masks:
                _add_flags(mask, self._saved_masks[ancestor])
            else:
                pending += self.parents(ancestor)[::-1]

    def _fits_ancestors(self, stated: int, parent: int) -> bool:
        """Return whether some recent first-parent ancestor is no later than the `stated` time.

        To look past the parent keeps one clock that ran ahead from overruling every commit after it.
        """
        ancestor = parent
        for depth in range(MAX_CLOCK_DEPTH):
            if self.times[ancestor] <= stated:
                return True
            older = self.parents(ancestor)
            if not older:
                # Nothing lies past a root, so its time overrules only one commit in a row.
                return depth > 0 and self.times[ancestor] == self.times[parent]
            ancestor = older[0]
        return False


def _add_flags(mask: bytearray, flags: bytes) -> None:
    start_of_mask = np.frombuffer(mask, np.bool_, count=len(flags))
    start_of_mask |= np.frombuffer(flags, np.bool_)


def _commit_key(id: str) -> int:
    return int(id[:16], 16)
