"""What each commit changed, streamed from one `git diff-tree`."""

import io
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Literal

from kcojit.git.hunks import HUNK_START, Edit, read_edits, unquote_path
from kcojit.git.repository import Repository

Detail = Literal["blobs", "renames", "lines"]

_RENAMES = ("--find-renames", "-l2000")
_OPTIONS: dict[Detail, tuple[str, ...]] = {
    "blobs": ("--no-renames",),
    "renames": _RENAMES,
    "lines": (*_RENAMES, "--patch", "--unified=0", "--diff-algorithm=myers", "--indent-heuristic"),
}
# No line of a file can be taken for one of these, since git prints each behind a plus or a minus.
_COMMIT, _PATCH, _HUNK = b"\n\x01", b"\ndiff --git ", b"\n" + HUNK_START


@dataclass(slots=True)
class FileChange:
    """A blob is None where there is no regular file: it is absent, a symbolic link or a submodule."""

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

    def line_counts(self) -> tuple[int, int]:
        """Added, then removed."""
        return self.hunks.count(b"\n+"), self.hunks.count(b"\n-")


def read_changes(
    repository: Repository, pairs: Sequence[tuple[str, str | None]], detail: Detail = "lines"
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
    with repository.stream(*command, stdin=requests.encode(), separator=_COMMIT) as records:
        for commit, _ in pairs:
            record = next(records, b"").removeprefix(_COMMIT[1:])
            if not record.startswith(commit.encode()):
                raise repository.missing_objects(f"git cannot read commit {commit[:12]}")
            yield _parse_commit(record)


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
    return FileChange(
        path if old_name == name else unquote_path(old_name),
        path,
        old_blob if old_mode.startswith("100") else None,
        blob if mode.startswith("100") else None,
    )


def _patch_header(old_name: bytes, name: bytes) -> bytes:
    """How git names the file where its patch begins. A prefix goes inside a name's quotes."""
    old = b'"a/' + old_name[1:] if old_name.startswith(b'"') else b"a/" + old_name
    new = b'"b/' + name[1:] if name.startswith(b'"') else b"b/" + name
    return old + b" " + new


def _neutral_drivers(repository: Repository) -> list[str]:
    """Plumbing runs no diff driver, but still believes one that calls its files binary."""
    keys = [key for key in repository.config if key.startswith("diff.") and key.endswith(".binary")]
    return [word for key in keys for word in ("-c", f"{key}=auto")]
