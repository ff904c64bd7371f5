"""Classifying each version of a file by its path, its content and .gitattributes."""

from functools import cache
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.blobs import Files
from kcojit.git.changes import FileChange
from kcojit.history.content_of_tests import holds_tests
from kcojit.history.generated import Header, header_after, read_header
from kcojit.history.paths import FileKind, Rule, classify, classify_non_test, is_ambiguous

_KINDS_BY_VALUE = {
    "source": FileKind.SOURCE,
    "test": FileKind.TEST,
    "docs": FileKind.SUPPORT,
    "ignored": FileKind.IGNORED,
}


class _Attributes(NamedTuple):
    kind: FileKind | None  # The kind that they set.
    rules_off: frozenset[Rule]


class _PathFacts(NamedTuple):
    kind: FileKind  # The most likely one.
    may_be_generated: bool
    kind_without_tests: FileKind | None  # Set if the content decides whether the file is a test.


def override_of(path: str, files: Files) -> FileKind | None:
    """Return the kind that .gitattributes gives `path`, or None if it leaves the kind to the conventions."""
    attributes = _read_attributes(path, files)
    if attributes.kind:
        return attributes.kind
    kind = classify(path, without=attributes.rules_off)
    if kind is classify(path):
        return None
    return kind


class Kinds:
    """Classifies versions of files. It reads a blob only if neither the path nor the patch decides."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._facts = cache(self._read_facts)
        self._headers: dict[tuple[str, str], Header] = {}
        self._kinds: dict[tuple[str, str], FileKind] = {}

    def may_be_source(self, path: str) -> bool:
        """Return whether some content would make the file at `path` source."""
        facts = self._facts(path)
        return FileKind.SOURCE in (facts.kind, facts.kind_without_tests)

    def of_blob(self, path: str, blob: str) -> FileKind:
        return self.of(FileChange(path, path, None, blob))

    def of(self, change: FileChange) -> FileKind:
        """Return the kind of the version that a change writes, or of the one that it deletes."""
        facts = self._facts(change.path)
        blob = change.blob or change.old_blob
        assert blob is not None
        if facts.kind is FileKind.IGNORED or change.is_binary or not self._files.has(blob):
            return facts.kind
        kind = self._kinds.get((change.path, blob))
        if kind is None:
            kind = self._kinds[change.path, blob] = self._classify(change, blob, facts)
        return kind

    def _classify(self, change: FileChange, blob: str, facts: _PathFacts) -> FileKind:
        if facts.may_be_generated:
            header = self._headers[change.path, blob] = self._header(change, blob)
            if header.is_generated:
                return FileKind.IGNORED
        if facts.kind_without_tests is None:
            return facts.kind
        is_test = holds_tests(change.path, self._text(change, blob))
        if is_test is None:
            return facts.kind
        return FileKind.TEST if is_test else facts.kind_without_tests

    def _header(self, change: FileChange, blob: str) -> Header:
        before = self._headers.get((change.path, change.old_blob or ""))
        if before:
            after = header_after(before, change)
            if after:
                return after
        return read_header(change.path, self._text(change, blob))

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
        if kind is not FileKind.IGNORED and is_ambiguous(path):
            kind_without_tests = classify_non_test(path, without=rules_off)
        return _PathFacts(kind, Rule.GENERATED not in rules_off, kind_without_tests)


def _read_attributes(path: str, files: Files) -> _Attributes:
    values = files.attributes(path)
    rules_on = set()
    rules_off = set()
    for rule in Rule:
        if values[rule.value] in ("unset", "false"):
            rules_off.add(rule)
        elif values[rule.value] != "unspecified":
            rules_on.add(rule)
    kind = None
    if values["diff"] == "unset":
        kind = FileKind.IGNORED  # Git prints no lines of such a file.
    elif values["kcojit"] not in ("unspecified", "unset"):
        kind = _parse_kind(values["kcojit"], path)
    elif Rule.GENERATED in rules_on or Rule.VENDORED in rules_on:
        kind = FileKind.IGNORED
    elif Rule.DOCUMENTATION in rules_on:
        kind = FileKind.SUPPORT
    return _Attributes(kind, frozenset(rules_off))


def _parse_kind(value: str, path: str) -> FileKind:
    if value not in _KINDS_BY_VALUE:
        raise KcojitError(
            f".gitattributes gives {path!r} the unknown kind {value!r}. "
            "Write kcojit=source, kcojit=test, kcojit=docs or kcojit=ignored."
        )
    return _KINDS_BY_VALUE[value]
