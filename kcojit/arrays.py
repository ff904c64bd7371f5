"""Array types, and conversions between numpy's arrays and the standard library's, which can grow."""

from array import array
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]
Arrays = Mapping[str, NDArray[Any]]
_Whole = TypeVar("_Whole", bound=np.integer[Any])


def view(numbers: "array[int]") -> NDArray[Any]:
    """Return a numpy array on the same memory. `numbers` cannot grow while the view lives."""
    return np.frombuffer(numbers, dtype=numbers.typecode)


def growable(numbers: NDArray[Any], typecode: str) -> "array[int]":
    copy = array(typecode)
    copy.frombytes(exactly(numbers, typecode).view(np.uint8).data)
    return copy


def exactly(numbers: NDArray[Any], kind: DTypeLike) -> NDArray[Any]:
    """Return `numbers` in native byte order, or raise TypeError if they have another type than `kind`."""
    return numbers.astype(kind, casting="equiv", copy=False)


def distinct(numbers: NDArray[_Whole]) -> NDArray[_Whole]:
    """Return what numpy.unique does, with less overhead for each call. This sorts `numbers` in place."""
    numbers.sort()
    is_first = np.empty(len(numbers), np.bool_)
    is_first[:1] = True
    np.not_equal(numbers[1:], numbers[:-1], out=is_first[1:])
    return numbers.compress(is_first)
