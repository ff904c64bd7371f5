"""SZZ: from a fix back to the commit that introduced the defect."""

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
from kcojit.history.lines import NOBODY, WHITESPACE, is_rewrapped
from kcojit.history.messages import blamed_hashes, is_chore
from kcojit.history.moves import find_moves

_WORD = re.compile(rb"[\w\x80-\xff]")
_REACH = 3
_BELOW = 0.5  # Code is more often mended after the faulty line than before it.


class FixedLines:
    """Offsets in a file as it was before a fix: never those of comments, whitespace or bare punctuation."""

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
        for edit in map(self._as_code, edits):
            added = _without(edit.added, edit.new_offset, moved_in)
            remainder = edit._replace(added=added)
            is_only_moved = (moved_out or moved_in) and not _WORD.search(b"".join(edit.removed + added))
            if not is_only_moved and not _is_cosmetic(remainder):
                self._edits.append(remainder)

    def rewritten(self) -> Iterator[int]:
        """The lines that the fix removes or changes, rather than moves."""
        yield from self._in_other_blocks
        written_again = Counter(line for edit in self._edits for line in edit.added)
        for edit in self._edits:
            for offset, line in enumerate(edit.removed, edit.old_offset):
                written_again[line] -= 1
                if written_again[line] < 0 and _WORD.search(line):
                    yield offset

    def nearby(self) -> Iterator[tuple[int, float]]:
        """The lines around each edit, and how close each is."""
        for edit in self._edits:
            above = range(edit.old_offset - 1, -1, -1)
            below = range(edit.old_offset + len(edit.removed), len(self._old))
            for offsets, weight in ((above, 1), (below, _BELOW)):
                code = (offset for offset in offsets if _WORD.search(self._syntax.code(self._old[offset])))
                for distance, offset in enumerate(islice(code, _REACH), 1):
                    yield offset, weight / distance

    def _as_code(self, edit: Edit) -> Edit:
        def code(lines: list[bytes]) -> list[bytes]:
            return [self._syntax.code(line).translate(None, WHITESPACE) for line in lines]

        start = edit.old_offset
        removed = code(self._old[start : start + len(edit.removed)])
        in_comment = b"".join(self._old[start : start + 1]).startswith(IN_COMMENT) and not any(removed)
        written = b"" if in_comment else self._syntax.without_blocks(b"".join(edit.added))
        return edit._replace(removed=removed, added=code(written.splitlines()))


def _without(lines: list[bytes], start: int, offsets: Collection[int]) -> list[bytes]:
    return [b"" if offset in offsets else line for offset, line in enumerate(lines, start)]


def _is_cosmetic(edit: Edit) -> bool:
    return b"".join(edit.removed) == b"".join(edit.added) or is_rewrapped(edit.removed, edit.added)


# Fitted to the causes that the developers of git, iproute2, libuv and redis named in their own fixes.
_SHARE, _CLOSENESS, _DISTANCE = 2.0, 0.8, 0.28


def cosmetic_commits(repository: Repository, tips: Iterable[str]) -> set[str]:
    """Those listed in the `.git-blame-ignore-revs` of any tip."""
    listings = [repository.try_run("cat-file", "blob", f"{tip}:.git-blame-ignore-revs") or "" for tip in tips]
    lines = [line.partition("#")[0] for listing in listings for line in listing.lower().splitlines()]
    return {id for line in lines for id in re.findall("[0-9a-f]{40,64}", line)}


class CauseFinder:
    """Finds causes among `commits`, which come parents first, and names them by their index."""

    def __init__(self, repository: Repository, files: Files, commits: Sequence[Commit], start: int) -> None:
        """Lines are followed from the index `start` on."""
        self._repository = repository
        self._commits = commits
        self._files = files
        self._ids = sorted((commit.id, index) for index, commit in enumerate(commits))
        self._depths: dict[str, int] = {}
        for commit in commits:
            self._depths[commit.id] = 1 + max((self._depths[parent] for parent in commit.parents), default=0)
        # Unknown writers are taken to be as recent as they can be, so that no known one wins by default.
        self._unknown_depth = max((self._depths[commit.id] for commit in commits[:start]), default=0)

    def of(
        self,
        fix: int,
        tree: Tree,
        changes: Sequence[FileChange],
        *,
        hints: bool = True,
        reported_at: int | None = None,
    ) -> list[int]:
        """The commits that the fix names, else its best candidate from before the bug was reported."""
        if hints and (named := self._named_by(fix)):
            return named
        if hints and reported_at is None and is_chore(self._commits[fix].message):
            return []
        if (commit := self._commits[fix]).is_merge:
            (changes,) = read_changes(self._repository, [(commit.id, commit.parents[0])])
        for candidate in self._candidates(commit, tree, changes):
            if candidate == NOBODY:
                break
            if reported_at is None or self._commits[candidate].time <= reported_at:
                return [candidate]
        return []

    def _named_by(self, fix: int) -> list[int]:
        """The earlier commits that the message itself blames."""
        named = []
        for prefix in blamed_hashes(self._commits[fix].message):
            start = bisect_left(self._ids, (prefix,))
            matches = [index for id, index in self._ids[start : start + 2] if id.startswith(prefix)]
            if len(matches) == 1 and matches[0] < fix:
                named += matches
        return sorted(set(named), reverse=True)

    def _evidence(self, tree: Tree, changes: Sequence[FileChange]) -> list[tuple["array[int]", FixedLines]]:
        """Return the origins and the evidence of each source file that a fix edits."""
        changes = [change for change in changes if change.old_path in tree or not change.old_blob]
        moved_out: defaultdict[int, set[int]] = defaultdict(set)
        moved_in: defaultdict[int, set[int]] = defaultdict(set)
        for old, new in find_moves(changes):
            moved_out[old.change].add(old.offset)
            moved_in[new.change].add(new.offset)
        found = []
        for index, change in enumerate(changes):
            if change.old_blob and change.edits and (text := self._files.text(change.old_blob)):
                evidence = FixedLines(
                    change.old_path,
                    text,
                    change.edits,
                    moved_out=moved_out[index],
                    moved_in=moved_in[index],
                    in_other_blocks=[line.old_offset for line in lines_in_other_blocks(change, self._files)],
                )
                found.append((tree[change.old_path].origins, evidence))
        return found

    def _candidates(self, fix: Commit, tree: Tree, changes: Sequence[FileChange]) -> list[int]:
        """Who wrote the code that a fix rewrites or, if it only inserts, the code around it; best first."""
        evidence = self._evidence(tree, changes)
        support: defaultdict[int, float] = defaultdict(float)
        if rewritten := [
            origins[offset] for origins, features in evidence for offset in features.rewritten()
        ]:
            for writer in rewritten:
                support[writer] += _SHARE / len(rewritten)
        else:
            for origins, features in evidence:
                for offset, closeness in features.nearby():
                    support[origins[offset]] += closeness
            support.update({writer: _CLOSENESS * math.log1p(total) for writer, total in support.items()})

        def plausibility(writer: int) -> tuple[float, str]:
            # Distance is counted in generations of commits, which no clock can get wrong.
            id = "" if writer == NOBODY else self._commits[writer].id
            distance = self._depths[fix.id] - self._depths.get(id, self._unknown_depth)
            return support[writer] - _DISTANCE * math.log(max(distance, 1)), id

        return sorted(support, key=plausibility, reverse=True)
