"""Source code without comments or formatting, in which a line can be found again after it was rewrapped."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from os.path import commonprefix

from kcojit.history.comments import IN_COMMENT, syntax_of
from kcojit.history.fix_index import TOKEN

MAX_OCCURRENCES = 200
MAX_CONTEXT_BYTES = 400

_STYLE = b" \t\r\v\f\"'`,;(){}\\"  # What a formatter may add or remove.


class CodeText:
    """One version of a file. Offsets count lines from 0, and positions count the bytes of `flat`."""

    def __init__(self, path: str, text: bytes, *, is_part: bool = False) -> None:
        """If `is_part`, block comments count as code, since their starts or ends may be missing."""
        syntax = syntax_of(path)
        self._raw = text.split(b"\n")
        code = text if is_part else syntax.without_blocks(text).replace(IN_COMMENT, b"")
        self.lines = list(map(bytes.strip, code.split(b"\n")))
        if syntax.line_mark:
            mark = syntax.line_mark[0]  # To search for one byte is much faster, and the hook must be quick.
            self.lines = [syntax.code(line) if mark in line else line for line in self.lines]
        self.bare = b"\n".join(self.lines).translate(None, _STYLE).split(b"\n")
        self.flat = b"".join(self.bare)
        self._starts = [0, *accumulate(map(len, self.bare))]

    def code_offsets(self, start: int, count: int) -> list[int]:
        """Return the offsets of the lines with code, among `count` lines from `start` on."""
        end = min(start + count, len(self.bare))
        return [offset for offset in range(start, end) if self.bare[offset]]

    def tokens(self, offsets: Iterable[int]) -> Counter[bytes]:
        """Count the words and operators on these lines."""
        return Counter(TOKEN.findall(b" ".join(self.lines[offset] for offset in offsets)))

    def position_of(self, offset: int) -> int:
        return self._starts[offset]

    def offsets_at(self, position: int, length: int) -> list[int]:
        """Return the lines that hold `length` bytes from `position` on."""
        first = bisect_right(self._starts, position) - 1
        last = bisect_right(self._starts, position + length - 1) - 1
        return self.code_offsets(first, last - first + 1)

    def occurrences(self, code: bytes) -> list[int]:
        positions: list[int] = []
        position = self.flat.find(code)
        while position >= 0 and len(positions) < MAX_OCCURRENCES:
            positions.append(position)
            position = self.flat.find(code, position + 1)
        return positions

    def shared_context(self, position: int, other: "CodeText", other_position: int, length: int) -> int:
        """Count the equal bytes on both sides of `length` bytes that two versions have in common."""
        before = [self._before(position), other._before(other_position)]
        after = [self._after(position + length), other._after(other_position + length)]
        return len(commonprefix(before)) + len(commonprefix(after))  # noqa: RUF071 (these are not paths)

    def block_header(self, offset: int) -> int | None:
        """Return the nearest line above with less indentation, or None for a line at the top level."""
        indentation = self._indentation(offset)
        if not indentation:
            return None
        for above in range(offset - 1, -1, -1):
            if self.bare[above] and self._indentation(above) < indentation:
                return above
        return None

    def _indentation(self, offset: int) -> int:
        line = self._raw[offset].expandtabs()
        return len(line) - len(line.lstrip())

    def _before(self, position: int) -> bytes:
        return self.flat[max(position - MAX_CONTEXT_BYTES, 0) : position][::-1]

    def _after(self, position: int) -> bytes:
        return self.flat[position : position + MAX_CONTEXT_BYTES]
