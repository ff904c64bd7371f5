"""Cutting a change into hunks that can be undone one by one, and grouping them by function."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from kcojit.experiments.change import Content, Files, FileVersions
from kcojit.git.changes import diff_texts
from kcojit.git.diffs import Edit, read_edits
from kcojit.history.paths import FileKind, classify
from kcojit.recorder.source import functions_in
from kcojit.traces.reruns import MAX_HUNKS, Hunk
from kcojit.traces.trace import MODULE, Function, TestResult, Trace

MAX_TEXT_BYTES = 2**20  # A larger file is undone as a whole.

Group = frozenset[int]  # The indices of hunks that are undone together.

_WORD = re.compile(rb"[A-Za-z_]\w*")
_DEFINITION = re.compile(
    rb"""
      \b(?:def|class|function|func|type|const|let|var)\s+(?:\([^)]*\)\s*)?(\w+)
    | ^(\w+)\s*(?::.*)?=(?!=)  # A top-level assignment.
    | ^[ \t]*(?:public|protected|private|static)\b[^=;({\n]*\b(\w+)\s*[(=;]  # A Java method or field.
    """,
    re.MULTILINE | re.VERBOSE,
)
_CONSTANT = re.compile(rb"^(\w+)\s*(?::.*)?=", re.MULTILINE)
_PARAMETRIZE = re.compile(rb"\bparametrize\(.*?\b(?:def|class) ", re.DOTALL)
_IMPORT = re.compile(rb"^\s*(from|import)\s|\brequire\(|^\s*[\w\"./ ]+,?\s*$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class _Piece:
    file: FileVersions
    edit: Edit | None  # None stands for the whole file.
    function: str

    @cached_property
    def removed(self) -> bytes:
        if self.edit:
            return b"".join(self.edit.removed)
        return self.file.old.data[:MAX_TEXT_BYTES] if self.file.old else b""

    @cached_property
    def added(self) -> bytes:
        if self.edit:
            return b"".join(self.edit.added)
        return self.file.new.data[:MAX_TEXT_BYTES] if self.file.new else b""

    @cached_property
    def lines(self) -> tuple[int, int]:
        """The added lines or, for a deletion, the line on each side."""
        length = max(len(_split_lines(self.file.new.data)), 1) if self.file.new else 1
        if self.edit is None:
            return 1, length
        above = self.edit.new_offset
        if self.edit.added:
            return above + 1, above + len(self.edit.added)
        return max(above, 1), min(above + 1, length)


class Hunks:
    """The hunks of a change. `failing` tests keep their own code whenever the cause is searched for."""

    def __init__(self, files: Sequence[FileVersions], trace: Trace, failing: Sequence[TestResult]) -> None:
        self._pieces = [piece for file in files for piece in _cut(file, trace.functions)]
        if len(self._pieces) > MAX_HUNKS:
            self._pieces = [_Piece(file, None, MODULE) for file in files]
        self._ran: defaultdict[str, set[int]] = defaultdict(set)
        for test in failing:
            # A file that could not be loaded has no lines of its own. They ran at import.
            ran = test.lines if test.parts.names else trace.import_lines
            for path, lines in ran.by_path().items():
                self._ran[path] |= lines
        self._test_names = {test.parts.name for test in failing}
        # A source file that does not compile is a failed test too, but it is not the tests' code.
        self._test_files = {test.parts.file for test in failing if test.parts.names or _is_test_file(test.id)}
        self._test_files |= {
            test.traceback[0].path for test in failing if test.traceback and not test.parts.file
        }
        self._unloadable = {test.id for test in failing if not test.parts.names}
        self.records = [self._record(piece) for piece in self._pieces]

    def groups(self) -> list[Group]:
        """Return the hunks of each function, and each other hunk alone, without the failing tests' code."""
        groups = defaultdict(set)
        for index, hunk in enumerate(self.records):
            if not hunk.is_own_code:
                groups[hunk.path, index if hunk.function == MODULE else hunk.function].add(index)
        return [frozenset(indices) for indices in groups.values()]

    def was_run(self, index: int) -> bool:
        """Return whether a failing test ran the hunk or a line beside it."""
        first, last = self._pieces[index].lines
        return not self._ran[self.records[index].path].isdisjoint(range(first - 1, last + 2))

    def with_dependents(self, undone: Iterable[int]) -> Group:
        """Add the hunks without which the undone ones would leave a name undefined."""
        result = set(undone)
        pending = list(result)
        while pending:
            for other in self._dependents[pending.pop()] - result:
                result.add(other)
                pending.append(other)
        return frozenset(result)

    def new_code_used_by(self, undone: Collection[int]) -> Group:
        """Return the new functions that these hunks use and the failing tests ran."""
        used = {index for index, users in self._users.items() if not users.isdisjoint(undone)}
        return frozenset(
            index for index in used if self.was_run(index) and self._pieces[index].function != MODULE
        )

    def files_with(self, undone: Collection[int]) -> Files:
        """Return the changed files as they are with these hunks undone."""
        files: Files = {}
        for file, indices in groupby(range(len(self._pieces)), lambda index: self._pieces[index].file):
            own = list(indices)
            reverted = [self._pieces[index] for index in own if index in undone]
            if len(reverted) == len(own):
                files.setdefault(file.path, None)
                files[file.old_path] = file.old
            elif reverted and file.old and file.new:
                edits = [piece.edit for piece in reverted if piece.edit]
                files[file.path] = file.new._replace(data=_revert(file.old.data, file.new.data, edits))
        return files

    def _record(self, piece: _Piece) -> Hunk:
        return Hunk(piece.file.path, piece.function, *piece.lines, is_own_code=self._is_own_code(piece))

    def _is_own_code(self, piece: _Piece) -> bool:
        path = piece.file.path
        name = piece.function.partition(".<locals>")[0].rpartition(".")[2]
        if path not in self._test_files:
            return name.startswith("test") and name in self._test_names  # A test can be inherited.
        if piece.edit is None or not path.endswith(".py") or path in self._unloadable:
            return True
        if piece.function == MODULE:  # The tests need their new imports, classes and constants.
            return not piece.removed.strip() or bool(_IMPORT.search(piece.added)) or _is_table_of_cases(piece)
        # A fixture or a helper in the same file may well be the cause.
        return name.startswith("test") or name in self._test_names

    @cached_property
    def _users(self) -> dict[int, set[int]]:
        """For each hunk that defines a new name, the other hunks that use it."""
        return self._references(lambda piece: piece.added, lambda file: file.old)

    @cached_property
    def _dependents(self) -> defaultdict[int, set[int]]:
        dependents = defaultdict(set, {index: set(users) for index, users in self._users.items()})
        for index, users in self._references(lambda piece: piece.removed, lambda file: file.new).items():
            for user in users:
                dependents[user].add(index)
        return dependents

    def _references(
        self, text_of: Callable[[_Piece], bytes], other_version: Callable[[FileVersions], Content | None]
    ) -> dict[int, set[int]]:
        """Link each hunk that defines a name, which its file's other version lacks, to those that use it."""
        # Other tests do not run, so it does not matter what they use.
        candidates = [index for index, hunk in enumerate(self.records) if not hunk.is_own_code]
        candidates = [index for index in candidates if not _is_test_function(self.records[index])]
        by_word = defaultdict(set)
        for index in candidates:
            for word in _WORD.findall(text_of(self._pieces[index])):
                by_word[word].add(index)

        references = {}
        other_words: dict[str, set[bytes]] = {}
        for index in candidates:
            piece = self._pieces[index]
            path, text, other = piece.file.path, text_of(piece), other_version(piece.file)
            if path not in other_words:
                other_words[path] = set(_WORD.findall(other.data[:MAX_TEXT_BYTES] if other else b""))
            users = set()
            for name in {b"".join(match) for match in _DEFINITION.findall(text)} - other_words[path]:
                users |= {user for user in by_word[name] if _same_language(path, self.records[user].path)}
            if piece.function == MODULE and piece.edit and _IMPORT.search(text):
                for name in set(_WORD.findall(text)) - other_words[path]:
                    users |= {user for user in by_word[name] if self.records[user].path == path}
            if users - {index}:
                references[index] = users - {index}
        return references


def edits_within(file: FileVersions, first: int, last: int) -> list[Edit]:
    """Return the edits to these lines of a text file, to show them."""
    versions = [content or Content(b"") for content in (file.old, file.new)]
    if not all(map(_is_text, versions)):
        return []
    edits = []
    for edit in _edits_between(*versions):
        start = max(first - 1 - edit.new_offset, 0)
        added = edit.added[start : max(last - edit.new_offset, 0)]
        if added or (not edit.added and first - 1 <= edit.new_offset <= last):
            edits.append(edit._replace(new_offset=edit.new_offset + start * bool(added), added=added))
    return edits


def _is_table_of_cases(piece: _Piece) -> bool:
    """Return whether the hunk is in a constant that `parametrize` reads. Undoing it would run other cases."""
    text = piece.file.new.data if piece.file.new else b""
    above = b"".join(_split_lines(text)[: piece.lines[0]])
    constants = _CONSTANT.findall(above)
    if not constants:
        return False
    return any(constants[-1] in _WORD.findall(call) for call in _PARAMETRIZE.findall(text))


def _is_test_function(hunk: Hunk) -> bool:
    return hunk.function.rpartition(".")[2].lower().startswith("test") and _is_test_file(hunk.path)


def _is_test_file(path: str) -> bool:
    return classify(path) is FileKind.TEST and not path.endswith("conftest.py")


def _same_language(path: str, other: str) -> bool:
    return path.rpartition(".")[2] == other.rpartition(".")[2]


def _cut(file: FileVersions, traced: Sequence[Function]) -> Iterator[_Piece]:
    old, new = file.old, file.new
    if not (old and new and _is_text(old) and _is_text(new)):
        yield _Piece(file, None, MODULE)
        return
    if file.old_path != file.path or old.is_executable != new.is_executable:
        yield _Piece(file, None, MODULE)  # It takes effect when the file's edits are undone too.

    old_names = _function_by_line(file.path, old.data, ())
    new_names = _function_by_line(file.path, new.data, traced)
    # A file with a syntax error has no functions, so its edits are named after those of the base.
    has_names = bool(new_names) or not old_names
    for edit in _edits_between(old, new):
        if has_names and b"".join(edit.added).strip():
            yield from _split_by_function(file, edit, new_names)
        else:
            lines = [edit.old_offset + row for row, line in enumerate(edit.removed, 1) if line.strip()]
            around = new_names.get(edit.new_offset, MODULE)
            is_inside = around == new_names.get(edit.new_offset + len(edit.added) + 1)
            name = old_names.get(lines[0]) if lines else None
            yield _Piece(file, edit, name or (around if is_inside else MODULE))


def _edits_between(old: Content, new: Content) -> list[Edit]:
    return read_edits(io.BytesIO(diff_texts(old.data, new.data)))


def _is_text(content: Content) -> bool:
    return not content.is_symlink and len(content.data) <= MAX_TEXT_BYTES and b"\0" not in content.data


def _split_by_function(file: FileVersions, edit: Edit, names: dict[int, str]) -> Iterator[_Piece]:
    """The removed lines go with the added lines that are most like them."""
    runs: list[tuple[str, list[bytes]]] = []
    leading_blanks: list[bytes] = []
    for number, line in enumerate(edit.added, edit.new_offset + 1):
        name = names.get(number, MODULE)
        if runs and (runs[-1][0] == name or not line.strip()):
            runs[-1][1].append(line)
        elif not line.strip():
            leading_blanks.append(line)
        else:
            runs.append((name, [*leading_blanks, line]))
            leading_blanks = []

    removed_words = set(_WORD.findall(b"".join(edit.removed)))
    likeness = [len(removed_words.intersection(_WORD.findall(b"".join(lines)))) for _, lines in runs]
    replacing = likeness.index(max(likeness))
    old_offset, new_offset = edit.old_offset, edit.new_offset
    for place, (name, lines) in enumerate(runs):
        removed = edit.removed if place == replacing else []
        yield _Piece(file, Edit(old_offset, removed, new_offset, lines), name)
        old_offset += len(removed)
        new_offset += len(lines)


def _function_by_line(path: str, text: bytes, traced: Sequence[Function]) -> dict[int, str]:
    """Map each line to its innermost function. A function's decorators and annotations count as its own."""
    spans = [
        (each.name, each.first, each.last) for each in traced if each.path == path and each.name != MODULE
    ]
    if not spans and path.endswith(".py"):
        spans = functions_in(text)
    lines = _split_lines(text)
    names: dict[int, str] = {}
    for name, first, last in sorted(spans, key=lambda span: (span[1], -span[2])):
        for number in range(_decorated_start(lines, first), min(last, len(lines)) + 1):
            names[number] = name
    return names


def _decorated_start(lines: Sequence[bytes], first: int) -> int:
    if first > len(lines):
        return first
    indent = _indent(lines[first - 1])
    start = first
    for number in range(first - 1, 0, -1):
        line = lines[number - 1]
        if _indent(line) <= indent and line.rstrip().endswith((b"}", b"};")):
            break  # The previous function ends here, and its first line may start with an annotation.
        if _indent(line) == indent and line.lstrip().startswith(b"@"):
            start = number
        elif (
            line.strip()
            and _indent(line) <= indent
            and not line.lstrip().startswith((b")", b"]", b"}", b"#"))
        ):
            break
    return start


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _split_lines(text: bytes) -> list[bytes]:
    """Split at line feeds alone, as git does."""
    return io.BytesIO(text).readlines()


def _revert(old: bytes, new: bytes, edits: Sequence[Edit]) -> bytes:
    old_lines, lines = _split_lines(old), _split_lines(new)
    for edit in reversed(edits):
        restored = old_lines[edit.old_offset : edit.old_offset + len(edit.removed)]
        lines[edit.new_offset : edit.new_offset + len(edit.added)] = restored
    # Only the last line may lack its line feed.
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    return b"".join([*ended, *lines[-1:]])
