"""Classifying each version of a file by its path, its content and .gitattributes."""

import re
from functools import cache
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.git.blobs import Files
from kcojit.git.changes import MAX_PATCH_BYTES, FileChange
from kcojit.history.paths import FileKind, Rule, classify, classify_non_test, is_ambiguous
from kcojit.lazy_patterns import compile_lazily

MAX_HEADER_BYTES = 8000
MAX_TEST_SEARCH_BYTES = 2**20
MAX_MEAN_LINE_BYTES = 110  # Above this, Linguist calls a script or a style sheet minified.
MINIFIABLE = (".js", ".mjs", ".cjs", ".css")
SOURCE_MAP = b"sourceMappingURL="

_HEADER = compile_lazily(
    rb"""
    (?: \s+ | \xef\xbb\xbf
      | /\*.*?(?:\*/|\Z) | <!--.*?(?:-->|\Z) | \(\*.*?(?:\*\)|\Z) | \{-.*?(?:-\}|\Z)
      | r?"{3}.*?(?:"{3}|\Z) | r?'{3}.*?(?:'{3}|\Z)
      | <\?php | package\ [\w.]+;
      | (?://|\#|--|[;%'!]|dnl\ |<\?xml|<!(?i:doctype)|"use\ )[^\n]*
    )*+
    """,
    re.VERBOSE | re.DOTALL,
)
_DOCSTRING_BODY = compile_lazily(rb"""(("{3}|'{3})\s*+(?:(?!\2).)*?)(?:\2|\n\s*\n.*?(?:\2|\Z))""", re.DOTALL)
# A notice begins its comment line. A sentence that only mentions one does not.
_LINE_START = rb"""^(?:\xef\xbb\xbf|<\?php)?[ \t]*+(?:[-/*\#;%!'"<({=|]++|dnl)?[ \t*]*+"""
_THIS_FILE = rb"(?:(?:this|the\ following)\ (?:\w+\ ){1,2}?(?:is|was|has\ been)\ (?:an?\ )?|file\ |code\ )?"
_AUTOMATICALLY = rb"(?:auto[-\ ]?|automatically\ |machine[-\ ])?"
_STANDARD_NOTICE = compile_lazily(
    _LINE_START
    + rb"""
    (?: code\ generated\ (?:by|from)\b | <?auto-?generated\ ?/?>
      | a\ bison\ parser,\ made\ | a\ lexical\ scanner\ generated\ by\ flex | bison\ interface\ for\ yacc
      | generated\ from\ \S+\ by\ antlr | parser\ generated\ by\ jison | generated\ by\ the\ grpc
      | it\ was\ generated\ using\ rpcgen
      | """
    + _THIS_FILE
    + rb"(?:auto-?|automatically\ )generated\ (?:by|from|with|using)\b | "
    + _THIS_FILE
    + _AUTOMATICALLY
    + rb"""
        (?: @generated\b
          | generated\ (?:by|with|using)\ (?:the\ )?
            (?: protocol\ buffer|thrift|cython|coffeescript|peg\.js|peggy|racc|jflex|jison|jison-lex|haxe|jooq
              | roxygen2|swig|re2c|ragel|gnu\ autoconf|automake|doxygen|pkgdown|rust-bindgen|dart2js
              | openapi[-\ ]generator|swagger|go-to-protobuf|rcpp )\b
        )
    )
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
# Scaffolding says "generated" too, and is then edited by hand. So other notices need a warning as well.
_OTHER_NOTICE = compile_lazily(
    _LINE_START
    + rb"(?:(?:warning|note|notice|attention|please|do\ not\ (?:edit|modify)[\w\ ]*)[-:!.,\ ]+)*(?:it\ is\ )?"
    + _THIS_FILE
    + _AUTOMATICALLY
    + rb"generated(?:\ (?:by|from|with|using|via|on|at|file|code|automatically|and|do)\b|\ ?[^\w\s]|\s*$)",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_WARNING = compile_lazily(
    rb"""
      (?:do\ not|don't|never)\ (?:\w+[-\ ])?(?:edit|modify|change) | not\ (?:be\ edited|intended\ for\ manual)
    | will\ be\ (?:lost|overwritten)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SOURCE_MAP_LINE = compile_lazily(rb"/[/*][#@] " + SOURCE_MAP)

_TESTS_BY_EXTENSIONS = {
    "py pyx": rb"""
          ^def\ test\w*\(\) | \bself\.assert[A-Z_] | \bclass\ \w+\(.*Test(?:Case|Base)\w*[,)]
        | \b(?:import|from)\ (?:pytest|unittest|nose|hypothesis|behave|doctest|django\.test)\b
    """,
    "js jsx mjs cjs ts tsx mts cts coffee vue svelte": rb"""
          (?<![\w.$])(?:describe|it|test|suite|context|specify)(?:\.\w+)*(?:\(\s*(?:['"`]|$)|\ ['"])
        | (?<![\w.$])(?:(?:describe|it|test)\.each|describe\(|beforeEach\(|expect\(|QUnit\.|Deno\.test|jest\.)
        | (?:from\ |require\()['"](?:(?:vitest|node:test|ava|tape?|chai|uvu|(?:node:)?assert)['"/])
        | (?:from\ |require\()['"]@(?:playwright/test|testing-library/|jest/|cucumber/)
    """,
    "java kt scala groovy": rb"""
          @(?:\w*Test|RunWith|ExtendWith)\b | \b(?:junit|testng|scalatest|kotest|spock|munit|specs2|mockito)\.
        | \bkotlin\.test\b | \bextends\ \w+(?:Test|TestCase|TestBase|Suite|Spec)\b
    """,
    "cs fs vb": rb"""
          [\[<](?:Test|TestCase|TestFixture|TestMethod|TestClass|Fact|Theory)\b
        | \b(?:Xunit|NUnit|UnitTesting|Expecto)\b
    """,
    "rb cr": rb"""
          \b(?:RSpec|Minitest|MiniTest|Test::Unit)\b | \b(?:describe|it|test|scenario)\b.*\ do\b
        | <\ [\w:]*(?:TestCase|Test)\b | (?:test|spec|rails)_helper
    """,
    "php": rb"PHPUnit | \bextends\ [\w\\]*Test(?:Case)?\b | \bfunction\ test[A-Z_] | \b(?:it|test)\(['\"]",
    "go": rb'"testing" | \*testing\.[TBFM]\b | /(?:ginkgo|gomega|testify)\b',
    "c cc cpp cxx": rb"""
          \b(?:\w*TEST\w*|SCENARIO|(?:ASSERT|EXPECT)_\w+|test_\w+|main)\ ?\( | \bQTest\b
        | \#include\ .*\b(?:gtest|gmock|catch2?|doctest|cmocka|unity|check|test\w*)[./]
    """,
    "rs": rb"\#\[(?:\w+::)?(?:test|bench|rstest)\b",
    "swift m mm": rb"\bXCTest | \bimport\ (?:Testing|Quick)\b | @testable",
    "dart": rb"package:(?:\w+_)?test/ | \btest(?:Widgets)?\(",
    "ex": rb"\bExUnit\b",
}
_TESTS = {
    extension: pattern for names, pattern in _TESTS_BY_EXTENSIONS.items() for extension in names.split()
}
_PYTHON_TEST_FUNCTION = compile_lazily(rb"\bdef test")
_PYTHON_CHECK = compile_lazily(rb"\bassert|\bexpect\(")

_KINDS_BY_VALUE = {
    "source": FileKind.SOURCE,
    "test": FileKind.TEST,
    "docs": FileKind.SUPPORT,
    "ignored": FileKind.IGNORED,
}
_FIRST_HUNK = compile_lazily(rb"\n@@ -(\d+)")


class _Attributes(NamedTuple):
    kind: FileKind | None  # The kind that they set.
    rules_off: frozenset[Rule]


class _PathFacts(NamedTuple):
    kind: FileKind  # The most likely one.
    may_be_generated: bool
    kind_without_tests: FileKind | None  # Set if the content decides whether the file is a test.


class _Header(NamedTuple):
    """Whether a version is generated, and what a change would have to do to alter that."""

    is_generated: bool
    lines: int | None  # The header's length. None if the whole file lacks the words of a notice.
    bytes_until_minified: int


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
        self._headers: dict[tuple[str, str], _Header] = {}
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
            header = self._unchanged_header(change) or _read_header(change.path, self._text(change, blob))
            self._headers[change.path, blob] = header
            if header.is_generated:
                return FileKind.IGNORED
        if facts.kind_without_tests is None:
            return facts.kind
        is_test = _holds_tests(change.path, self._text(change, blob))
        if is_test is None:
            return facts.kind
        return FileKind.TEST if is_test else facts.kind_without_tests

    def _unchanged_header(self, change: FileChange) -> _Header | None:
        """Return the header of the version before, if the patch shows that it is still valid."""
        header = self._headers.get((change.path, change.old_blob or ""))
        first_hunk = _FIRST_HUNK.match(change.hunks)
        if header is None or first_hunk is None:
            return None
        if header.lines is None:
            if _has_notice_words(change.hunks):
                return None
        elif int(first_hunk[1]) <= header.lines + 1:
            return None
        if not change.path.endswith(MINIFIABLE):
            return header
        _, removed = change.line_counts()
        room = header.bytes_until_minified - len(change.hunks) - removed * MAX_MEAN_LINE_BYTES
        if header.is_generated or room < 0 or SOURCE_MAP in change.hunks:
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
        if kind is not FileKind.IGNORED and is_ambiguous(path):
            kind_without_tests = classify_non_test(path, without=rules_off)
        return _PathFacts(kind, Rule.GENERATED not in rules_off, kind_without_tests)


def _read_header(path: str, text: bytes) -> _Header:
    is_map = path.endswith(".map")
    is_generated = False
    lines = None
    # Most files never use the words of a notice. Then no later patch without them needs its blob read.
    if is_map or len(text) > MAX_PATCH_BYTES or _has_notice_words(text):
        header = _header_of(text)
        is_generated = _has_generated_notice(header)
        lines = header.count(b"\n")
    room = 0
    if path.endswith(MINIFIABLE):
        room = _bytes_until_minified(text)
        is_generated = is_generated or room < 0 or _has_source_map(text)
    elif is_map:
        is_generated = is_generated or text.startswith(b'{"version":')
    return _Header(is_generated, lines, room)


def _has_notice_words(text: bytes) -> bool:
    lowered = text.lower()
    return b"generated" in lowered or b"bison" in lowered


def _header_of(text: bytes) -> bytes:
    """Return the comments above the first line of code."""
    header = _HEADER.match(text[:MAX_HEADER_BYTES])
    assert header is not None
    return header[0]


def _has_generated_notice(header: bytes) -> bool:
    if not _has_notice_words(header):
        return False
    # A generator's docstring may quote the notice that it writes.
    header = _DOCSTRING_BODY.sub(rb"\1", header)
    if _STANDARD_NOTICE.search(header):
        return True
    return bool(_OTHER_NOTICE.search(header) and _WARNING.search(header))


def _bytes_until_minified(text: bytes) -> int:
    """Return by how many bytes the lines may grow before the file is minified. Negative if it is."""
    return MAX_MEAN_LINE_BYTES * (text.count(b"\n") + 1) - len(text)


def _has_source_map(text: bytes) -> bool:
    """Return whether the last line links to a source map, as in the output of a compiler."""
    link = text.rfind(SOURCE_MAP)
    if link < 0:
        return False
    last_lines = text[text.rfind(b"\n", 0, link) + 1 :].rstrip()
    return b"\n" not in last_lines and bool(_SOURCE_MAP_LINE.match(last_lines))


def _holds_tests(path: str, text: bytes) -> bool | None:
    """Return whether the file defines tests or uses a test framework, or None for an unknown language."""
    pattern = _TESTS.get(path.rpartition(".")[2])
    if pattern is None:
        return None
    text = text[:MAX_TEST_SEARCH_BYTES]
    if re.search(pattern, text, re.VERBOSE | re.MULTILINE):
        return True
    # A product's test_connection(host) looks like a test that takes a fixture, but asserts nothing.
    return path.endswith(".py") and bool(_PYTHON_TEST_FUNCTION.search(text) and _PYTHON_CHECK.search(text))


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
