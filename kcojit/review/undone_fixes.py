"""Finding the earlier fixes that a change undoes, as far as this clone holds them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kcojit.git.blobs import Files, count_lines, open_files
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit, read_commits
from kcojit.git.partial_clone import read_available
from kcojit.git.repository import Repository, as_lines
from kcojit.history.file_kinds import Kinds
from kcojit.history.fix_index import is_small
from kcojit.history.paths import FileKind
from kcojit.lazy_patterns import compile_lazily
from kcojit.review.code_text import CodeText
from kcojit.review.fix_candidates import Candidates
from kcojit.review.undoing import AddedCode, FileEdit, Undone, find_undone, may_undo

MAX_FILE_BYTES = 2 * 2**20

_REVERTS = compile_lazily(
    r"\b(?:revert|undo|back(?:s|ed|ing)?[ -]?out|roll(?:s|ed|ing)?[ -]?back)", re.IGNORECASE
)
# These repair no behaviour, though their messages say "fix". An exclamation mark announces a new interface.
_NO_REPAIR = compile_lazily(
    r"""\b(?:typing|type[ -](?:hint|annotation|check|definition)\w*|mypy|pyright|pylint|for\ docs)\b
      | \b(?:prettier|rustfmt|gofmt|reformat\w*)\b | ^\S+!: | ^(?:\S+:\ )?rename\b
      | \bfix\w*\ (?:the\ )?types\b | \btypes\)?: | ^(?:\S+:\ )?refactor""",
    re.IGNORECASE | re.VERBOSE,
)
_HASH = compile_lazily(r"\b[0-9a-f]{7,64}\b")
_REVERTED_MERGE = compile_lazily(
    r"reverts commit ([0-9a-f]{7,64}), reversing\s+changes made to ([0-9a-f]{7,64})"
)
_PULL_NUMBER = compile_lazily(r" *\(#(\d+)\)$")


class UndoneFix(NamedTuple):
    fix: Commit
    path: str
    lines: tuple[int, int]  # In the new version. For a plain deletion, the line that follows it.
    old_lines: tuple[int, int]  # The fix's lines in the old version.
    is_reversed: bool
    is_plain_deletion: bool


def find_undone_fixes(
    repository: Repository, changes: Sequence[FileChange], candidates: Candidates, messages: Sequence[str]
) -> list[UndoneFix]:
    """Return what the source `changes` undo of the `candidates`, once for each fix and file.

    `messages` describe the change. A fix that one of them says it reverts is left out.
    """
    if not candidates:
        return []
    reverted = _reverted_by_merge(repository, messages)
    fixes = []
    for fix in read_commits(repository, present_commits(repository, list(candidates))):
        # To undo a revert is to try the reverted change again.
        if not fix.parents or _REVERTS.match(fix.subject) or _NO_REPAIR.search(fix.subject):
            continue
        if fix.id not in reverted and not any(_reverts(message, fix) for message in messages):
            fixes.append(fix)

    found: dict[tuple[str, tuple[int, int]], UndoneFix] = {}
    added_code = AddedCode(changes)
    with open_files(repository) as files:
        reader = _EditReader(files)
        for fix, fix_changes in _read_fixes(repository, files, fixes):
            for change in candidates[fix.id]:
                places = _undone_places(fix_changes, change, reader, added_code)
                if places:
                    first = min(places, key=lambda place: place.old_offsets[0])
                    undone = _describe(fix, change, first, files)
                    # A fix that was also applied to another branch has two commits.
                    found.setdefault((undone.path, undone.old_lines), undone)
    return list(found.values())


def present_commits(repository: Repository, ids: Sequence[str]) -> list[str]:
    """Return the commits that this clone has together with their parents."""
    query = ("rev-list", "--no-walk=unsorted", "--ignore-missing", "--stdin")
    present = repository.text(*query, stdin=as_lines(ids)).split()
    return [id for id in present if id not in repository.shallow_boundary]


class _EditReader:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._texts: dict[str | None, CodeText] = {}

    def can_read(self, change: FileChange) -> bool:
        return all(len(self._files.content(blob)) <= MAX_FILE_BYTES for blob in change.blobs)

    def read(self, change: FileChange) -> FileEdit:
        for blob in (change.old_blob, change.blob):
            if blob not in self._texts:
                self._texts[blob] = CodeText(change.path, self._files.content(blob) if blob else b"")
        return FileEdit(change, self._texts[change.old_blob], self._texts[change.blob])


def _undone_places(
    fix_changes: Sequence[FileChange], change: FileChange, reader: _EditReader, added_code: AddedCode
) -> list[Undone]:
    """Return the places where the change to one file undoes one fix."""
    places: list[Undone] = []
    for fix_change in _of_same_file(fix_changes, change):
        if not may_undo(fix_change, change):
            continue
        if reader.can_read(fix_change) and reader.can_read(change):
            places += find_undone(reader.read(fix_change), reader.read(change), added_code)
    return places


def _read_fixes(
    repository: Repository, files: Files, fixes: Sequence[Commit]
) -> Iterator[tuple[Commit, list[FileChange]]]:
    """Yield each small fix with its source changes, unless a partial clone lacks them."""
    kinds = Kinds(files)
    pairs = [(fix.id, fix.parents[0]) for fix in fixes]
    for fix, found in zip(fixes, read_available(repository, files, pairs, "lines"), strict=True):
        if found.has_lines:
            source = [change for change in found.changes if kinds.of(change) is FileKind.SOURCE]
            if is_small(source):
                yield fix, source


def _of_same_file(fix_changes: Sequence[FileChange], change: FileChange) -> list[FileChange]:
    """Return the fix's change to this file or, if it had another name then, all that may be it."""
    same_path = [fix_change for fix_change in fix_changes if fix_change.path == change.old_path]
    return [fix_change for fix_change in same_path or fix_changes if fix_change.old_blob]


def _reverts(message: str, fix: Commit) -> bool:
    """Return whether the message says that it reverts the fix, and names it by hash, subject or number."""
    if not _REVERTS.search(message):
        return False
    message = " ".join(message.lower().split())
    if any(map(fix.id.startswith, _HASH.findall(message))):
        return True
    number = _PULL_NUMBER.search(fix.subject)
    if number and re.search(rf"(?:#|/pull/){number[1]}\b", message):
        return True
    subject = " ".join(_PULL_NUMBER.sub("", fix.subject).lower().split())
    return subject in message


def _reverted_by_merge(repository: Repository, messages: Sequence[str]) -> set[str]:
    """Return the commits of the merges that `git revert --mainline` names in these messages."""
    ids = set()
    for message in messages:
        for merge, mainline in _REVERTED_MERGE.findall(message):
            ids.update((repository.try_run("rev-list", f"{mainline}..{merge}", "--") or "").split())
    return ids


def _describe(fix: Commit, change: FileChange, place: Undone, files: Files) -> UndoneFix:
    assert change.blob is not None
    edit = place.edit
    length = max(count_lines(files.content(change.blob)), 1)
    first = min(edit.new_offset + 1, length)
    last = max(edit.new_offset + len(edit.added), first)
    old_lines = place.old_offsets[0] + 1, place.old_offsets[-1] + 1
    return UndoneFix(fix, change.path, (first, last), old_lines, place.is_reversed, not edit.added)
