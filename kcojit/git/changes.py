"""What each commit changed, streamed from one `git diff-tree`."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

from kcojit.git import blobs
from kcojit.git.blobs import Files, open_files
from kcojit.git.diffs import HUNK_START, Edit, read_edits, unquote_path
from kcojit.git.repository import Repository

Detail = Literal["blobs", "names", "renames", "lines"]
Pair = tuple[str, str | None]  # A commit, and the base to compare it with.

_RENAMES = ("--find-renames", "-l2000")
_OPTIONS: dict[Detail, tuple[str, ...]] = {
    "blobs": ("--no-renames",),
    "names": ("--find-renames=100%",),  # Git finds these renames without reading a blob.
    "renames": _RENAMES,
    "lines": (*_RENAMES, "--patch", "--unified=0", "--diff-algorithm=myers", "--indent-heuristic"),
}
# No line of a file can be taken for one of these, since git prints each behind a plus or a minus.
_COMMIT, _PATCH, _HUNK = b"\n\x01", b"\ndiff --git ", b"\n" + HUNK_START


@dataclass(slots=True)
class FileChange:
    """A blob is None where there is no regular file: it is absent, a symbolic link or a submodule.

    The blobs and hunks of a notebook are those of its code cells.
    """

    old_path: str
    path: str
    old_blob: str | None
    blob: str | None
    is_binary: bool = False
    hunks: bytes = b""  # Each line follows a line feed.
    _edits: list[Edit] | None = None

    @property
    def edits(self) -> list[Edit]:
        """Read on demand: of most files, the counts are enough."""
        if self._edits is None:
            self._edits = read_edits(io.BytesIO(self.hunks + b"\n"))
        return self._edits

    @property
    def has_notebook(self) -> bool:
        return self.path.endswith(blobs.SUFFIX) or self.old_path.endswith(blobs.SUFFIX)

    def line_counts(self) -> tuple[int, int]:
        """Added, then removed."""
        return self.hunks.count(b"\n+"), self.hunks.count(b"\n-")


def read_changes(
    repository: Repository, pairs: Sequence[Pair], detail: Detail = "lines"
) -> Generator[list[FileChange], None, None]:
    """The changes of each (commit, base) pair, in order. With no base, a commit's only parent serves."""
    if not pairs:
        return
    requests = "".join(f"{commit} {base}\n" if base else f"{commit}\n" for commit, base in pairs)
    command = (
        *_neutral_drivers(repository),
        *("diff-tree", "--stdin", "--always", "--root", "-r", "--raw", "--no-abbrev", "--format=%x01%H"),
        *("--ignore-submodules=none", *_OPTIONS[detail]),
    )
    with ExitStack() as stack:
        records = stack.enter_context(repository.stream(*command, stdin=requests.encode(), separator=_COMMIT))
        files = None
        for commit, _ in pairs:
            record = next(records, b"").removeprefix(_COMMIT[1:])
            if not record.startswith(commit.encode()):
                raise repository.missing_objects(f"git cannot read commit {commit[:12]}")
            changes = _parse_commit(record)
            for change in changes:
                if change.hunks and change.has_notebook:
                    files = files or stack.enter_context(open_files(repository))
                    diff_blobs(change, files)
            yield changes


def read_new_paths(repository: Repository, merges: Sequence[str]) -> Iterator[tuple[str, set[str]]]:
    """Each merge, with the paths that it has and none of its parents has."""
    if not merges:
        return
    requests = "".join(f"{merge}\n" for merge in merges)
    command = ("diff-tree", "--stdin", "--always", "-r", "-c", "--name-status", "--no-renames")
    with repository.stream(
        *command, "--format=%x01%H", stdin=requests.encode(), separator=_COMMIT
    ) as records:
        for merge, record in zip(merges, records, strict=False):
            paths = set()
            for line in record.split(b"\n")[1:]:
                statuses, _, name = line.partition(b"\t")
                if name and not statuses.strip(b"A"):
                    paths.add(unquote_path(name))
            yield merge, paths


def diff_blobs(change: FileChange, files: Files) -> None:
    """Set the hunks of a change from its two blobs, where git's patch is missing or does not serve."""
    import pygit2  # It is slow to load, and most commits never need it.

    old = files.text(change.old_blob) if change.old_blob else b""
    new = files.text(change.blob) if change.blob else b""
    if old is None or new is None:
        change.is_binary, change.hunks = True, b""
        return
    flags = pygit2.enums.DiffOption.FORCE_TEXT | pygit2.enums.DiffOption.INDENT_HEURISTIC
    patch = pygit2.Patch.create_from(old, new, flag=flags, context_lines=0).data
    _, mark, hunks = patch.removesuffix(b"\n").partition(_HUNK)
    change.hunks = mark + hunks


def _parse_commit(record: bytes) -> list[FileChange]:
    """All raw entries come before the first patch."""
    listing, *patches = record.removesuffix(b"\n").split(_PATCH)
    by_header = {}
    for entry in listing.rstrip(b"\n").split(b"\n:")[1:]:
        summary, *names = entry.split(b"\t")
        by_header[_patch_header(names[0], names[-1])] = _parse_entry(summary, names[0], names[-1])
    for patch in patches:
        head, mark, hunks = patch.partition(_HUNK)
        change = by_header[head[: head.find(b"\n")]]
        # A file that became a link, or the reverse, is printed as a deletion and an addition.
        is_of_file = change.old_blob if head.endswith(b"\n+++ /dev/null") else change.blob
        if hunks and is_of_file:
            change.hunks = mark + hunks
        change.is_binary |= b"\nBinary files " in head
    return [change for change in by_header.values() if change.old_blob or change.blob]


def _parse_entry(summary: bytes, old_name: bytes, name: bytes) -> FileChange:
    old_mode, mode, old_blob, blob, _ = summary.decode().split()
    path = unquote_path(name)
    old_path = path if old_name == name else unquote_path(old_name)
    return FileChange(old_path, path, _blob(old_path, old_mode, old_blob), _blob(path, mode, blob))


def _blob(path: str, mode: str, id: str) -> str | None:
    if not mode.startswith("100"):
        return None
    return blobs.CODE_PREFIX + id if path.endswith(blobs.SUFFIX) else id


def _patch_header(old_name: bytes, name: bytes) -> bytes:
    """How git names the file where its patch begins. A prefix goes inside a name's quotes."""
    old = b'"a/' + old_name[1:] if old_name.startswith(b'"') else b"a/" + old_name
    new = b'"b/' + name[1:] if name.startswith(b'"') else b"b/" + name
    return old + b" " + new


def _neutral_drivers(repository: Repository) -> list[str]:
    """Plumbing runs no diff driver, but still believes one that calls its files binary."""
    keys = [key for key in repository.config if key.startswith("diff.") and key.endswith(".binary")]
    return [word for key in keys for word in ("-c", f"{key}=auto")]
