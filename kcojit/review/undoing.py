"""Deciding whether a change takes away what a fix wrote.

There are two ways: to put back the lines that the fix replaced, and to delete the fix's code while the code
around it stays. Code that is moved, reformatted, rewritten or deleted with its whole block is neither.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kcojit.git.changes import FileChange
from kcojit.git.diffs import Edit
from kcojit.history.moves import KEYWORDS
from kcojit.lazy_patterns import compile_lazily
from kcojit.review.code_text import CodeText

# A line is the fix's if this much code around it is the same, or if it is this long and occurs only once.
MIN_CONTEXT_BYTES = 12
MIN_UNIQUE_BYTES = 12
MAX_EDIT_DISTANCE = 3  # Edits that are this few lines apart are judged together.
MIN_LOST_SHARE = 0.3  # Of the tokens that one edit of the fix wrote.
MIN_TAKEN_SHARE = 0.75  # Of the tokens that the fix brought into the lost lines.
MAX_REPLACED_SHARE = 0.5  # New tokens for each one that is taken away. With more, the code is rewritten.
MAX_OTHER_LINES = 3  # That are deleted together with the fix's, and not replaced.
MIN_MOVED_SHARE = 0.7  # Of a line's names. Another added line with as many is the same code, adapted.

_VERSION = compile_lazily(rb"(?i)[\w ]*version\w*\W*[=:]\W*v?\d+\.\d")
_DEFINITION = compile_lazily(
    rb"(?:[a-z]+(?:\(\w+\))? )*(?:def|func|function|fn|fun|sub|class|struct|trait|impl) "
)
_NO_EFFECT = compile_lazily(rb"pass$|console\.log\(|dbg!\(")
_IMPORT = compile_lazily(
    rb"(?:import|from|use|using|require|#\s*include)\b|.*\brequire\(|(?:\w+ )?\"[\w./-]+\"$"
)
_BLOCK_COMMENTS = (b"/*", b'"""', b"'''")
_NAME = compile_lazily(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*")


class FileEdit(NamedTuple):
    """A change to one file, with both versions."""

    change: FileChange
    old: CodeText
    new: CodeText


class Undone(NamedTuple):
    edit: Edit  # The change's edit that undoes the fix.
    old_offsets: list[int]  # The fix's lines, in the version before the change.
    is_reversed: bool  # The lines that the fix replaced are back.


class AddedCode:
    """All source code that a change adds, in any file."""

    def __init__(self, changes: Sequence[FileChange]) -> None:
        self._changes = changes

    def has(self, bare_line: bytes) -> bool:
        return any(bare_line in text.flat for _, _, text in self._edits)

    def names_outside(self, path: str, edits: Sequence[Edit]) -> list[set[bytes]]:
        """Return the names on each added line, except for the lines of these `edits`."""
        names: list[set[bytes]] = []
        for other_path, edit, text in self._edits:
            if other_path != path or edit not in edits:
                names += map(_names, text.lines)
        return names

    @cached_property
    def _edits(self) -> list[tuple[str, Edit, CodeText]]:
        edits = []
        for change in self._changes:
            for edit in change.edits:
                if edit.added:
                    edits.append((change.path, edit, CodeText(change.path, b"".join(edit.added))))
        return edits


def may_undo(fix: FileChange, change: FileChange) -> bool:
    """Return whether the patches alone leave it possible that `change` undoes `fix`."""
    removed, added = _patch_code(change)
    replaced, written = _patch_code(fix)
    restores_a_line = not set(filter(None, replaced.bare)).isdisjoint(added.bare)
    opens_a_comment = any(line.startswith(_BLOCK_COMMENTS) for line in added.lines)
    for line in filter(None, written.bare):
        if line in removed.flat and (restores_a_line or line not in added.flat or opens_a_comment):
            return True
    return False


def find_undone(fix: FileEdit, file: FileEdit, added_code: AddedCode) -> Iterator[Undone]:
    """Yield the places where the change to `file` undoes what `fix` did to an earlier version of it."""
    moved: set[bytes] = set()
    for edit in fix.change.edits:
        moved.update(fix.old.bare[offset] for offset in _removed(fix, [edit]))
    for fix_edit in fix.change.edits:
        written = []
        for offset in _added(fix, [fix_edit]):
            if fix.new.bare[offset] not in moved and not _is_boilerplate(fix.new, offset):
                written.append(offset)
        places = {offset: _find_line(offset, fix.new, file.old) for offset in written}
        if not any(places.values()):
            continue
        for edit in file.change.edits:
            removed = set(_removed(file, [edit]))
            hit = [offset for offset in written if removed.intersection(places[offset])]
            if not hit:
                continue
            hit_places: set[int] = set()
            for offset in hit:
                hit_places.update(places[offset])
            old_offsets = sorted(removed & hit_places)
            comparison = _Comparison(fix, fix_edit, file, edit, added_code)
            if comparison.is_reversed(hit):
                yield Undone(edit, old_offsets, is_reversed=True)
            elif comparison.is_deleted(hit, written, old_offsets):
                yield Undone(edit, old_offsets, is_reversed=False)


class _Comparison:
    """One edit of a fix, and an edit of the change that removes some of its lines."""

    def __init__(self, fix: FileEdit, fix_edit: Edit, file: FileEdit, edit: Edit, added: AddedCode) -> None:
        self._fix = fix
        self._file = file
        self._added_code = added
        self._replaced = _removed(fix, [fix_edit])
        self._written = _added(fix, [fix_edit])
        self._edits = [other for other in file.change.edits if _are_near(edit, other)]
        self._removed = _removed(file, self._edits)
        self._added = _added(file, self._edits)

    def is_reversed(self, hit: Sequence[int]) -> bool:
        """Return whether the lines that the fix replaced come back in the place of its lines `hit`."""
        fix, file = self._fix, self._file
        before = [fix.old.bare[offset] for offset in self._replaced]
        after = [fix.new.bare[offset] for offset in self._written]
        if b"".join(before) == b"".join(after):
            return False
        removed = {file.old.bare[offset] for offset in self._removed}
        added = {file.new.bare[offset] for offset in self._added}
        if any(fix.new.bare[offset] in added for offset in hit):
            return False
        replaced = set(before).difference(after)
        if not replaced or not replaced <= added - removed:
            return False

        # The old lines may be back because the fix's code now stands beside them, or in a helper.
        introduced = fix.new.tokens(hit) - fix.old.tokens(self._replaced)
        added_tokens = file.new.tokens(self._added)
        if len(hit) == 1:
            return not introduced or bool(introduced & (file.old.tokens(self._removed) - added_tokens))
        if introduced and introduced.keys() <= added_tokens.keys():
            return False
        elsewhere = self._added_code.names_outside(file.change.path, self._edits)
        return not all(self._is_moved(offset, elsewhere) for offset in hit)

    def is_deleted(self, hit: Sequence[int], written: Sequence[int], old_offsets: Sequence[int]) -> bool:
        """Return whether the fix's lines `hit`, which are at `old_offsets` by now, are taken away."""
        fix, file = self._fix, self._file
        if self._deletes_surroundings(old_offsets):
            return False
        elsewhere = self._added_code.names_outside(file.change.path, self._edits)
        lost = [offset for offset in hit if not self._is_moved(offset, elsewhere)]
        lost = [offset for offset in lost if not self._is_rewritten(offset)]
        replaced = fix.old.tokens(self._replaced)
        introduced = fix.new.tokens(lost) - replaced
        all_introduced = fix.new.tokens(written) - replaced
        if not introduced or introduced.total() < MIN_LOST_SHARE * all_introduced.total():
            return False

        removed = file.old.tokens(self._removed)
        added = file.new.tokens(self._added)
        taken = introduced & (removed - added)
        if taken.total() < MIN_TAKEN_SHARE * introduced.total():
            return False
        new_tokens = added - removed - replaced
        del new_tokens[b"."]  # It only joins names, which are counted.
        if self._uses_new_code(new_tokens, elsewhere):
            return False
        return new_tokens.total() <= MAX_REPLACED_SHARE * taken.total()

    def _is_moved(self, offset: int, elsewhere: Sequence[set[bytes]]) -> bool:
        if self._added_code.has(self._fix.new.bare[offset]):
            return True
        names = _names(self._fix.new.lines[offset])
        if len(names) < 2:
            return False
        return any(len(names & other) >= MIN_MOVED_SHARE * len(names) for other in elsewhere)

    def _is_rewritten(self, offset: int) -> bool:
        """Return whether an added line starts like this line of the fix, and goes on with something new."""
        fix, file = self._fix, self._file
        start = list(fix.new.tokens([offset]))[:2]
        known = file.old.tokens(self._removed) + fix.old.tokens(self._replaced)
        for added in self._added:
            tokens = file.new.tokens([added])
            if list(tokens)[:2] == start and not tokens.keys() <= known.keys():
                return True
        return False

    def _deletes_surroundings(self, old_offsets: Sequence[int]) -> bool:
        """Return whether the code that the fix repaired is deleted too."""
        if any(_DEFINITION.match(self._file.old.lines[offset]) for offset in old_offsets):
            return True  # If its callers lose anything, their edits show it.
        others = set(self._removed).difference(old_offsets)
        if len(others) - len(self._added) > MAX_OTHER_LINES:
            return True
        return self._file.old.block_header(old_offsets[0]) in others and not self._added

    def _uses_new_code(self, new_tokens: Counter[bytes], elsewhere: Sequence[set[bytes]]) -> bool:
        """Return whether the edit uses a name that the change introduces elsewhere, such as a helper."""
        names_elsewhere = set().union(*elsewhere)
        return any(token in names_elsewhere and token not in self._file.old.flat for token in new_tokens)


def _find_line(offset: int, earlier: CodeText, later: CodeText) -> list[int]:
    """Return the lines of the `later` version that hold a line of the `earlier` one, if it is still there."""
    code = earlier.bare[offset]
    start = earlier.position_of(offset)
    positions = later.occurrences(code)
    if not positions:
        return []
    best = max(positions, key=lambda position: earlier.shared_context(start, later, position, len(code)))

    # The same line may stand in several places, of which the fix wrote only one.
    duplicates = earlier.occurrences(code)
    context = earlier.shared_context(start, later, best, len(code))
    for duplicate in duplicates:
        if earlier.shared_context(duplicate, later, best, len(code)) > context:
            return []
    is_unique = len(positions) == len(duplicates) == 1 and len(code) >= MIN_UNIQUE_BYTES
    if context < MIN_CONTEXT_BYTES and not is_unique and earlier.flat != later.flat:
        return []
    return later.offsets_at(best, len(code))


def _patch_code(change: FileChange) -> tuple[CodeText, CodeText]:
    """Return the removed and the added lines of a change."""
    removed = b"".join(line for edit in change.edits for line in edit.removed)
    added = b"".join(line for edit in change.edits for line in edit.added)
    return CodeText(change.path, removed, is_part=True), CodeText(change.path, added, is_part=True)


def _is_boilerplate(text: CodeText, offset: int) -> bool:
    """Return whether a line is a version number, a part of an import, or debugging output."""
    if any(pattern.match(text.lines[offset]) for pattern in (_IMPORT, _VERSION, _NO_EFFECT)):
        return True
    header = text.block_header(offset)
    return header is not None and text.lines[header].startswith((b"import ", b"from ", b"use "))


def _are_near(first: Edit, second: Edit) -> bool:
    start = max(first.old_offset, second.old_offset)
    end = min(first.old_offset + len(first.removed), second.old_offset + len(second.removed))
    return start - end <= MAX_EDIT_DISTANCE


def _removed(file: FileEdit, edits: Sequence[Edit]) -> list[int]:
    offsets = []
    for edit in edits:
        offsets += file.old.code_offsets(edit.old_offset, len(edit.removed))
    return offsets


def _added(file: FileEdit, edits: Sequence[Edit]) -> list[int]:
    offsets = []
    for edit in edits:
        offsets += file.new.code_offsets(edit.new_offset, len(edit.added))
    return offsets


def _names(line: bytes) -> set[bytes]:
    return {name for name in _NAME.findall(line) if name.lower() not in KEYWORDS}
