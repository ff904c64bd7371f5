"""Separating code from comments and strings, with simple patterns for each family of languages."""

import re
from functools import cache
from typing import NamedTuple

IN_COMMENT = b"\0"  # Begins each line that begins inside a block comment or a docstring.

_QUOTED = rb""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
_STRING = b"(?P<string>%b)" % _QUOTED
# The look-behind skips a glob in a string, such as "src/*".
_SLASH_STAR = rb"/\*(?<![^\s;,(){}]/\*)[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?"
# With the opening quotes written out rather than counted, the engine skips quickly to the next quote.
_TRIPLE_DOUBLE = rb'''"""[^"]*+(?:"(?!"")[^"]*+)*+(?:"{3})?'''
_TRIPLE_SINGLE = rb"""'''[^']*+(?:'(?!'')[^']*+)*+(?:'{3})?"""
_TRIPLE_QUOTED = _TRIPLE_DOUBLE + b"|" + _TRIPLE_SINGLE
_LIKE_C = (
    "c cc cjs cpp cs cu cxx d dart go gradle groovy h hh hpp hxx java js jsx kt kts less m mjs mm php proto "
    "rs scala scss sol svelte swift ts tsx vue zig"
)
_LIKE_SHELL = "bash cmake cr dockerfile ex exs fish jl makefile mk nim nix perl pl pm ps1 r rb sh tcl tf zsh"
# File extensions, by the mark of a line comment and the pattern of a block comment.
_FAMILIES = {
    (b"#", _TRIPLE_QUOTED): "bzl coffee gd mojo pxd py pyi pyw pyx sage star",
    (b"#", b""): _LIKE_SHELL,
    (b"//", _SLASH_STAR): _LIKE_C,
    (b"//", b""): "fs fsx jade pug sass styl",
    (b"--", _SLASH_STAR): "elm hs lua purs sql",
    (b";", b""): "clj cljs el lisp scm",
    (b"", _SLASH_STAR): "css",
    (b"", rb"<!--.*?(?:-->|\Z)"): "htm html",
}


class Syntax(NamedTuple):
    """The comment patterns of one family of languages."""

    line_mark: bytes
    line_comment: re.Pattern[bytes]
    block_comment: re.Pattern[bytes] | None
    code_line: re.Pattern[bytes]  # A line with a word on it, which no comment mark precedes.
    text: re.Pattern[bytes]  # A comment or a string.

    def without_blocks(self, text: bytes) -> bytes:
        """Empty the block comments and docstrings. Every line keeps its number."""
        if self.block_comment is None:
            return text
        return self.block_comment.sub(_empty_block, text)

    def without_text(self, text: bytes) -> bytes:
        """Remove the comments and empty the strings. Every line keeps its number."""
        return self.text.sub(_empty_text, text)

    def code(self, line: bytes) -> bytes:
        """Remove the comment from one line of the result of `without_blocks`."""
        if self.line_mark and self.line_mark in line:
            line = self.line_comment.sub(rb"\g<string>", line)
        return line.lstrip(IN_COMMENT).strip()


@cache
def syntax_of(path: str) -> Syntax:
    extension = path.rpartition("/")[2].rpartition(".")[2].lower()
    for (line_mark, block), extensions in _FAMILIES.items():
        if extension in extensions.split():
            return _syntax(line_mark, block)
    return _syntax(b"", b"")


@cache
def _syntax(line_mark: bytes, block: bytes) -> Syntax:
    line_comment = re.compile(_STRING + rb"|(?<![$\\])" + line_mark + b".*")
    # A leading star continues a block comment that began above the edit.
    marks = b"|".join(filter(None, [line_mark, rb"\* "]))
    code_line = re.compile(rb"^[ \t]*+(?!%b)[^\w\n]*+\w.*" % marks, re.MULTILINE)
    block_comment = re.compile(block, re.DOTALL) if block else None
    texts = [block, _QUOTED, line_mark and line_mark + rb"[^\n]*"]
    text = re.compile(b"|".join(filter(None, texts)), re.DOTALL)
    return Syntax(line_mark, line_comment, block_comment, code_line, text)


def _empty_text(found: re.Match[bytes]) -> bytes:
    text = found[0]
    quotes = b'""' if text[0] in b"\"'" else b""
    return quotes + (b"\n" + IN_COMMENT) * text.count(b"\n")


def _empty_block(block: re.Match[bytes]) -> bytes:
    text, start = block.string, block.start()
    # A triple-quoted string is a docstring only when nothing stands before it on its line.
    if text[start] in b"\"'":
        line_start = text.rfind(b"\n", 0, start) + 1
        if text[line_start:start].strip(b" \trRuU"):
            return block[0]
    return (b"\n" + IN_COMMENT) * block[0].count(b"\n")
