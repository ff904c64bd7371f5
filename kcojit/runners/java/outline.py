"""The methods of a Java source file.

Class files do not say where a method starts or ends, and they name anonymous classes by numbers. So this
follows the braces of the source. A lambda is part of the method around it.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_NAME_LENGTH = 500

_NOT_CODE = re.compile(
    r'//[^\n]*|/\*.*?\*/|"""(?:[^\\]|\\.)*?"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"' + r"|'(?:[^'\\\n]|\\.)*'",
    re.DOTALL,
)
_PUNCTUATION = re.compile(r"[(){};]")
_ANNOTATION = re.compile(r"@(?!interface\b)[\w.]+(\s*\(\))?")
_TYPE = re.compile(r"(?<![\w$.])(class|interface|enum|record(?=\s+[\w$]+\s*[(<]))\s+([\w$]+)")
_ANONYMOUS_CLASS = re.compile(r"\bnew\s+[\w$.]+\s*(<[^()]*>)?\s*\(\)\s*$")
_METHOD = re.compile(r"(?<![\w$])([\w$]+)\s*(\(\)[\s\[\]]*(throws\b[^()]*)?)?\s*$")
_ASSIGNED_NAME = re.compile(r"(?<![\w$])([\w$]+)[\s\[\]]*=")


class Method(NamedTuple):
    name: str  # With its classes, as in `Outer.Inner.run`.
    first: int
    last: int


@dataclass
class _Block:
    kind: Literal["class", "constants", "method", "other"]  # An enum has constants up to its first `;`.
    name: str = ""
    first: int = 0
    # The statement so far, without what was inside parentheses. Each open parenthesis adds an entry.
    statement: list[str] = field(default_factory=lambda: [""])
    name_line: int = 0  # Where the statement's last outermost parenthesis opened.


def methods_in(source: str) -> list[Method]:
    text = source.replace("\r\n", "\n").replace("\r", "\n")
    code = _NOT_CODE.sub(lambda match: " " + "\n" * match[0].count("\n"), text)
    methods = []
    blocks = [_Block("other")]
    line = 1
    position = 0
    for match in _PUNCTUATION.finditer(code):
        block = blocks[-1]
        between = code[position : match.start()]
        position = match.end()
        line += between.count("\n")
        block.statement[-1] += between
        if match[0] == "{":
            blocks.append(_open(block, line))
        elif match[0] == "}" and len(blocks) > 1:
            blocks.pop()
            if block.kind == "method":
                methods.append(Method(block.name[-MAX_NAME_LENGTH:], block.first, line))
            if len(blocks[-1].statement) == 1:
                blocks[-1].statement = [""]
        else:
            _continue_statement(block, match[0], line)
    return sorted(methods, key=lambda method: method.first)


def _continue_statement(block: _Block, punctuation: str, line: int) -> None:
    if punctuation == "(":
        if len(block.statement) == 1:
            block.name_line = line
        block.statement.append("")
    elif len(block.statement) > 1:
        if punctuation == ")":
            block.statement.pop()
            block.statement[-1] += "()"
    elif punctuation == ";":
        block.statement = [""]
        if block.kind == "constants":
            block.kind = "class"


def _open(parent: _Block, line: int) -> _Block:
    """Return the block that starts after the parent's current statement."""
    header = _ANNOTATION.sub(" ", parent.statement[-1])
    if declared := _TYPE.search(header):
        return _Block("constants" if declared[1] == "enum" else "class", _join(parent.name, declared[2]))

    is_member = parent.kind in ("class", "constants")
    assigned = _ASSIGNED_NAME.search(parent.statement[0]) if is_member else None
    owner = _join(parent.name, assigned[1]) if assigned else parent.name
    if _ANONYMOUS_CLASS.search(header):
        return _Block("class", owner)
    if is_member and header.rstrip().endswith("->"):
        return _Block("method", owner if assigned else _join(owner, "<lambda>"), line)

    member = _METHOD.search(header) if is_member and not assigned and len(parent.statement) == 1 else None
    if member and parent.kind == "constants":
        return _Block("class", _join(parent.name, member[1]))
    # The compact constructor of a record has no parentheses.
    if member and (member[2] or member[1] == parent.name.rpartition(".")[2]):
        return _Block("method", _join(parent.name, member[1]), parent.name_line if member[2] else line)
    return _Block("other", owner)


def _join(outer: str, name: str) -> str:
    return f"{outer}.{name}" if outer else name
