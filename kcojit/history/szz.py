"""SZZ: finding the commit that introduced the defect which a fix removes.

The method is from Sliwerski, Zimmermann and Zeller, "When Do Changes Induce Fixes?" (MSR 2005). Here the
candidates are ranked, and only the best one is blamed.
"""

import math
import re
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from kcojit.git.blobs import Files
from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import Commit
from kcojit.git.diffs import Edit
from kcojit.git.repository import Repository
from kcojit.history.comments import IN_COMMENT, syntax_of
from kcojit.history.indentation import lines_in_other_blocks
from kcojit.history.line_origins import Tree
from kcojit.history.lines import UNKNOWN, WHITESPACE, is_rewrapped
from kcojit.history.messages import blamed_hashes, fixes_only_tests_or_merge
from kcojit.history.moves import find_moves

MAX_NEARBY_LINES = 3  # On each side of an insertion.

# These weights are fitted to the causes that the developers of git, iproute2, libuv and redis named in fixes.
_REWRITTEN_WEIGHT = 2.0
_NEARBY_WEIGHT = 0.8
_DISTANCE_WEIGHT = 0.28
_BELOW_WEIGHT = 0.5  # A fix is more often inserted after the faulty line than before it.

_WORD = re.compile(rb"[\w\x80-\xff]")


def cosmetic_commits(repository: Repository, tips: Iterable[str]) -> set[str]:
    """Return the commits that the `.git-blame-ignore-revs` of any tip lists."""
    ids = set()
    for tip in tips:
        listing = repository.try_run("cat-file", "blob", f"{tip}:.git-blame-ignore-revs") or ""
        for line in listing.lower().splitlines():
            ids.update(re.findall("[0-9a-f]{40,64}", line.partition("#")[0]))
    return ids


class CauseFinder:
    """Finds causes among `commits`, which come parents first, and names them by their position."""

    def __init__(self, repository: Repository, files: Files, commits: Sequence[Commit], start: int) -> None:
        """`start` is the position of the first commit whose lines are followed."""
        self._repository = repository
        self._commits = commits
        self._files = files
        self._ids = sorted((commit.id, position) for position, commit in enumerate(commits))
        self._depths: dict[str, int] = {}
        for commit in commits:
            parent_depth = max(map(self._depths.__getitem__, commit.parents), default=0)
            self._depths[commit.id] = parent_depth + 1
        # An unknown origin counts as the most recent that it can be, so that no known one wins by default.
        self._unknown_depth = max((self._depths[commit.id] for commit in commits[:start]), default=0)

    def causes(
        self,
        fix: int,
        tree: Tree,
        changes: Sequence[FileChange],
        *,
        hints: bool = True,
        reported_at: int | None = None,
    ) -> list[int]:
        """Return the commits that the fix names, or else the best candidate older than the bug report."""
        commit = self._commits[fix]
        if hints:
            named = self._named_by(fix)
            if named:
                return named
            if reported_at is None and fixes_only_tests_or_merge(commit.message):
                return []
        if commit.is_merge:
            (changes,) = read_changes(self._repository, [(commit.id, commit.parents[0])])
        for candidate in self._candidates(commit, tree, changes):
            if candidate == UNKNOWN:
                break
            if reported_at is None or self._commits[candidate].time <= reported_at:
                return [candidate]
        return []

    def _named_by(self, fix: int) -> list[int]:
        """Return the earlier commits that the message blames by an unambiguous hash, newest first."""
        named = []
        for prefix in blamed_hashes(self._commits[fix].message):
            start = bisect_left(self._ids, (prefix,))
            matches = [position for id, position in self._ids[start : start + 2] if id.startswith(prefix)]
            if len(matches) == 1 and matches[0] < fix:
                named += matches
        return sorted(set(named), reverse=True)

    def _evidence(self, tree: Tree, changes: Sequence[FileChange]) -> list[tuple["array[int]", "FixedLines"]]:
        """Return the line origins and the fixed lines of each source file that a fix edits."""
        changes = [change for change in changes if change.old_path in tree or not change.old_blob]
        moved_out: defaultdict[int, set[int]] = defaultdict(set)
        moved_in: defaultdict[int, set[int]] = defaultdict(set)
        for old, new in find_moves(changes):
            moved_out[old.change].add(old.offset)
            moved_in[new.change].add(new.offset)
        found = []
        for index, change in enumerate(changes):
            if not change.old_blob or not change.edits:
                continue
            text = self._files.text(change.old_blob)
            if not text:
                continue
            reindented = lines_in_other_blocks(change, self._files)
            lines = FixedLines(
                change.old_path,
                text,
                change.edits,
                moved_out=moved_out[index],
                moved_in=moved_in[index],
                in_other_blocks=[line.old_offset for line in reindented],
            )
            found.append((tree[change.old_path].origins, lines))
        return found

    def _candidates(self, fix: Commit, tree: Tree, changes: Sequence[FileChange]) -> list[int]:
        """Return the commits that may have caused the defect, the most likely first."""
        support = _support_by_origin(self._evidence(tree, changes))

        def rank(origin: int) -> tuple[float, str]:
            id = "" if origin == UNKNOWN else self._commits[origin].id
            # Distance is counted in generations of commits, because clocks can be wrong.
            distance = self._depths[fix.id] - self._depths.get(id, self._unknown_depth)
            score = support[origin] - _DISTANCE_WEIGHT * math.log(max(distance, 1))
            return score, id

        return sorted(support, key=rank, reverse=True)


