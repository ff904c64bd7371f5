"""Growing lists of numbers by key, which load from flat arrays without a loop."""

import hashlib
from array import array
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Arrays, exactly


@lru_cache(maxsize=1 << 16)
def key_of(*words: str) -> int:
    """A 64-bit hash, so that neither an author nor a path is stored."""
    text = "\0".join(words).encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


class Postings(dict[int, "array[int]"]):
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
    def unpack(cls, arrays: Arrays, name: str, *, below: int) -> "Postings":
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
