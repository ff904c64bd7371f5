"""Finding a repository's Go packages, and the functions and statements in their files."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

_MODULE = re.compile(r'^\s*module[\s(]+"?([^\s"]+)', re.MULTILINE)
_COMMENT_OR_STRING = re.compile(
    rb"""//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""", re.DOTALL
)
_NAME = rb"[\w\x80-\xff]+"
_TOKEN = re.compile(rb"\b(?:struct|interface)\s*\{|\bfunc\b|[(){}\[\]\n,;]")
_RECEIVER = rb"\(\s*(?:%b[\s*]+|\*\s*)?(%b)\s*(?:\[[^\]]*\])?[\s,]*\)" % (_NAME, _NAME)
_DECLARATION = re.compile(rb"func\s*(?:%b\s*)?(%b)\s*[(\[]" % (_RECEIVER, _NAME))
_VARIABLE = re.compile(rb"^(?:var +|\t)(%b)[^=\n{:]*=(?!=)" % _NAME, re.MULTILINE)
_CODE = re.compile(rb"[^\s(){}\[\],]")

Function = tuple[str, int, int]  # Its name, first line and last line.
Span = tuple[int, ...]  # A first line and column, and a last line and column.


class Packages:
    """Converts between import paths and the repository's folders, for a command that ran in `start`."""

    def __init__(self, root: Path, paths: Iterable[str], start: Path) -> None:
        self._root = root
        self._start = start
        self._paths: dict[str, str | None] = {}
        self._modules: list[tuple[str, str]] = []
        for path in paths:
            if posixpath.basename(path) == "go.mod":
                module = _MODULE.search(read_bytes(root / path).decode(errors="replace"))
                if module:
                    self._modules.append((module[1], posixpath.dirname(path)))
        # Of two modules with one name, the command will have used the nearer.
        self._modules.sort(key=lambda module: (-len(module[0]), -self._nearness(module[1])))

    def path_of(self, name: str) -> str | None:
        """Return the path from the root for an absolute path or an import path, if it is the project's."""
        if name not in self._paths:
            self._paths[name] = self._find(name)
        return self._paths[name]

    def file_of(self, name: str) -> str | None:
        """Like `path_of`, but only for a Go file that is not vendored."""
        path = self.path_of(name)
        if path is None or not path.endswith(".go") or re.search(r"(^|/)vendor/|@v\d", path):
            return None
        return path

    def import_path(self, folder: str) -> str | None:
        for module, top in sorted(self._modules, key=lambda module: -len(module[1])):
            if Path(folder).is_relative_to(top):
                return posixpath.normpath(posixpath.join(module, Path(folder).relative_to(top).as_posix()))
        return None

    def _find(self, name: str) -> str | None:
        candidates = [Path(name)] if Path(name).is_absolute() else []
        for module, folder in self._modules:
            if f"{name}/".startswith(f"{module}/"):
                candidates.append(self._root / folder / name.removeprefix(module).lstrip("/"))
        for candidate in candidates:
            real = candidate.parent.resolve() / candidate.name
            if real.is_relative_to(self._root) and real.exists():
                return real.relative_to(self._root).as_posix()
        return None

    def _nearness(self, folder: str) -> int:
        return len(os.path.commonpath([self._root / folder, self._start]))


class GoFile:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self._code = _COMMENT_OR_STRING.sub(_blank, source)
        self._lines = self._code.split(b"\n")

    @cached_property
    def functions(self) -> list[Function]:
        """The outermost functions. One without a name has that of the variable that it is a part of."""
        functions = []
        line, counted = 1, 0
        for start, end in _function_spans(self._code):
            line += self._code.count(b"\n", counted, start)
            counted = start
            if name := self._name_at(start):
                functions.append((name, line, line + self._code.count(b"\n", start, end)))
        return functions

    def function_at(self, line: int) -> str:
        for name, first, last in self.functions:
            if first <= line <= last:
                return name
        return "<module>"

    def lines_of(self, span: Span) -> list[int]:
        """Return a block's first line and its lines with code. A closing brace may share another's line."""
        first, _, last, last_column = span
        if last > len(self._lines):
            return []
        lines = [first]
        for line in range(first + 1, last + 1):
            text = self._lines[line - 1]
            if _CODE.search(text[: last_column - 1] if line == last else text):
                lines.append(line)
        return lines

    def _name_at(self, start: int) -> str:
        line_start = self._code.rfind(b"\n", 0, start) + 1
        declaration = _DECLARATION.match(self._code, start)
        if declaration and not self._code[line_start:start].strip():
            return b".".join(filter(None, declaration.groups())).decode(errors="replace")
        # Only the last declaration is searched, since an earlier function's body has assignments too.
        keyword = self._code.rfind(b"\nvar", 0, start) + 1
        variables: list[bytes] = _VARIABLE.findall(self._code, keyword, start)
        if not keyword or not variables:
            return ""
        is_group = self._code.startswith(b"var (", keyword)
        return variables[-1 if is_group else 0].decode(errors="replace")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _blank(match: re.Match[bytes]) -> bytes:
    """Replace a comment with spaces and a string with quotes, so that every column stays where it is."""
    filler = b" " if match[0].startswith(b"/") else b'"'
    return b"\n".join(filler * len(line) for line in match[0].split(b"\n"))


def _function_spans(code: bytes) -> Iterator[tuple[int, int]]:
    """Yield where each outermost function with a body starts and ends."""
    depth = 0
    start = None  # Of the function that is being read.
    start_depth = 0
    is_in_body = False
    for token in _TOKEN.finditer(code):
        text = token[0]
        if text == b"func":
            if start is None:
                start, start_depth = token.start(), depth
        elif text.endswith((b"(", b"[", b"{")):
            if start is not None and text == b"{" and depth == start_depth:
                is_in_body = True
            depth += 1
        elif text in b")]}":
            depth -= 1
            if start is not None and is_in_body and depth == start_depth:
                yield start, token.end()
                start, is_in_body = None, False
            elif depth < start_depth:
                start = None
        elif depth == start_depth:
            start = None  # It was only a function's type.
