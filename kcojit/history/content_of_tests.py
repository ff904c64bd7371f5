"""Recognising a test file by its content, where its path could also be that of product code."""

import re

from kcojit.lazy_patterns import compile_lazily

MAX_TEST_SEARCH_BYTES = 2**20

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
_PYTHON_TEST_FUNCTION = compile_lazily(rb"\bdef test")
_PYTHON_CHECK = compile_lazily(rb"\bassert|\bexpect\(")


def holds_tests(path: str, text: bytes) -> bool | None:
    """Return whether the file defines tests or uses a test framework, or None for an unknown language."""
    pattern = _pattern_for(path.rpartition(".")[2])
    if pattern is None:
        return None
    text = text[:MAX_TEST_SEARCH_BYTES]
    if re.search(pattern, text, re.VERBOSE | re.MULTILINE):
        return True
    # A product's test_connection(host) looks like a test that takes a fixture, but asserts nothing.
    return path.endswith(".py") and bool(_PYTHON_TEST_FUNCTION.search(text) and _PYTHON_CHECK.search(text))


def _pattern_for(extension: str) -> bytes | None:
    for extensions, pattern in _TESTS_BY_EXTENSIONS.items():
        if extension in extensions.split():
            return pattern
    return None
