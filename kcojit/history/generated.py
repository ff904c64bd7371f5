"""Recognising a generated file by its content: a notice in its header, minified lines or a source map."""

import re
from typing import NamedTuple

from kcojit.git.changes import MAX_PATCH_BYTES, FileChange
from kcojit.lazy_patterns import compile_lazily

MAX_HEADER_BYTES = 8000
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
_FIRST_HUNK = compile_lazily(rb"\n@@ -(\d+)")


class Header(NamedTuple):
    """Whether a version is generated, and what a change would have to do to alter that."""

    is_generated: bool
    lines: int | None  # The header's length. None if the whole file lacks the words of a notice.
    bytes_until_minified: int


def read_header(path: str, text: bytes) -> Header:
    """Return whether this version of a file is generated."""
    is_map = path.endswith(".map")
    is_generated = False
    lines = None
    # Most files never use the words of a notice. Then no later patch without them needs its blob read.
    if is_map or len(text) > MAX_PATCH_BYTES or _has_notice_words(text):
        header = _leading_comments(text)
        is_generated = _has_generated_notice(header)
        lines = header.count(b"\n")
    room = 0
    if path.endswith(MINIFIABLE):
        room = _bytes_until_minified(text)
        is_generated = is_generated or room < 0 or _has_source_map(text)
    elif is_map:
        is_generated = is_generated or text.startswith(b'{"version":')
    return Header(is_generated, lines, room)


def header_after(header: Header, change: FileChange) -> Header | None:
    """Return the `header` as it is after the change, or None if the patch is not enough to tell."""
    first_hunk = _FIRST_HUNK.match(change.hunks)
    if first_hunk is None:
        return None
    if header.lines is None:
        if _has_notice_words(change.hunks):
            return None
    elif int(first_hunk[1]) <= header.lines + 1:
        return None
    if not change.path.endswith(MINIFIABLE):
        return header
    removed = change.line_counts().removed
    room = header.bytes_until_minified - len(change.hunks) - removed * MAX_MEAN_LINE_BYTES
    if header.is_generated or room < 0 or SOURCE_MAP in change.hunks:
        return None
    return header._replace(bytes_until_minified=room)


def _has_notice_words(text: bytes) -> bool:
    lowered = text.lower()
    return b"generated" in lowered or b"bison" in lowered


def _leading_comments(text: bytes) -> bytes:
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
