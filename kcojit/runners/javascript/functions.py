"""Naming the functions that V8 reports, and telling code from comments, with the original source at hand.

V8 gives a method without its class, a callback without any name, and a compiler's names for compiled code.
So a name counts only if the source has it, and the class or object around a function is found by indentation.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

MAX_LINE_LENGTH = 500  # A longer line is minified code, and has no useful names.

_NAME = r"[\w$#]+"
_MODIFIERS = r"(?:(?:export|default|declare|abstract|async|static|public|private|protected|readonly)\s+)*"
_DECLARATION = re.compile(
    rf"\s*{_MODIFIERS}(?:class|function\s*\*?|const|let|var|namespace|enum)\s+({_NAME})"
)
_ASSIGNMENT = re.compile(rf"\s*{_MODIFIERS}({_NAME}(?:\.{_NAME})*)\s*(?:=(?![=>])|:)")
_CALL = re.compile(rf"\s*(?:await\s+)?({_NAME}(?:\.{_NAME})*)\s*\(")
_CONSTRUCTOR = re.compile(rf"\s*{_MODIFIERS}constructor\b")
_ACCESSOR = re.compile(rf"\s*{_MODIFIERS}[gs]et\s+({_NAME})\s*\(")
_CLASS = re.compile(rf"\s*{_MODIFIERS}class\b")
_FILLER = re.compile(r"^(module\.)?exports(\.|$)|^this\.|(?<=\.)prototype(\.|$)")
# The rest of a statement that began on an earlier line, or no statement at all.
_CONTINUATION = re.compile(r"\s*([)>\]}{]|extends\b|implements\b|//|/?\*|$)")
_NO_CODE = re.compile(r"[\s{}()\[\];,]*(//.*|/\*((?!\*/).)*(\*/\s*)?)?|\s*\*(/|\s.*)?")

_Reported = tuple[str, int, int]  # V8's name for a function, and its first and last line.


class NodeFunction(NamedTuple):
    name: str
    first: int
    last: int


def code_lines(numbers: Iterable[int], lines: Sequence[str]) -> list[int]:
    """Return the numbers of the lines that hold more than a comment or brackets."""
    inside = sorted(number for number in set(numbers) if 0 < number <= len(lines))
    return [number for number in inside if not _NO_CODE.fullmatch(lines[number - 1][:MAX_LINE_LENGTH])]


def name_functions(reported: Iterable[_Reported], lines: Sequence[str]) -> list[NodeFunction]:
    """Return the functions with qualified names. A callback counts as part of the function around it."""
    functions: list[NodeFunction] = []
    around: list[NodeFunction] = []
    for v8_name, first, last in _written_functions(reported, lines):
        while around and around[-1].last < last:
            around.pop()
        parent = around[-1] if around else None
        if parent and parent.first == first:
            continue
        name = (
            _inner_name(v8_name, first, last, lines, parent) if parent else _outer_name(v8_name, first, lines)
        )
        if name:
            around.append(NodeFunction(name, first, last))
            functions.append(around[-1])
    return functions


def _written_functions(reported: Iterable[_Reported], lines: Sequence[str]) -> Iterator[_Reported]:
    """Yield the functions that the source has, from the outermost, without those that stand for a class."""
    rows = [
        (name, _line_with_name(name, first, lines), last)
        for name, first, last in reported
        if last <= len(lines)
    ]
    rows.sort(key=lambda row: (row[1], -row[2], not row[0], row[0]))
    named_starts = {first for name, first, _ in rows if name}
    for name, first, last in rows:
        # V8 gathers the initial values of a class's fields in a function named `<...>`.
        if name.startswith("<") or _CLASS.match(_line(lines, first)):
            continue
        # Babel wraps a class in a function without a name, which may start where its constructor does.
        if not name and first in named_starts and _CONSTRUCTOR.match(_line(lines, first)):
            continue
        yield name, first, last


def _line_with_name(name: str, first: int, lines: Sequence[str]) -> int:
    """A source map may start an arrow function at its first parameter, on a line below its name."""
    if not name or name in re.findall(_NAME, _line(lines, first)):
        return first
    above = _enclosing_line(first, lines, 0)
    # V8 gives a constructor the name of its class.
    if above is None or _CONSTRUCTOR.match(_line(lines, first)):
        return first
    if _declared_name(_line(lines, above)).rpartition(".")[2] == name:
        return above
    return first


def _outer_name(v8_name: str, first: int, lines: Sequence[str]) -> str:
    header = _line(lines, first)
    own = _declared_name(header)
    if "." not in own:
        own = _own_name(v8_name, header) or own
    owner = _owner(first, lines, 0)
    if not own and not owner and (call := _CALL.match(header)):
        own = f"{call[1]}.<callback>"
    return ".".join(filter(None, (owner, own))) or "<anonymous>"


def _inner_name(v8_name: str, first: int, last: int, lines: Sequence[str], parent: NodeFunction) -> str:
    header = _line(lines, first)
    own = _own_name(v8_name, header)
    owner = _owner(first, lines, parent.first)
    # The line of a one-line function also runs whenever the function around it does.
    if not own or (first == last and not owner):
        return ""
    outer = "" if parent.name == "<anonymous>" else parent.name
    return ".".join(filter(None, (outer, owner, own)))


def _own_name(v8_name: str, header: str) -> str:
    if _CONSTRUCTOR.match(header):
        return "constructor"
    if accessor := _ACCESSOR.match(header):  # Compiled for an old browser, its name is just `get` or `set`.
        return accessor[1]
    name = re.split(r"[. ]", v8_name)[-1]
    if name in re.findall(_NAME, header) and name not in ("default", "exports"):
        return name
    return ""


def _declared_name(line: str) -> str:
    match = _DECLARATION.match(line) or _ASSIGNMENT.match(line)
    if not match or match[1] in ("extends", "case", "default"):
        return ""
    return _FILLER.sub("", match[1]).rstrip(".")


def _owner(first: int, lines: Sequence[str], after: int) -> str:
    """Return the name of the class, object or variable whose statement holds this line."""
    number = _enclosing_line(first, lines, after)
    if number is None:
        return ""
    line = _line(lines, number)
    # After a comma, this line is the next variable of a declaration, and no part of the first.
    is_list = line.rstrip().endswith(",") and line.count("(") == line.count(")")
    return "" if is_list and not _CLASS.match(line) else _declared_name(line)


def _enclosing_line(first: int, lines: Sequence[str], after: int) -> int | None:
    """Return the nearest line above, and below `after`, that starts a statement with less indentation."""
    indentation = _indentation(_line(lines, first))
    if not indentation:
        return None
    for number in range(first - 1, after, -1):
        line = _line(lines, number)
        if _indentation(line) < indentation and not _CONTINUATION.match(line):
            return number
    return None


def _line(lines: Sequence[str], number: int) -> str:
    return lines[number - 1][:MAX_LINE_LENGTH]


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
