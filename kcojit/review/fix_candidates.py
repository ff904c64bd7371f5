"""Choosing the earlier fixes that a change may undo, from the history index alone."""

from collections.abc import Sequence

from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit
from kcojit.history.index import HistoryIndex

MAX_CANDIDATES = 500

_DECLARATIONS = (".d.ts", ".pyi")  # They never run.

# By a fix's id, the changed files in which it may have written a line that is removed.
Candidates = dict[str, list[FileChange]]


def find_candidates(index: HistoryIndex, commit: Commit, changes: Sequence[FileChange]) -> Candidates:
    """Return the fixes that the source `changes` of `commit` may undo, newest first."""
    edited = list(filter(_removes_code, changes))
    if not edited:
        return {}
    by_position: dict[int, list[FileChange]] = {}
    for change, fixes in zip(edited, index.fixes_before(commit, edited), strict=True):
        for position in index.fixes.possibly_undone(fixes, change):
            by_position.setdefault(position, []).append(change)

    candidates = {}
    for position in sorted(by_position, reverse=True)[:MAX_CANDIDATES]:
        id = index.fixes.id_of(position)
        if id:
            candidates[id] = by_position[position]
    return candidates


def _removes_code(change: FileChange) -> bool:
    if change.path.endswith(_DECLARATIONS):
        return False
    return bool(change.old_blob and change.blob) and b"\n-" in change.hunks
