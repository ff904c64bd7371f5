"""The signs in a file's content that it is generated, or that it holds tests."""

import re

MAX_HEADER_BYTES = 8000
MAX_MEAN_LINE_BYTES = 110  # Above this, Linguist calls a script or a style sheet minified.
MINIFIABLE = (".js", ".mjs", ".cjs", ".css")
SOURCE_MAP = b"sourceMappingURL="

_HEADER = re.compile(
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
_DOCSTRING_BODY = re.compile(rb"""(("{3}|'{3})\s*+(?:(?!\2).)*?)(?:\2|\n\s*\n.*?(?:\2|\Z))""", re.DOTALL)
# A notice begins its comment line. A sentence that only mentions one does not.
_LINE_START = rb"""^(?:\xef\xbb\xbf|<\?php)?[ \t]*+(?:[-/*\#;%!'"<({=|]++|dnl)?[ \t*]*+"""
_THIS_FILE = rb"(?:(?:this|the\ following)\ (?:\w+\ ){1,2}?(?:is|was|has\ been)\ (?:an?\ )?|file\ |code\ )?"
_AUTOMATICALLY = rb"(?:auto[-\ ]?|automatically\ |machine[-\ ])?"
_STANDARD_NOTICE = re.compile(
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
_OTHER_NOTICE = re.compile(
    _LINE_START
    + rb"(?:(?:warning|note|notice|attention|please|do\ not\ (?:edit|modify)[\w\ ]*)[-:!.,\ ]+)*(?:it\ is\ )?"
    + _THIS_FILE
    + _AUTOMATICALLY
    + rb"generated(?:\ (?:by|from|with|using|via|on|at|file|code|automatically|and|do)\b|\ ?[^\w\s]|\s*$)",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_WARNING = re.compile(
    rb"""
      (?:do\ not|don't|never)\ (?:\w+[-\ ])?(?:edit|modify|change) | not\ (?:be\ edited|intended\ for\ manual)
    | will\ be\ (?:lost|overwritten)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SOURCE_MAP_LINE = re.compile(rb"/[/*][#@] " + SOURCE_MAP)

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
_PYTHON_TEST_FUNCTION = re.compile(rb"\bdef test")
_PYTHON_CHECK = re.compile(rb"\bassert|\bexpect\(")


def header_of(text: bytes) -> bytes:
    """The comments above the first line of code."""
    header = _HEADER.match(text[:MAX_HEADER_BYTES])
    assert header is not None
    return header[0]


def has_generated_notice(header: bytes) -> bool:
    lowered = header.lower()
    if b"generated" not in lowered and b"bison" not in lowered:
        return False
    # A generator's docstring may quote the notice that it writes.
    header = _DOCSTRING_BODY.sub(rb"\1", header)
    if _STANDARD_NOTICE.search(header):
        return True
    return bool(_OTHER_NOTICE.search(header) and _WARNING.search(header))


def bytes_until_minified(text: bytes) -> int:
    """How much longer the lines could grow in all before the file counts as minified. Negative if it does."""
    return MAX_MEAN_LINE_BYTES * (text.count(b"\n") + 1) - len(text)


def has_source_map(text: bytes) -> bool:
    """Whether the last line links to a source map, as in the output of a compiler."""
    return bool(_SOURCE_MAP_LINE.match(text.rstrip().rpartition(b"\n")[2]))


def holds_tests(path: str, text: bytes) -> bool | None:
    """Whether the file defines tests or uses a test framework. None if its language has no such signs."""
    pattern = _TESTS.get(path.rpartition(".")[2])
    if pattern is None:
        return None
    if re.search(pattern, text, re.VERBOSE | re.MULTILINE):
        return True
    # A product's test_connection(host) looks like a test that takes a fixture, but asserts nothing.
    return path.endswith(".py") and bool(_PYTHON_TEST_FUNCTION.search(text) and _PYTHON_CHECK.search(text))
