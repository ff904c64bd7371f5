"""Reading and writing YAML, with the position and the style of each value.

Every scalar is read as text, so `on` is not a boolean and `3.10` is not a number.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from kcojit.errors import KcojitError

MAX_DEPTH = 50
MAX_VALUES = 200_000  # With aliases expanded.

_LINE = re.compile("[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029])|.+")
_TABS_BEFORE_COMMENT = re.compile(r"^\t[ \t]*(?=#|\r?$)", re.MULTILINE)


class DocumentError(KcojitError):
    """The text is not YAML that a workflow can hold."""


@dataclass(frozen=True)
class Position:
    """Where a key or an item of a list is written. Lines and columns count from 0."""

    line: int
    column: int
    end_line: int  # For a block collection, the line of whatever follows it.
    is_alias: bool


class QuotedText(str):
    """A scalar that was not written plainly, and so is never a number, a boolean or null."""

    __slots__ = ()


class YamlMap(dict[str, Any]):
    def __init__(self, *, is_flow: bool = False) -> None:
        self.is_flow = is_flow
        self.positions: dict[str, Position] = {}


class YamlList(list[Any]):
    def __init__(self, *, is_flow: bool = False) -> None:
        self.is_flow = is_flow
        self.positions: list[Position] = []


def parse(text: str) -> Any:
    """Return the document in `text`. An alias and its anchor give the same object."""
    # YAML allows a tab in these places, but libyaml does not. PyYAML's own parser allows even fewer tabs.
    text = _TABS_BEFORE_COMMENT.sub("", text)
    try:
        return _Reader(yaml.parse(text, yaml.CBaseLoader)).read_document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DocumentError(f"line {line} is not valid YAML ({error.problem})") from error
    except yaml.YAMLError as error:
        raise DocumentError("it holds a character that YAML does not allow") from error


def dump(value: object, indent: int = 2) -> list[str]:
    """Return the lines of `value` in block style, without line ends."""
    text: str = yaml.serialize(
        _as_node(value), Dumper=yaml.BaseDumper, indent=indent, width=sys.maxsize, allow_unicode=True
    )
    lines = text.removesuffix("\n").split("\n")
    if lines[-1] == "...":
        lines.pop()
    return lines


def split_lines(text: str) -> list[str]:
    """Split `text` into lines as YAML counts them, and keep their ends."""
    return _LINE.findall(text)


def as_map(value: object) -> dict[str, Any]:
    """Return `value` if it is a mapping, or else an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """Return `value` if it is a list. A single text stands for a list of one."""
    if isinstance(value, list):
        return value
    return [value] if isinstance(value, str) and value else []


def as_text(value: object) -> str:
    """Return `value` if it is text, or else an empty string."""
    return value if isinstance(value, str) else ""


class _Reader:
    """Builds values from PyYAML's events. Its nodes would not tell where an alias is written."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0

    def read_document(self) -> Any:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value, _ = self._read(event, depth=0)
                documents.append(value)
        if len(documents) > 1:
            raise DocumentError("it holds more than one YAML document")
        return documents[0] if documents else ""

    def _read(self, event: Any, depth: int) -> tuple[Any, Position]:
        start = event.start_mark
        count_before = self._count
        self._count += 1
        if depth > MAX_DEPTH or self._count > MAX_VALUES:
            raise DocumentError("it is too large or too deeply nested")

        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise DocumentError(f"line {start.line + 1} uses an anchor that is not defined")
            value, size = self._anchors[event.anchor]
            self._count += size
            return value, Position(start.line, start.column, start.line, is_alias=True)

        last_event = event
        if isinstance(event, yaml.ScalarEvent):
            value = QuotedText(event.value) if event.style else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = YamlList(is_flow=bool(event.flow_style))
            last_event = self._read_items(value, depth + 1)
        else:
            value = YamlMap(is_flow=bool(event.flow_style))
            last_event = self._read_keys(value, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - count_before)
        return value, Position(start.line, start.column, last_event.end_mark.line, is_alias=False)

    def _read_items(self, items: YamlList, depth: int) -> Any:
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            item, position = self._read(event, depth)
            items.append(item)
            items.positions.append(position)
        return event

    def _read_keys(self, mapping: YamlMap, depth: int) -> Any:
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, position = self._read(event, depth)
            if not isinstance(key, str) or key in mapping:
                raise DocumentError(f"line {position.line + 1} has a repeated or invalid key")
            mapping[key], _ = self._read(next(self._events), depth)
            mapping.positions[key] = position
        return event


def _as_node(value: object) -> yaml.Node:
    if isinstance(value, dict):
        pairs = [(_as_node(key), _as_node(item)) for key, item in value.items()]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=False)
    if isinstance(value, list):
        return yaml.SequenceNode("tag:yaml.org,2002:seq", list(map(_as_node, value)), flow_style=False)

    text = str(value)
    style = None
    if "\n" in text:
        style = "|"
    elif isinstance(value, QuotedText):
        style = "'" if "\\" in text or '"' in text else '"'
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, style=style)