class FixedLines:
    """The lines that a fix points at, as offsets in the old file. Only lines with code count."""

    def __init__(
        self,
        path: str,
        old_text: bytes,
        edits: Sequence[Edit],
        *,
        moved_out: Collection[int],
        moved_in: Collection[int],
        in_other_blocks: Collection[int],
    ) -> None:
        """`moved_in` holds offsets in the new file. The other two hold offsets in the old one."""
        self._syntax = syntax_of(path)
        self._old = self._syntax.without_blocks(old_text).split(b"\n")
        self._in_other_blocks = in_other_blocks
        # Code that moves to or from another file is treated as blank lines.
        for offset in moved_out:
            self._old[offset] = b""
        self._edits = []
        has_moves = bool(moved_out or moved_in)
        for edit in map(self._as_code, edits):
            if moved_in:
                edit = edit._replace(added=_blank_out(edit.added, edit.new_offset, moved_in))
            is_only_moved = has_moves and not _WORD.search(b"".join(edit.removed + edit.added))
            if not is_only_moved and not _is_cosmetic(edit):
                self._edits.append(edit)

    def rewritten(self) -> Iterator[int]:
        """Yield the lines that the fix removes or changes, rather than moves."""
        yield from self._in_other_blocks
        written_again: Counter[bytes] = Counter()
        for edit in self._edits:
            written_again.update(edit.added)
        for edit in self._edits:
            for offset, line in enumerate(edit.removed, edit.old_offset):
                written_again[line] -= 1
                if written_again[line] < 0 and _WORD.search(line):
                    yield offset

    def nearby(self) -> Iterator[tuple[int, float]]:
        """Yield the lines around each edit, each with a weight that falls with its distance."""
        for edit in self._edits:
            above = range(edit.old_offset - 1, -1, -1)
            below = range(edit.old_offset + len(edit.removed), len(self._old))
            for offsets, weight in ((above, 1), (below, _BELOW_WEIGHT)):
                code = filter(self._has_code, offsets)
                for distance, offset in enumerate(islice(code, MAX_NEARBY_LINES), 1):
                    yield offset, weight / distance

    def _has_code(self, offset: int) -> bool:
        return bool(_WORD.search(self._syntax.code(self._old[offset])))

    def _as_code(self, edit: Edit) -> Edit:
        """Return the edit without its comments and whitespace."""
        start = edit.old_offset
        removed = self._bare_code(self._old[start : start + len(edit.removed)])
        starts_in_comment = start < len(self._old) and self._old[start].startswith(IN_COMMENT)
        added = []
        if any(removed) or not starts_in_comment:
            text = self._syntax.without_blocks(b"".join(edit.added))
            added = self._bare_code(text.splitlines())
        return Edit(start, removed, edit.new_offset, added)

    def _bare_code(self, lines: Sequence[bytes]) -> list[bytes]:
        return [self._syntax.code(line).translate(None, WHITESPACE) for line in lines]


def _support_by_origin(evidence: Sequence[tuple["array[int]", FixedLines]]) -> dict[int, float]:
    """Score the origins of the lines that a fix rewrites or, if it only inserts, of the lines around it."""
    support: defaultdict[int, float] = defaultdict(float)
    rewritten: list[int] = []
    for origins, lines in evidence:
        rewritten += [origins[offset] for offset in lines.rewritten()]
    if rewritten:
        for origin in rewritten:
            support[origin] += _REWRITTEN_WEIGHT / len(rewritten)
        return support

    for origins, lines in evidence:
        for offset, weight in lines.nearby():
            support[origins[offset]] += weight
    return {origin: _NEARBY_WEIGHT * math.log1p(total) for origin, total in support.items()}


def _blank_out(lines: list[bytes], start: int, offsets: Collection[int]) -> list[bytes]:
    return [b"" if offset in offsets else line for offset, line in enumerate(lines, start)]


def _is_cosmetic(edit: Edit) -> bool:
    return b"".join(edit.removed) == b"".join(edit.added) or is_rewrapped(edit.removed, edit.added)
