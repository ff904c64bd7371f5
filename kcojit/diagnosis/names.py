"""Tests are named after what they test."""

import re
from collections import Counter
from collections.abc import Sequence
from math import fsum
from pathlib import PurePosixPath

import numpy as np

from kcojit.arrays import Floats
from kcojit.traces.trace import Function

MOST_SHARED = 3  # A long name must not outshout the tests.

_WORD = re.compile("<[a-z]+>|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STEM_LENGTH = 6  # So that "validate" meets "validators".
_EMPTY_WORDS = {"", "test", "init", "<local", "<modul"}


def shared_words(functions: Sequence[Function], failed: Sequence[str], passed: Sequence[str]) -> Floats:
    """How many words each function's name and file share with a failing test's id, on average.

    A word counts for less the more passing tests have it too, and for nothing if they all do.
    """
    in_passed = _shares(passed)
    worth = {word: share * (1 - in_passed.get(word, 0)) for word, share in _shares(failed).items()}
    shared = [fsum(worth.get(word, 0) for word in _words(each.path, each.name)) for each in functions]
    return np.array(shared).clip(max=MOST_SHARED)


def _shares(ids: Sequence[str]) -> dict[str, float]:
    counts = Counter(word for id in ids for word in _words(*id.partition("[")[0].split("::")))
    return {word: count / len(ids) for word, count in counts.items()}


def _words(path: str, *names: str) -> set[str]:
    # An id from another language may have no path, and its dots are no suffix.
    words = _WORD.findall(" ".join([PurePosixPath(path).stem if names else path, *names]))
    return {word.lower().rstrip("s")[:_STEM_LENGTH] for word in words} - _EMPTY_WORDS
