"""Finding the statements that a change of indentation puts in another block, as it can in Python."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from kcojit.git.blobs import Files
from kcojit.git.changes import FileChange
from kcojit.git.diffs import Edit
from kcojit.history.comments import IN_COMMENT, syntax_of

MAX_STATEMENTS = 50_000  # To align more would take too long.

_EXTENSIONS = (
    *(".py", ".pyi", ".pyw", ".pyx", ".pxd", ".bzl", ".star", ".sage", ".mojo", ".gd", ".nim", ".coffee"),
    *(".fs", ".fsx", ".hs", ".elm", ".purs", ".haml", ".pug", ".jade", ".slim", ".sass", ".styl"),
)
_DEFINITION = re.compile(rb"[ \t]*(?:async def|def|class|func|proc) \w+ ?[(:]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}\n"))
_BRACKETS = bytes.maketrans(b"[]{}", b"()()")

# A block is identified by the number of a statement that both versions have, and whether that is its header.
# If the header is not in both, the statement is the first one inside the block that is.
_Block = tuple[int, bool]


class Reindented(NamedTuple):
    """The line of a statement before and after a change."""

    old_offset: int
    new_offset: int


class _Statement(NamedTuple):
    offset: int
    indent: int
    key: bytes  # Its first line, without whitespace.


def lines_in_other_blocks(change: FileChange, files: Files) -> list[Reindented]:
    """Return the statements that are re-indented into or out of a block which both versions have.

    Another indent width changes no block. Nor does adding or removing an `if` or a `try` around code.
    """
    if not change.old_blob or not change.path.lower().endswith(_EXTENSIONS):
        return []
    reindenting = [edit for edit in change.edits if _reindents(edit)]
    if not reindenting:
        return []
    lines = files.content(change.old_blob).split(b"\n")
    start = _enclosing_definition(lines, change.edits, reindenting)
    last = reindenting[-1]
    end = last.old_offset + len(last.removed)
    edits = [edit for edit in change.edits if start <= edit.old_offset <= last.old_offset]
    new_start = start + edits[0].new_offset - edits[0].old_offset
    old = _statements(change.path, lines[start:end], start)
    new = _statements(change.path, _edited(lines, start, edits), new_start)
    if max(len(old), len(new)) > MAX_STATEMENTS:
        return []
    return _compare(old, new)


def _reindents(edit: Edit) -> bool:
    """Return whether the edit removes a line and adds it again, apart from the whitespace around it."""
    if not edit.removed or not edit.added:
        return False
    kept = set(map(bytes.strip, edit.removed)).intersection(map(bytes.strip, edit.added))
    kept.discard(b"")
    return bool(kept)


def _enclosing_definition(lines: Sequence[bytes], edits: Sequence[Edit], reindenting: Sequence[Edit]) -> int:
    """Return the offset of an unchanged definition around the re-indented lines. Nothing above it matters."""
    changed: list[bytes] = []
    for edit in reindenting:
        changed += filter(bytes.strip, edit.removed + edit.added)
    limit = max(min(map(_indent, changed)), 1)
    for offset in range(reindenting[0].old_offset - 1, 0, -1):
        if _DEFINITION.match(lines[offset]) and _indent(lines[offset]) < limit:
            is_changed = any(0 <= offset - edit.old_offset < len(edit.removed) for edit in edits)
            if not is_changed:
                return offset
    return 0


def _edited(lines: Sequence[bytes], start: int, edits: Sequence[Edit]) -> list[bytes]:
    """Return the new lines from `start` to the end of the last edit."""
    result: list[bytes] = []
    for edit in edits:
        result += lines[start : edit.old_offset]
        result += [line.removesuffix(b"\n") for line in edit.added]
        start = edit.old_offset + len(edit.removed)
    return result


def _indent(line: bytes) -> int:
    length = len(line) - len(line.lstrip())
    return len(line[:length].expandtabs())


def _statements(path: str, lines: Sequence[bytes], start: int) -> list[_Statement]:
    """Return the lines that start a statement. The indentation of other lines has no meaning."""
    code = syntax_of(path).without_text(b"\n".join(lines))
    brackets = code.translate(_BRACKETS, _NOT_BRACKETS).split(b"\n")
    statements = []
    depth = 0
    is_continued = False
    for index, line in enumerate(code.split(b"\n")):
        stripped = line.strip()
        if not stripped:
            continue
        if not depth and not is_continued and not line.startswith(IN_COMMENT):
            key = b"".join(lines[index].split())
            statements.append(_Statement(start + index, _indent(line), key))
        if brackets[index]:
            opened = brackets[index].count(b"(")
            closed = len(brackets[index]) - opened
            depth = max(depth + opened - closed, 0)
        is_continued = stripped.endswith(b"\\")
    return statements


def _compare(old: Sequence[_Statement], new: Sequence[_Statement]) -> list[Reindented]:
    """Pair the statements of both versions, and return those whose innermost common block differs."""
    pairs: list[tuple[int, int]] = []
    alignment = Indel.editops([line.key for line in old], [line.key for line in new])
    for run in alignment.as_matching_blocks():
        pairs += zip(range(run.a, run.a + run.size), range(run.b, run.b + run.size), strict=True)
    if all(old[before].indent == new[after].indent for before, after in pairs):
        return []
    old_blocks = _blocks(old, {index: number for number, (index, _) in enumerate(pairs)})
    new_blocks = _blocks(new, {index: number for number, (_, index) in enumerate(pairs)})
    headers = {(number, True) for number in range(len(pairs))}
    in_old = set[_Block]().union(*old_blocks)
    in_new = set[_Block]().union(*new_blocks)
    in_both = headers | (in_old & in_new)

    def innermost(blocks: Sequence[_Block]) -> _Block | None:
        return next(filter(in_both.__contains__, reversed(blocks)), None)

    found = []
    for (before, after), was_in, is_in in zip(pairs, old_blocks, new_blocks, strict=True):
        if old[before].indent != new[after].indent and innermost(was_in) != innermost(is_in):
            found.append(Reindented(old[before].offset, new[after].offset))
    return found


def _blocks(statements: Sequence[_Statement], numbers: dict[int, int]) -> list[list[_Block]]:
    """Return the blocks around each statement that has a number, outermost first."""
    result = []
    indents: list[int] = []
    blocks: list[_Block | None] = []
    for index, statement in enumerate(statements):
        while indents and indents[-1] >= statement.indent:
            indents.pop()
            blocks.pop()
        own = None
        if index in numbers:
            own = (numbers[index], True)
            around = [block or (numbers[index], False) for block in blocks]
            result.append(around)
            blocks = list(around)
        indents.append(statement.indent)
        blocks.append(own)
    return result
