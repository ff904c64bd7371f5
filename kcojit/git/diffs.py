"""Reading unified diffs: git's own, `diff -u`, and the bare patch that GitHub gives for a file."""

import codecs
import io
import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from kcojit.errors import KcojitError

HUNK_START = b"@@ -"
_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED_BYTES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_MINUS, _PLUS, _BACKSLASH = b"-+\\"
# Editors and mailers strip the space that begins an empty context line.
_CONTEXT = b" \r\n"


class DiffError(KcojitError):
    """A diff does not hold what its headers promise."""


class Edit(NamedTuple):
    """A run of changed lines, without context. Offsets count the lines above it; lines keep their ends."""

    old_offset: int
    removed: list[bytes]
    new_offset: int
    added: list[bytes]


def read_hunk(header: bytes, lines: Iterator[bytes]) -> list[Edit]:
    """Take from `lines` exactly the hunk that `header` announces."""
    numbers = _HEADER.match(header)
    if not numbers:
        raise _damaged(header)
    old_start, old_count, new_start, new_count = map(int, numbers.groups(b"1"))
    # An empty side names the line above the hunk, any other its first line.
    old, new = old_start - bool(old_count), new_start - bool(new_count)
    old_end, new_end = old + old_count, new + new_count
    edits: list[Edit] = []
    edit = None
    for line in lines:
        sign = line[0]
        if sign in (_PLUS, _MINUS):
            if edit is None:
                edit = Edit(old, [], new, [])
                edits.append(edit)
            if sign == _PLUS:
                edit.added.append(line[1:])
                new += 1
            else:
                edit.removed.append(line[1:])
                old += 1
        elif sign in _CONTEXT:
            edit = None
            old += 1
            new += 1
        elif sign != _BACKSLASH:
            break
        if old == old_end and new == new_end:
            return edits
    raise _damaged(header)


def read_edits(patch: Iterable[bytes]) -> list[Edit]:
    """Every edit in the patch of one file, with or without its headers."""
    lines = iter(patch)
    return [edit for line in lines if line.startswith(HUNK_START) for edit in read_hunk(line, lines)]


def unquote_path(name: bytes) -> str:
    """A path as git prints it: in C-style quotes if it is unusual. Odd bytes survive as surrogates."""
    if name.startswith(b'"'):
        name = _ESCAPE.sub(_unescape, name[1:-1])
    return name.decode(errors="surrogateescape")


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPED_BYTES.get(code[0], code[0])])


def _damaged(header: bytes) -> DiffError:
    shown = header[:60].decode(errors="replace").strip()
    return DiffError(f"the diff is damaged or cut short at '{shown}'. Make it again with 'git diff'.")


Changes = dict[str, set[int]]  # Line numbers in the new version, by path.

MAX_BYTES = 64 * 2**20
MAX_LINES = 3_000_000

_MAX_TOP_FOLDERS = 30
_TWO_VERSIONS = "Compare two versions, as in 'git diff main'."
_HEADERS = (b"diff --git ", b"Binary files ", b"Only in ")


def lines_of_patch(patch: bytes) -> set[int]:
    """The lines that one file's hunks change."""
    return _lines(read_edits(io.BytesIO(patch)))


def changed_lines(diff: Iterable[bytes]) -> Changes:
    """The changed lines of each file that remains, from a diff's lines. Git's prefixes are taken off."""
    changes: Changes = {}
    lines = iter(diff)
    old_name = b""
    path = None
    is_diff, is_empty = False, True
    for line in lines:
        if line.startswith(b"--- "):
            old_name, path = line[4:], None
        elif line.startswith(b"+++ "):
            path = _new_path(_name(old_name), _name(line[4:]))
            is_diff = True
            if path in changes:  # The earlier patch numbers its lines otherwise.
                raise DiffError(
                    f"it changes {path[:200]} twice, as a series of patches does. {_TWO_VERSIONS}"
                )
        elif line.startswith(HUNK_START):
            if path is None:
                raise DiffError("the diff has a hunk that names no file. Make it again with 'git diff'.")
            if not (edits := read_hunk(line, lines)):
                raise DiffError("a hunk marks no line as changed. Make the diff again, without --word-diff.")
            if path != "/dev/null":
                changes.setdefault(path, set()).update(_lines(edits))
        elif line.startswith(b"@@@"):
            raise DiffError(f"this is a merge's combined diff. {_TWO_VERSIONS}")
        is_diff = is_diff or line.startswith(_HEADERS)
        is_empty = is_empty and not line.strip()
    if not is_diff and not is_empty:
        raise DiffError(
            "this is not a unified diff in UTF-8. Make one with 'git diff --no-color --output=FILE'."
        )
    return changes


def parse_diff(content: bytes, known: Container[str]) -> Changes:
    """The changed lines of a saved diff, whose paths should be among those `known`."""
    if len(content) > MAX_BYTES or content.count(b"\n") > MAX_LINES:
        raise DiffError(
            f"the diff is over {MAX_BYTES // 2**20} MiB or {MAX_LINES:,} lines. "
            "Leave generated files out of it."
        )
    changes = changed_lines(io.BytesIO(content.removeprefix(codecs.BOM_UTF8)))
    return changes if b"diff --git a/" in content else _without_top_folders(changes, known)


def _without_top_folders(changes: Changes, known: Container[str]) -> Changes:
    """`diff -ru old new` puts folders first. Drop them as `patch -p` does: the fewest that fit a file."""
    for depth in range(_MAX_TOP_FOLDERS):
        stripped = {
            path.split("/", depth)[-1]: lines for path, lines in changes.items() if path.count("/") >= depth
        }
        if any(path in known for path in stripped):
            return stripped
    return changes


def _lines(edits: Iterable[Edit]) -> set[int]:
    """The added lines, and the line on each side of a plain deletion."""
    lines: set[int] = set()
    for edit in edits:
        above = edit.new_offset
        lines.update(range(above + 1, above + 1 + len(edit.added)) if edit.added else (above, above + 1))
    return lines - {0}


def _name(field: bytes) -> str:
    # A tab sets off `diff -u`'s date, and ends a name with spaces in git's diffs.
    name, tab, _ = field.partition(b"\t")
    return unquote_path(name if tab else name.rstrip())


def _new_path(old: str, new: str) -> str:
    # Git writes a/ and b/, or other letters under diff.mnemonicPrefix. Equal ones are a real folder.
    has_prefix = new[1:2] == "/" and new[0] in "bciow2" and old[:2] != new[:2]
    return (new[2:] if has_prefix else new).removeprefix("./")
