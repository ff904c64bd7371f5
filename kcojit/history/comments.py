"""Telling code from comments, well enough to know which lines are evidence and which add behaviour."""

import re
from functools import cache
from typing import NamedTuple

IN_COMMENT = b"\0"  # Begins each line that begins inside a block comment or a docstring.

_QUOTED = rb""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_STRING = b"(?P<string>%b)" % _QUOTED
# The look-behind spares a glob in a string, such as "src/*".
_SLASH_STAR = rb"/\*(?<![^\s;,(){}]/\*)[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?"
_TRIPLE_QUOTED = rb""""{3}[^"]*+(?:"(?!"")[^"]*+)*+(?:"{3})?|'{3}[^']*+(?:'(?!'')[^']*+)*+(?:'{3})?"""
_LIKE_C = (
    "c cc cjs cpp cs cu cxx d dart go gradle groovy h hh hpp hxx java js jsx kt kts less m mjs mm php proto "
    "rs scala scss sol svelte swift ts tsx vue zig"
)
_LIKE_SHELL = "bash cmake cr dockerfile ex exs fish jl makefile mk nim nix perl pl pm ps1 r rb sh tcl tf zsh"
_FAMILIES = {  # By the mark of a line comment, and the pattern of a block.
    (b"#", _TRIPLE_QUOTED): "bzl coffee gd mojo pxd py pyi pyw pyx sage star",
    (b"#", b""): _LIKE_SHELL,
    (b"//", _SLASH_STAR): _LIKE_C,
    (b"//", b""): "fs fsx jade pug sass styl",
    (b"--", _SLASH_STAR): "elm hs lua purs sql",
    (b";", b""): "clj cljs el lisp scm",
    (b"", _SLASH_STAR): "css",
    (b"", rb"<!--.*?(?:-->|\Z)"): "htm html",
}
_MARKS = {extension: marks for marks, extensions in _FAMILIES.items() for extension in extensions.split()}


class Syntax(NamedTuple):
    line_mark: bytes
    line_comment: re.Pattern[bytes]
    block_comment: re.Pattern[bytes] | None
    code_line: re.Pattern[bytes]  # A line with a word on it, which no comment mark precedes.
    text: re.Pattern[bytes]  # A comment or a string.

    def without_blocks(self, text: bytes) -> bytes:
        """`text` with its block comments and docstrings emptied, and every line still in its place."""
        return self.block_comment.sub(_empty_block, text) if self.block_comment else text

    def without_text(self, text: bytes) -> bytes:
        """`text` without comments and with its strings emptied, and every line still in its place."""
        return self.text.sub(_empty_text, text)

    def code(self, line: bytes) -> bytes:
        """A line of `without_blocks`, less its comment."""
        if self.line_mark and self.line_mark in line:
            line = self.line_comment.sub(rb"\g<string>", line)
        return line.lstrip(IN_COMMENT).strip()


@cache
def syntax_of(path: str) -> Syntax:
    return _syntax(*_MARKS.get(path.rpartition("/")[2].rpartition(".")[2].lower(), (b"", b"")))


@cache
def _syntax(line_mark: bytes, block: bytes) -> Syntax:
    line_comment = re.compile(_STRING + rb"|(?<![$\\])" + line_mark + b".*")
    # A lone star goes on with a comment that began above the lines at hand.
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
    if text[start] in b"\"'" and text[text.rfind(b"\n", 0, start) + 1 : start].strip(b" \trRuU"):
        return block[0]
    return (b"\n" + IN_COMMENT) * block[0].count(b"\n")
