"""Finding the lines of a merged file in its parents."""

import io
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from kcojit.git.hunks import Edit
from kcojit.git.objects import Files
from kcojit.history.lines import carry
from kcojit.history.postings import view

_UNCLAIMED = -2
_MAX_PAIRS = 100_000**2  # Aligning two files that share little takes time for each pair of their lines.

_Run = tuple[int, int, int]  # Equal lines: where they begin in the old file and the new one, and how many.


class Version(NamedTuple):
    """A file without its text. Branches share the arrays, so they are never changed."""

    blob: str
    first_path: str  # By which a merge finds the file on a branch that has not seen its rename.
    checksums: "array[int]"
    origins: "array[int]"  # By line: the index of the commit that wrote it.


def merged_origins(
    text: bytes, checksums: "array[int]", parents: Sequence[Version], writer: int, files: Files
) -> "array[int]":
    """As blame does: a line is from the first parent that has it, else from the merge's `writer`."""
    origins = array("i", [_UNCLAIMED]) * len(checksums)
    aligned = [(parent, _equal_runs(parent.checksums, checksums)) for parent in parents]
    for parent, runs in reversed(aligned):
        for old, new, size in runs:
            origins[new : new + size] = parent.origins[old : old + size]
    claimed = view(origins)
    # That settles a clean merge. Only the texts can tell what a person wrote from what they rearranged.
    for parent, runs in aligned:
        if (unclaimed := claimed == _UNCLAIMED).any():
            edits = list(_edits_between(runs, files.text(parent.blob) or b"", text))
            np.copyto(
                claimed, view(carry(parent.origins, edits, _UNCLAIMED, cosmetic=False)), where=unclaimed
            )
    claimed[claimed == _UNCLAIMED] = writer
    return origins


def _equal_runs(old: "array[int]", new: "array[int]") -> list[_Run]:
    """An empty one marks the end."""
    if len(old) * len(new) > _MAX_PAIRS:
        return [(len(old), len(new), 0)]
    # The hint makes it try a narrow band first, and most merges change little.
    runs = Levenshtein.editops(old, new, score_hint=31).as_matching_blocks()
    return [(run.a, run.b, run.size) for run in runs]


def _edits_between(runs: Sequence[_Run], old_text: bytes, new_text: bytes) -> Iterator[Edit]:
    old_lines, new_lines = io.BytesIO(old_text).readlines(), io.BytesIO(new_text).readlines()
    old_end = new_end = 0
    for old, new, size in runs:
        yield Edit(old_end, old_lines[old_end:old], new_end, new_lines[new_end:new])
        old_end, new_end = old + size, new + size
