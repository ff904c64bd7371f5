"""Diffs, read from git's output, from `diff -u`, or from the patch that GitHub gives for a file."""

import codecs
import io
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.lazy_patterns import compile_lazily

MAX_BYTES = 64 * 2**20
MAX_LINES = 3_000_000
MAX_TOP_FOLDERS = 30

HUNK_START = b"@@ -"
_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_BINARY = compile_lazily(rb"Binary files (.{1,4096}) and (.{1,4096}) differ")
_ESCAPE = compile_lazily(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED_BYTES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_MINUS, _PLUS, _BACKSLASH = b"-+\\"
# Editors and mailers strip the space that begins an empty context line.
_CONTEXT = b" \r\n"
_GIT_HEADER = b"diff --git "
_NO_FILE = "/dev/null"
_PREFIX = compile_lazily("[abciow12]/")  # Git writes a/ and b/, or the others under diff.mnemonicPrefix.
_TWO_VERSIONS = "Compare two versions, as in 'git diff main'."

Changes = dict[str, set[int]]  # Line numbers in the new version, by path.


class DiffError(KcojitError):
    """A diff cannot be read."""


class Edit(NamedTuple):
    """A run of changed lines, without context. Offsets count the lines above it; lines keep their ends."""

    old_offset: int
    removed: list[bytes]
    new_offset: int
    added: list[bytes]


class FileDiff(NamedTuple):
    """The change to one file. A binary file, a plain rename and a change of mode have no edits."""

    old_path: str | None  # None for a new file.
    new_path: str | None  # None for a deleted file.
    edits: Sequence[Edit] = ()
    is_binary: bool = False

    @property
    def path(self) -> str:
        """The new path, or the old path of a deleted file."""
        return self.new_path or self.old_path or ""


FileDiffs = Mapping[str, FileDiff]  # By `FileDiff.path`.


class CommitDiff(NamedTuple):
    """One commit of a branch. Its edits have the line numbers of that commit."""

    id: str
    subject: str
    files: FileDiffs
    risk: float | None = None  # The probability that it has a defect, if it was scored.


class Diff(NamedTuple):
    """Every file that differs between a base and the tested source."""

    files: FileDiffs
    name: str  # For use in a sentence: "the changes since main".
    commits: Sequence[CommitDiff] = ()  # Oldest first, without merges. Empty if they are not known.
    uncommitted: FileDiffs = MappingProxyType({})  # What changed after the last of `commits`.
    unknown: frozenset[str] = frozenset()  # The files whose edits are missing, or only an estimate.

    def changed_lines(self) -> Changes:
        """Return the changed lines of each file that still exists."""
        changes: Changes = {}
        for path, file in self.files.items():
            if file.new_path and file.edits:
                changes[path] = set().union(*map(lines_of_edit, file.edits))
        return changes


def lines_of_edit(edit: Edit) -> set[int]:
    """Return the numbers of the added lines, or of the line on each side of a plain deletion."""
    above = edit.new_offset
    if edit.added:
        return set(range(above + 1, above + 1 + len(edit.added)))
    return {above, above + 1} - {0}


def parse_diff(content: bytes, known: Container[str]) -> dict[str, FileDiff]:
    """Read a saved diff, whose paths should be among the `known` ones."""
    if len(content) > MAX_BYTES or content.count(b"\n") > MAX_LINES:
        raise DiffError(
            f"the diff is over {MAX_BYTES // 2**20} MiB or {MAX_LINES:,} lines. "
            "Leave generated files out of it."
        )
    content = content.removeprefix(codecs.BOM_UTF8)
    files = read_files(io.BytesIO(content))
    if not files and content.strip() and not re.search(b"^Only in ", content, re.MULTILINE):
        raise DiffError(
            "this is not a unified diff in UTF-8. Make one with 'git diff --no-color --output=FILE'."
        )
    if b"diff --git a/" in content:
        return files
    return _without_top_folders(files, known)


def read_files(diff: Iterable[bytes]) -> dict[str, FileDiff]:
    """Read each file's change from the lines of a unified diff. Git's prefixes are removed from the paths."""
    files: dict[str, FileDiff] = {}
    for section in _read_sections(iter(diff)):
        file = section.file_diff()
        if not file.path:
            continue
        earlier = files.get(file.path)
        if earlier and earlier.new_path:
            raise DiffError(
                f"it changes {file.path[:200]} twice, as a series of patches does. {_TWO_VERSIONS}"
            )
        if earlier:  # Git prints a file that became a link, or the reverse, as a deletion and an addition.
            file = file._replace(old_path=earlier.old_path, edits=[*earlier.edits, *file.edits])
        files[file.path] = file
    return files


def read_hunk(header: bytes, lines: Iterator[bytes]) -> list[Edit]:
    """Read from `lines` exactly the hunk that `header` starts."""
    numbers = _HEADER.match(header)
    if not numbers:
        raise _damaged(header)
    old_start, old_count, new_start, new_count = map(int, numbers.groups(b"1"))
    # An empty side names the line above the hunk, any other its first line.
    old = old_start - bool(old_count)
    new = new_start - bool(new_count)
    old_end = old + old_count
    new_end = new + new_count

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
    """Return every edit in the patch of one file, with or without its headers."""
    lines = iter(patch)
    edits = []
    for line in lines:
        if line.startswith(HUNK_START):
            edits += read_hunk(line, lines)
    return edits


def unquote_path(name: bytes) -> str:
    """Decode a path that git may have put in C-style quotes. Invalid UTF-8 becomes surrogates."""
    if name.startswith(b'"'):
        name = _ESCAPE.sub(_unescape, name[1:-1])
    return name.decode(errors="surrogateescape")


@dataclass
class _Section:
    """What has been read of one file's part of a diff."""

    old_path: str = ""
    new_path: str = ""
    in_git_header: bool = False
    is_binary: bool = False
    edits: list[Edit] = field(default_factory=list)

    def read_git_header(self, line: bytes) -> None:
        line = line.rstrip(b"\r\n")
        if line.startswith(_GIT_HEADER):
            # Names may hold spaces. They have the same length, unless "rename" or "copy" lines follow.
            names = line.removeprefix(_GIT_HEADER)
            middle = len(names) // 2
            old, new = _without_prefixes(unquote_path(names[:middle]), unquote_path(names[middle + 1 :]))
            if old == new:
                self.old_path = self.new_path = new
        elif line.startswith((b"rename from ", b"copy from ")):
            self.old_path = unquote_path(line.split(b" ", 2)[2])
        elif line.startswith((b"rename to ", b"copy to ")):
            self.new_path = unquote_path(line.split(b" ", 2)[2])
        elif line.startswith(b"new file mode "):
            self.old_path = _NO_FILE
        elif line.startswith(b"deleted file mode "):
            self.new_path = _NO_FILE
        elif line.startswith((b"Binary files ", b"GIT binary patch")):
            self.is_binary = True

    def read_names(self, old_name: bytes, new_name: bytes) -> None:
        """Take the paths that no git header gave."""
        old, new = _without_prefixes(_path_in(old_name), _path_in(new_name))
        self.old_path = self.old_path or old
        self.new_path = self.new_path or new
        self.in_git_header = False

    def file_diff(self) -> FileDiff:
        old_path = None if self.old_path == _NO_FILE else self.old_path
        new_path = None if self.new_path == _NO_FILE else self.new_path
        return FileDiff(old_path, new_path, self.edits, self.is_binary)


def _read_sections(lines: Iterator[bytes]) -> list[_Section]:
    sections = [_Section()]
    old_name = b""
    for line in lines:
        if line.startswith(_GIT_HEADER):
            sections.append(_Section(in_git_header=True))

        if line.startswith(b"--- "):
            old_name = line[4:]
        elif line.startswith(b"+++ "):
            if not sections[-1].in_git_header:
                sections.append(_Section())
            sections[-1].read_names(old_name, line[4:])
        elif line.startswith(HUNK_START):
            if not sections[-1].new_path or sections[-1].in_git_header:
                raise DiffError("the diff has a hunk that names no file. Make it again with 'git diff'.")
            edits = read_hunk(line, lines)
            if not edits:
                raise DiffError("a hunk marks no line as changed. Make the diff again, without --word-diff.")
            sections[-1].edits += edits
        elif line.startswith(b"@@@"):
            raise DiffError(f"this is a merge's combined diff. {_TWO_VERSIONS}")
        elif sections[-1].in_git_header:
            sections[-1].read_git_header(line)
        elif names := _BINARY.match(line):
            sections.append(_Section(is_binary=True))
            sections[-1].read_names(names[1], names[2])
    return sections


def _path_in(name_and_date: bytes) -> str:
    # A tab comes before `diff -u`'s date, and ends a name with spaces in git's diffs.
    name, tab, _ = name_and_date.partition(b"\t")
    return unquote_path(name if tab else name.rstrip())


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    paths = []
    for path in (old, new):
        if _PREFIX.match(path) and old[:2] != new[:2]:  # Equal prefixes are a real folder.
            path = path[2:]
        paths.append(path.removeprefix("./"))
    return paths[0], paths[1]


def _without_top_folders(files: dict[str, FileDiff], known: Container[str]) -> dict[str, FileDiff]:
    """Drop the folders that `diff -ru old new` puts first: the fewest that make some path a known one."""
    for depth in range(MAX_TOP_FOLDERS):
        stripped = {}
        for file in files.values():
            if file.path.count("/") >= depth:
                old_path = file.old_path and file.old_path.split("/", depth)[-1]
                new_path = file.new_path and file.new_path.split("/", depth)[-1]
                moved = file._replace(old_path=old_path, new_path=new_path)
                stripped[moved.path] = moved
        if any(path in known for path in stripped):
            return stripped
    return files


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if len(code) == 3:
        return bytes([int(code, 8)])
    return bytes([_ESCAPED_BYTES.get(code[0], code[0])])


def _damaged(header: bytes) -> DiffError:
    shown = header[:60].decode(errors="replace").strip()
    return DiffError(f"the diff is damaged or cut short at '{shown}'. Make it again with 'git diff'.")
