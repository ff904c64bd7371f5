"""What each commit changed, streamed from one `git diff-tree`."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kcojit.git.blobs import CODE_PREFIX, MAX_TEXT_BYTES, NOTEBOOK_SUFFIX, Files, count_lines, open_files
from kcojit.git.diffs import HUNK_START, Edit, read_edits, unquote_path
from kcojit.git.repository import Repository, as_lines

# The lines of a larger patch of one file are only counted. To parse them takes ten times its size in memory.
MAX_PATCH_BYTES = 8 * 2**20

Detail = Literal["blobs", "names", "renames", "lines"]
Pair = tuple[str, str | None]  # A commit, and the base to compare it with.

_RENAMES = ("--find-renames", "-l2000")
_OPTIONS: dict[Detail, tuple[str, ...]] = {
    "blobs": ("--no-renames",),
    "names": ("--find-renames=100%",),  # Git finds these renames without reading a blob.
    "renames": _RENAMES,
    "lines": (*_RENAMES, "--patch", "--unified=0", "--diff-algorithm=myers", "--indent-heuristic"),
}
# No line of a file can be mistaken for one of these, since git prints it after a plus or a minus.
_COMMIT_MARK = b"\n\x01"
_PATCH_MARK = b"\ndiff --git "
_HUNK_MARK = b"\n" + HUNK_START
_DIFF_TREE = ("diff-tree", "--stdin", "--always", "-r", "--format=%x01%H")
_REGULAR_FILE_MODE = "100"


class LineCounts(NamedTuple):
    added: int
    removed: int


@dataclass(slots=True)
class FileChange:
    """The change of one file. The blobs and hunks of a notebook are those of its code cells.

    A blob is None where there is no regular file: the path is absent, a symbolic link or a submodule.
    """

    old_path: str
    path: str
    old_blob: str | None
    blob: str | None
    is_binary: bool = False
    hunks: bytes = b""  # Each line comes after a line feed.
    large_patch: LineCounts | None = None  # It replaces hunks of over MAX_PATCH_BYTES.
    _edits: list[Edit] | None = None
    _line_counts: LineCounts | None = None

    @property
    def edits(self) -> list[Edit]:
        """The hunks are parsed on first use, because most files need only their line counts."""
        if self._edits is None:
            self._edits = read_edits(io.BytesIO(self.hunks + b"\n"))
        return self._edits

    @property
    def changes_lines(self) -> bool:
        return bool(self.hunks or self.large_patch)

    @property
    def has_notebook(self) -> bool:
        return self.path.endswith(NOTEBOOK_SUFFIX) or self.old_path.endswith(NOTEBOOK_SUFFIX)

    @property
    def blobs(self) -> list[str]:
        """The old and the new blob, where they exist."""
        return list(filter(None, (self.old_blob, self.blob)))

    def line_counts(self) -> LineCounts:
        if self._line_counts is None:
            self._line_counts = self.large_patch or _count_changed_lines(self.hunks)
        return self._line_counts

    def set_hunks(self, hunks: bytes) -> None:
        """Keep the hunks or, if they are too large, only their line counts."""
        self._edits = self._line_counts = None
        if len(hunks) > MAX_PATCH_BYTES:
            self.hunks = b""
            self.large_patch = _count_changed_lines(hunks)
        else:
            self.hunks = hunks
            self.large_patch = None


def read_changes(
    repository: Repository, pairs: Sequence[Pair], detail: Detail = "lines", *, files: Files | None = None
) -> Generator[list[FileChange], None, None]:
    """Yield the changes of each (commit, base) pair, in order. The default base is the commit's only parent.

    A caller that has `files` open should pass them, so that no blob is read twice.
    """
    if not pairs:
        return
    requests = as_lines(map(_request_line, pairs))
    command = [*_diff_config(repository), *_DIFF_TREE, *_OPTIONS[detail]]
    command += ["--root", "--raw", "--no-abbrev", "--ignore-submodules=none"]
    with (
        repository.stream(*command, stdin=requests, separator=_COMMIT_MARK) as records,
        nullcontext(files) if files else open_files(repository) as reader,
    ):
        for commit, _ in pairs:
            record = next(records, b"").removeprefix(_COMMIT_MARK[1:])
            if not record.startswith(commit.encode()):
                raise repository.missing_objects(f"git cannot read commit {commit[:12]}")
            changes = _parse_commit(record)
            for change in changes:
                if _needs_own_diff(change, reader):
                    diff_blobs(change, reader)
            yield changes


def read_new_paths(repository: Repository, merges: Sequence[str]) -> Iterator[tuple[str, set[str]]]:
    """Yield each merge with the paths that it has and none of its parents has."""
    if not merges:
        return
    command = (*_DIFF_TREE, "-c", "--name-status", "--no-renames")
    with repository.stream(*command, stdin=as_lines(merges), separator=_COMMIT_MARK) as records:
        for merge, record in zip(merges, records, strict=False):
            paths = set()
            for line in record.split(b"\n")[1:]:
                statuses, _, name = line.partition(b"\t")  # One letter for each parent.
                if name and not statuses.strip(b"A"):
                    paths.add(unquote_path(name))
            yield merge, paths


def diff_blobs(change: FileChange, files: Files) -> None:
    """Set the hunks of a change from its two blobs, where git's patch is missing or cannot be used."""
    old = files.text(change.old_blob) if change.old_blob else b""
    new = files.text(change.blob) if change.blob else b""
    change.is_binary = old is None or new is None
    change.set_hunks(b"")
    if old is None or new is None:
        return
    is_whole_file = not old or not new
    if is_whole_file and len(old) + len(new) > MAX_PATCH_BYTES:
        change.large_patch = LineCounts(added=count_lines(new), removed=count_lines(old))
    else:
        patch = diff_texts(old, new).removesuffix(b"\n")
        change.set_hunks(_hunks_of(patch))


