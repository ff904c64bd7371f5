"""Adding lines to a workflow file. An edit counts only if the result reads as exactly what was meant."""

import copy
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from kcojit.workflows.document import DocumentError, Position, YamlList, YamlMap, as_text, dump, split_lines
from kcojit.workflows.workflow import Step, Workflow

# The lines to add, by the index of the line that they go before.
Insertions = list[tuple[int, list[str]]]

_DASH = re.compile(r" *-(?=\s|$)")


def add_step(step: Step, id: str, added: dict[str, Any]) -> Workflow | None:
    """Give `step` its id and put `added` after it. Return None if that takes more than new lines."""
    workflow = step.workflow
    if step.job["steps"].is_flow:
        return None
    # The copy shares what aliases share, so an edit of an anchor is expected at its aliases too.
    expected = copy.deepcopy(workflow.data)
    steps = expected["jobs"][step.job_id]["steps"]
    steps[step.index]["id"] = id
    steps.insert(step.index + 1, added)
    return _first_correct(workflow, _step_insertions(step, id, added), expected)


def add_followed_pattern(workflow: Workflow, pattern: str) -> Workflow | None:
    """Add to the list under `workflow_run`. Return None if that takes more than a new line."""
    patterns = workflow.followed_patterns
    if not isinstance(patterns, YamlList) or patterns.is_flow:
        return None
    expected = copy.deepcopy(workflow.data)
    expected["on"]["workflow_run"]["workflows"].append(pattern)
    last = patterns.positions[-1]
    dash_column = _dash_column(split_lines(workflow.text), last.line)
    new_lines = _indented(dump([pattern]), dash_column)
    return _first_correct(workflow, [[(last.end_line + 1, new_lines)]], expected)


def followed_patterns_line(workflow: Workflow, added: Iterable[str]) -> str:
    """Return the list under `workflow_run` on one line, with more patterns at its end."""
    patterns = dict.fromkeys([*map(as_text, workflow.followed_patterns), *added])
    return f"workflows: {json.dumps(list(patterns), ensure_ascii=False)}"


def _step_insertions(step: Step, id: str, added: dict[str, Any]) -> Iterator[Insertions]:
    """Yield the ways to add the lines, the tidiest first."""
    lines = split_lines(step.workflow.text)
    steps = step.job["steps"]
    position = step.position
    dash_column = _dash_column(lines, position.line)
    key_column = dash_column + 2
    if not position.is_alias and not step.data.is_flow:
        key_column = _key_column(step.data)

    new_lines = _indented(dump(added, _indent_of(step.workflow)), key_column)
    new_lines[0] = f"{' ' * dash_column}-".ljust(key_column) + new_lines[0].lstrip()
    ends = _ends(step.data, position, lines)
    is_last = step.index == len(steps) - 1
    neighbour = lines[position.line - 1] if is_last else lines[ends[0]]
    if not neighbour.strip():  # This file has blank lines between its steps.
        new_lines.insert(0, "")

    for end in ends:
        if "id" in step.data:
            yield [(end, new_lines)]
            continue
        for id_line in _id_insertions(step, id, lines):
            yield [id_line, (end, new_lines)]


def _id_insertions(step: Step, id: str, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the places for the id: before each key that starts a line, and then at the step's end."""
    entry = f"id: {id}," if step.data.is_flow else f"id: {id}"
    for position in step.data.positions.values():
        if not lines[position.line][: position.column].strip():
            index = _before_comments(lines, position.line, position.column)
            yield index, _indented([entry], position.column)
    for end in _ends(step.data, step.position, lines):
        yield end, _indented([entry], _key_column(step.data))


def _ends(step: YamlMap, position: Position, lines: list[str]) -> list[int]:
    """Return the index of the line after a step, without and with the blank lines that a scalar may own."""
    end = position.end_line
    if position.is_alias or step.is_flow:
        end += 1
    return [_before_comments(lines, end, _dash_column(lines, position.line)), end]


def _first_correct(
    workflow: Workflow, candidates: Iterable[Insertions], expected: YamlMap
) -> Workflow | None:
    for insertions in candidates:
        try:
            edited = Workflow.parse(workflow.path, _insert(workflow.text, insertions))
        except DocumentError:
            continue
        if edited.data == expected:
            return edited
    return None


def _insert(text: str, insertions: Insertions) -> str:
    lines = split_lines(text)
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    for index, new_lines in reversed(insertions):
        if index >= len(lines) and not lines[-1].endswith("\n"):
            lines[-1] += newline
        lines[index:index] = [line + newline for line in new_lines]
    return "".join(lines)


def _indented(lines: list[str], column: int) -> list[str]:
    return [" " * column + line if line else "" for line in lines]


def _dash_column(lines: list[str], item_line: int) -> int:
    """Return the column of the dash that starts a list item. The item may begin on a later line."""
    for line in reversed(lines[: item_line + 1]):
        dash = _DASH.match(line)
        if dash:
            return dash.end() - 1
    return 0


def _indent_of(workflow: Workflow) -> int:
    """Return by how many spaces the file indents a mapping."""
    return _key_column(workflow.data["jobs"]) - _key_column(workflow.data)


def _key_column(mapping: YamlMap) -> int:
    return next(iter(mapping.positions.values())).column


def _before_comments(lines: list[str], index: int, column: int) -> int:
    """Move an index up, past blank lines and the comments that start no further right than `column`."""
    while index > 0:
        line = lines[index - 1]
        content = line.lstrip()
        is_comment = content.startswith("#") and len(line) - len(content) <= column
        if content and not is_comment:
            break
        index -= 1
    return index
