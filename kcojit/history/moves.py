"""Finding the code that a commit moves from one file to another."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kcojit.git.changes import FileChange

# Code counts as moved if it has several names of its own, or two long ones. Less can match by chance.
MIN_NAMES = 4
MIN_NAME_BYTES = 10
MAX_CANDIDATES = 8  # Places where the same line was removed. To try them all could take quadratic time.

_BLANKS = b" \t\r\v\f"
_WORD = re.compile(rb"[\w\x80-\xff]+")
KEYWORDS = frozenset(
    b"and as async await begin bool break case catch class const continue def default defer do done elif "
    b"else elsif end endif ensure err error esac except exception false fi final finally fn for from func "
    b"function if import in include int is let new nil none not null nullptr ok or override pass private "
    b"protected pub public raise rescue result return self static super switch then this throw true try "
    b"undefined use var void while with yield".split()
)


class LinePosition(NamedTuple):
    """A line in one of a commit's files."""

    change: int  # An index into the commit's changes.
    offset: int


class Move(NamedTuple):
    """Where one line was before the commit, and where it is after it."""

    old: LinePosition
    new: LinePosition


class _Line(NamedTuple):
    key: bytes  # The text without whitespace.
    text: bytes
    offset: int


def find_moves(changes: Sequence[FileChange]) -> list[Move]:
    """Return the lines that leave one of the files and enter another, with any indentation."""
    if len(changes) < 2:
        return []
    only_removed = []
    only_added = []
    for change in changes:
        removed = _keys([b"".join(edit.removed) for edit in change.edits])
        added = _keys([b"".join(edit.added) for edit in change.edits])
        only_removed.append(set(removed).difference(added))
        only_added.append(set(added).difference(removed))
    all_removed = set[bytes]().union(*only_removed)
    all_added = set[bytes]().union(*only_added)
    shared = set(filter(_WORD.search, all_removed & all_added))
    if not shared:
        return []

    sources = _Sources()
    for index, change in enumerate(changes):
        keys = only_removed[index] & shared
        if keys:
            sources.add(index, _removed_lines(change), keys)
    moves: list[Move] = []
    for index, change in enumerate(changes):
        keys = only_added[index] & shared
        if keys:
            moves += sources.moves_into(index, _added_lines(change), keys)
    return moves


class _Sources:
    """The lines that a commit removes, and the places among them where moved code may start."""

    def __init__(self) -> None:
        self._lines: dict[int, list[_Line]] = {}
        self._starts: dict[bytes, list[tuple[int, int]]] = {}

    def add(self, change: int, lines: list[_Line], keys: set[bytes]) -> None:
        self._lines[change] = lines
        for index, line in enumerate(lines):
            if line.key in keys:
                self._starts.setdefault(line.key, []).append((change, index))

    def moves_into(self, change: int, lines: list[_Line], keys: set[bytes]) -> Iterator[Move]:
        """Yield the moves among one file's added `lines`. A move starts at a line with one of the `keys`."""
        start = 0
        while start < len(lines):
            if lines[start].key not in keys:
                start += 1
                continue
            source, run = self._longest_run(lines, start)
            if _is_distinctive(run):
                for old, new in zip(run, lines[start : start + len(run)], strict=True):
                    yield Move(LinePosition(source, old.offset), LinePosition(change, new.offset))
            start += len(run)

    def _longest_run(self, added: list[_Line], start: int) -> tuple[int, list[_Line]]:
        """Return the longest run of removed lines that equals `added` from `start` on, and its file."""
        runs = []
        for change, first in self._starts[added[start].key][:MAX_CANDIDATES]:
            removed = self._lines[change]
            limit = min(len(removed) - first, len(added) - start)
            length = 1
            while length < limit and removed[first + length].key == added[start + length].key:
                length += 1
            runs.append((change, removed[first : first + length]))
        return max(runs, key=lambda run: len(run[1]))


def _is_distinctive(run: Sequence[_Line]) -> bool:
    """Return whether the lines hold enough names not to match by chance."""
    names: set[bytes] = set()
    for line in run:
        names.update(_WORD.findall(line.text.lower()))
        names -= KEYWORDS
        if len(names) >= MIN_NAMES:
            return True
    return len(names) > 1 and sum(map(len, names)) >= MIN_NAME_BYTES


def _keys(texts: Sequence[bytes]) -> list[bytes]:
    return b"".join(texts).translate(None, _BLANKS).split(b"\n")


def _removed_lines(change: FileChange) -> list[_Line]:
    lines: list[_Line] = []
    for edit in change.edits:
        lines += _with_words(edit.removed, edit.old_offset)
    return lines


def _added_lines(change: FileChange) -> list[_Line]:
    lines: list[_Line] = []
    for edit in change.edits:
        lines += _with_words(edit.added, edit.new_offset)
    return lines


def _with_words(lines: Sequence[bytes], start: int) -> Iterator[_Line]:
    """Yield the lines that have a word. A diff often pairs the others with unrelated lines."""
    for offset, (text, key) in enumerate(zip(lines, _keys(lines), strict=False), start):
        if _WORD.search(key):
            yield _Line(key, text, offset)