def diff_texts(old: bytes, new: bytes) -> bytes:
    """Return the patch between two texts, without context lines."""
    import pygit2  # It is slow to load, and most commits never need it.

    flags = pygit2.enums.DiffOption.FORCE_TEXT | pygit2.enums.DiffOption.INDENT_HEURISTIC
    return pygit2.Patch.create_from(old, new, flag=flags, context_lines=0).data


def _request_line(pair: Pair) -> str:
    commit, base = pair
    if base is None:
        return commit
    return f"{commit} {base}"


def _diff_config(repository: Repository) -> list[str]:
    # Git reports a larger file as binary, and so spends no time on its lines. See `_needs_own_diff`.
    options = ["-c", f"core.bigFileThreshold={MAX_PATCH_BYTES}"]
    # Plumbing commands run no diff driver, but still obey one that calls its files binary.
    for key in repository.config:
        if key.startswith("diff.") and key.endswith(".binary"):
            options += ["-c", f"{key}=auto"]
    return options


def _needs_own_diff(change: FileChange, files: Files) -> bool:
    """Return whether the file is a notebook, or may be text that git skipped because of its size."""
    if change.is_binary:
        size = max(map(files.size, change.blobs))
        return MAX_PATCH_BYTES < size <= MAX_TEXT_BYTES
    return change.has_notebook and change.changes_lines


def _parse_commit(record: bytes) -> list[FileChange]:
    """Parse one commit's output: a raw entry for each file, then the patches."""
    listing, *patches = record.removesuffix(b"\n").split(_PATCH_MARK)
    by_header = {}
    for entry in listing.rstrip(b"\n").split(b"\n:")[1:]:
        summary, *names = entry.split(b"\t")
        old_name, name = names[0], names[-1]
        by_header[_patch_header(old_name, name)] = _parse_entry(summary, old_name, name)
    for patch in patches:
        hunks = _hunks_of(patch)
        head = patch[: len(patch) - len(hunks)]
        change = by_header[head[: head.find(b"\n")]]
        # A file that became a link, or the reverse, is printed as a deletion and an addition.
        is_deletion = head.endswith(b"\n+++ /dev/null")
        blob = change.old_blob if is_deletion else change.blob
        if hunks and blob:
            change.set_hunks(hunks)
        if b"\nBinary files " in head:
            change.is_binary = True
    return [change for change in by_header.values() if change.old_blob or change.blob]


def _count_changed_lines(hunks: bytes) -> LineCounts:
    return LineCounts(added=hunks.count(b"\n+"), removed=hunks.count(b"\n-"))


def _hunks_of(patch: bytes) -> bytes:
    start = patch.find(_HUNK_MARK)
    if start < 0:
        return b""
    return patch[start:]


def _parse_entry(summary: bytes, old_name: bytes, name: bytes) -> FileChange:
    old_mode, mode, old_blob, blob, _ = summary.decode().split()
    old_path = path = unquote_path(name)
    if old_name != name:
        old_path = unquote_path(old_name)
    return FileChange(old_path, path, _blob(old_path, old_mode, old_blob), _blob(path, mode, blob))


def _blob(path: str, mode: str, id: str) -> str | None:
    if not mode.startswith(_REGULAR_FILE_MODE):
        return None
    if path.endswith(NOTEBOOK_SUFFIX):
        return CODE_PREFIX + id
    return id


def _patch_header(old_name: bytes, name: bytes) -> bytes:
    """Return what follows `diff --git` for this file."""
    return _with_prefix(b"a/", old_name) + b" " + _with_prefix(b"b/", name)


def _with_prefix(prefix: bytes, name: bytes) -> bytes:
    if name.startswith(b'"'):
        return b'"' + prefix + name[1:]
    return prefix + name
