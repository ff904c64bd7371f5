"""The commit graph, and the inverted index that stores it."""

import hashlib
import time
from array import array
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Arrays, distinct, exactly, growable, view
from kcojit.git.commits import Commit
from kcojit.wording import DAY


@lru_cache(maxsize=1 << 16)
def key_of(*words: str) -> int:
    """A 64-bit hash, so that neither an author nor a path is stored."""
    text = "\0".join(words).encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


class InvertedIndex(dict[int, "array[int]"]):
    """Any key has a list, to read or append to. A stored list is unpacked when first asked for."""

    def __init__(self) -> None:
        self._keys: NDArray[np.uint64] = np.empty(0, np.uint64)
        self._bounds: NDArray[np.int64] = np.zeros(1, np.int64)
        self._values: NDArray[np.int32] = np.empty(0, np.int32)

    def __missing__(self, key: int) -> "array[int]":
        values = self[key] = array("i")
        if len(self._keys):
            slot = self._keys.searchsorted(np.uint64(key))
            if slot < len(self._keys) and int(self._keys[slot]) == key:
                values.frombytes(self._values[self._bounds[slot] : self._bounds[slot + 1]].tobytes())
        return values

    def pack(self, name: str) -> Arrays:
        keys = [key for key in sorted({*self, *self._keys.tolist()}) if self[key]]
        return {
            f"{name}.keys": np.array(keys, np.uint64),
            f"{name}.counts": np.array([len(self[key]) for key in keys], np.int32),
            f"{name}.values": np.frombuffer(b"".join(self[key] for key in keys), np.int32),
        }

    @classmethod
    def unpack(cls, arrays: Arrays, name: str, *, below: int) -> "InvertedIndex":
        """Raises ValueError unless the arrays agree, and every value lies in [0, below)."""
        postings = cls()
        keys = postings._keys = exactly(arrays[f"{name}.keys"], np.uint64)
        values = postings._values = exactly(arrays[f"{name}.values"], np.int32)
        counts = exactly(arrays[f"{name}.counts"], np.int32)
        postings._bounds = np.zeros(len(counts) + 1, np.int64)
        counts.cumsum(out=postings._bounds[1:])
        if not (
            len(keys) == len(counts)
            and postings._bounds[-1] == len(values)
            and (keys[1:] > keys[:-1]).all()
            and (counts > 0).all()
            and ((values >= 0) & (values < below)).all()
        ):
            raise ValueError(f"its '{name}' table is inconsistent")
        return postings


Positions = NDArray[np.int32]

_TRUSTED_DEPTH = 64


class Ancestors:
    """The positions from which one commit descends. A commit is not its own ancestor."""

    def __init__(self, flags: bytes) -> None:
        self._mask = np.frombuffer(flags, np.bool_)
        self.has: Callable[[int], int] = flags.__getitem__  # Built in, since it is called millions of times.

    def among(self, lists: "Sequence[array[int]]") -> Positions:
        """Those that are in any of the `lists`, each once."""
        listed = np.frombuffer(b"".join(lists), np.int32)
        found = listed.compress(self._mask.take(listed))
        return distinct(found) if len(lists) > 1 else found


class CommitGraph:
    """Commits by position, parents first."""

    def __init__(self) -> None:
        self.times = array("q")
        self._positions = InvertedIndex()
        self._parents = array("i")
        self._parent_bounds = array("i", [0])
        # Set for a commit that descends from every lower position, as those on the main line do.
        self._covers_all = bytearray()
        self._traced = -1
        self._mask = bytearray()
        self._ancestors: Ancestors | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __contains__(self, id: str) -> bool:
        return self.position(id) is not None

    def position(self, id: str) -> int | None:
        found = self._positions[_key(id)]
        return found[0] if found else None

    def parents(self, position: int) -> "array[int]":
        return self._parents[self._parent_bounds[position] : self._parent_bounds[position + 1]]

    def add(self, commit: Commit) -> int:
        """Append a commit. Parents that were never added are taken not to exist."""
        position = len(self)
        parents = [found for id in commit.parents if (found := self.position(id)) is not None]
        self._positions[_key(commit.id)].append(position)
        self._parents.extend(parents)
        self._parent_bounds.append(len(self._parents))
        self.times.append(self._plausible_time(commit.time, parents))
        self._trace(position)
        self._covers_all.append(self._mask.find(0) == position)
        return position

    def ancestors(self, position: int) -> Ancestors:
        if self._traced != position:
            self._trace(position)
        self._ancestors = self._ancestors or Ancestors(bytes(self._mask))
        return self._ancestors

    def _trace(self, position: int) -> None:
        """Mark the ancestors of `position`, building on the last answer when that was for a parent."""
        pending = self.parents(position)[::-1].tolist()
        if self._traced in pending:
            self._mask[self._traced] = True
        else:
            self._mask.clear()
        self._traced, self._ancestors = position, None
        mask, parents, bounds = self._mask, self._parents, self._parent_bounds
        mask += bytes(len(self) - len(mask))
        while pending:
            ancestor = pending.pop()
            while not mask[ancestor]:
                if self._covers_all[ancestor]:
                    mask[:ancestor] = b"\1" * ancestor
                mask[ancestor] = True
                if theirs := parents[bounds[ancestor] : bounds[ancestor + 1]]:
                    ancestor = theirs.pop(0)
                    pending += theirs

    def _plausible_time(self, stated: int, parents: list[int]) -> int:
        """`stated`, unless it is in the future or before all recent ancestors: then the parent's time.

        Looking past the parent keeps one clock that ran ahead from overruling every commit after it.
        """
        now = int(time.time())
        if not parents:
            return min(stated, now)
        if stated <= now + DAY:
            ancestor = parents[0]
            for depth in range(_TRUSTED_DEPTH):
                if self.times[ancestor] <= stated:
                    return stated
                if not (older := self.parents(ancestor)):
                    # There is no looking past a root, so its clock yields to the second that disputes it.
                    if depth and self.times[ancestor] == self.times[parents[0]]:
                        return stated
                    break
                ancestor = older[0]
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
        graph = cls()
        counts, parents = arrays["parent_counts"], arrays["parents"]
        graph.times = growable(arrays["times"], "q")
        graph._parents = growable(parents, "i")
        graph._parent_bounds += growable(counts.cumsum(dtype=np.int32), "i")
        graph._covers_all = bytearray(arrays["covers_all"].astype(np.bool_, casting="equiv").tobytes())
        graph._positions = InvertedIndex.unpack(arrays, "commits", below=len(graph))
        if not (
            len(graph) == len(counts) == len(graph._covers_all)
            and counts.sum(dtype=np.int64) == len(parents)
            and ((parents >= 0) & (parents < np.arange(len(graph)).repeat(counts))).all()
        ):
            raise ValueError("its commit graph is inconsistent")
        return graph


def _key(id: str) -> int:
    return int(id[:16], 16)
