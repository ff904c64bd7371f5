"""Which old lines a fix points at."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from kcojit.git.hunks import Edit
from kcojit.history.comments import IN_COMMENT, syntax_of
from kcojit.history.lines import WHITESPACE, is_rewrapped

_WORD = re.compile(rb"[\w\x80-\xff]")
_REACH = 3
_BELOW = 0.5  # Code is more often mended after the faulty line than before it.


class Evidence:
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
