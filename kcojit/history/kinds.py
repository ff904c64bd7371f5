"""The kind of each version of a file, from its attributes, its path and its content."""

import re
from functools import cache
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.changes import FileChange
from kcojit.git.objects import Files
from kcojit.history import signs
from kcojit.history.paths import Kind, Rule, classify, classify_non_test, is_ambiguous

_KINDS_BY_VALUE = {"source": Kind.SOURCE, "test": Kind.TEST, "docs": Kind.SUPPORT, "ignored": Kind.IGNORED}
_FIRST_HUNK = re.compile(rb"\n@@ -(\d+)")


class _Attributes(NamedTuple):
    kind: Kind | None  # The kind that they set.
    rules_off: frozenset[Rule]


class _PathFacts(NamedTuple):
    kind: Kind  # The likeliest one.
    may_be_generated: bool
    kind_without_tests: Kind | None  # Set if the content decides whether the file is a test.


class _Header(NamedTuple):
    """Whether a version is generated, and how much of it a change must touch to alter that."""

    is_generated: bool
    lines: int
    bytes_until_minified: int


def override_of(path: str, files: Files) -> Kind | None:
    """The kind that .gitattributes gives `path`, or None if it leaves the kind to the conventions."""
    attributes = _read_attributes(path, files)
    if attributes.kind:
        return attributes.kind
    kind = classify(path, without=attributes.rules_off)
    return None if kind is classify(path) else kind


class Kinds:
    """Reads a blob only where neither the path nor the patch can tell."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._facts = cache(self._read_facts)
        self._headers: dict[tuple[str, str], _Header] = {}
        self._kinds: dict[tuple[str, str], Kind] = {}

    def may_be_source(self, path: str) -> bool:
        """Whether some content would make the file at `path` source."""
        facts = self._facts(path)
        return Kind.SOURCE in (facts.kind, facts.kind_without_tests)

    def of_blob(self, path: str, blob: str) -> Kind:
        return self.of(FileChange(path, path, None, blob))

    def of(self, change: FileChange) -> Kind:
        """The kind of the version that a change writes, or of the one that it deletes."""
        facts = self._facts(change.path)
        blob = change.blob or change.old_blob
        assert blob is not None
        if facts.kind is Kind.IGNORED or change.is_binary or not self._files.has(blob):
            return facts.kind
        kind = self._kinds.get((change.path, blob))
        if kind is None:
            kind = self._kinds[change.path, blob] = self._judge(change, blob, facts)
        return kind

    def _judge(self, change: FileChange, blob: str, facts: _PathFacts) -> Kind:
        if facts.may_be_generated:
            header = self._unchanged_header(change) or _read_header(change.path, self._text(change, blob))
            self._headers[change.path, blob] = header
            if header.is_generated:
                return Kind.IGNORED
        if facts.kind_without_tests is None:
            return facts.kind
        holds_tests = signs.holds_tests(change.path, self._text(change, blob))
        if holds_tests is None:
            return facts.kind
        return Kind.TEST if holds_tests else facts.kind_without_tests

    def _unchanged_header(self, change: FileChange) -> _Header | None:
        """That of the version before, if the patch shows that it still holds."""
        header = self._headers.get((change.path, change.old_blob or ""))
        first_hunk = _FIRST_HUNK.match(change.hunks)
        if header is None or first_hunk is None or int(first_hunk[1]) <= header.lines + 1:
            return None
        if not change.path.endswith(signs.MINIFIABLE):
            return header
        _, removed = change.line_counts()
        room = header.bytes_until_minified - len(change.hunks) - removed * signs.MAX_MEAN_LINE_BYTES
        if header.is_generated or room < 0 or signs.SOURCE_MAP in change.hunks:
            return None
        return header._replace(bytes_until_minified=room)

    def _text(self, change: FileChange, blob: str) -> bytes:
        if change.hunks and not change.old_blob:
            # The patch of a new file is its text.
            added = change.hunks.partition(b"\n+")[2].replace(b"\n+", b"\n") + b"\n"
            return added.removesuffix(b"\n\\ No newline at end of file\n")
        return self._files.content(blob)

    def _read_facts(self, path: str) -> _PathFacts:
        attributes = _read_attributes(path, self._files)
        if attributes.kind:
            return _PathFacts(attributes.kind, may_be_generated=False, kind_without_tests=None)
        rules_off = attributes.rules_off
        kind = classify(path, without=rules_off)
        kind_without_tests = None
        if kind is not Kind.IGNORED and is_ambiguous(path):
            kind_without_tests = classify_non_test(path, without=rules_off)
        return _PathFacts(kind, Rule.GENERATED not in rules_off, kind_without_tests)


def _read_header(path: str, text: bytes) -> _Header:
    header = signs.header_of(text)
    is_generated = signs.has_generated_notice(header)
    room = 0
    if path.endswith(signs.MINIFIABLE):
        room = signs.bytes_until_minified(text)
        is_generated = is_generated or room < 0 or signs.has_source_map(text)
    elif path.endswith(".map"):
        is_generated = is_generated or text.startswith(b'{"version":')
    return _Header(is_generated, header.count(b"\n"), room)


def _read_attributes(path: str, files: Files) -> _Attributes:
    values = files.attributes(path)
    rules_on = {rule for rule in Rule if values[rule.value] not in ("unspecified", "unset", "false")}
    rules_off = frozenset(rule for rule in Rule if values[rule.value] in ("unset", "false"))
    kind = None
    if values["diff"] == "unset":
        kind = Kind.IGNORED  # Git prints no lines of such a file.
    elif values["kcojit"] not in ("unspecified", "unset"):
        kind = _parse_kind(values["kcojit"], path)
    elif Rule.GENERATED in rules_on or Rule.VENDORED in rules_on:
        kind = Kind.IGNORED
    elif Rule.DOCUMENTATION in rules_on:
        kind = Kind.SUPPORT
    return _Attributes(kind, rules_off)


def _parse_kind(value: str, path: str) -> Kind:
    if value not in _KINDS_BY_VALUE:
        raise KcojitError(
            f".gitattributes gives {path!r} the unknown kind {value!r}. "
            "Write kcojit=source, kcojit=test, kcojit=docs or kcojit=ignored."
        )
    return _KINDS_BY_VALUE[value]
