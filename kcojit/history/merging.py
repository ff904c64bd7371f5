"""Finding the lines of a merged file in its parents. As in blame, the first that has a line gives it."""

import io
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from kcojit.arrays import view
from kcojit.git.hunks import Edit, read_edits
from kcojit.git.objects import Files
from kcojit.history.lines import carry, count_lines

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
    import pygit2  # Many histories never need it.

    flags = pygit2.enums.DiffOption.FORCE_TEXT | pygit2.enums.DiffOption.INDENT_HEURISTIC
    return read_edits(io.BytesIO(pygit2.Patch.create_from(old, new, flag=flags, context_lines=0).data))
