"""Small edits to suspect lines, for failures that undoing cannot explain, such as those of a new test."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kcojit.diagnosis.result import Diagnosis
from kcojit.experiments.change import Files, read_content
from kcojit.traces.reruns import Mutation

MAX_FUNCTIONS = 2
MAX_LINES = 6  # In each function.


class MutationRule(NamedTuple):
    pattern: bytes
    replacement: bytes
    description: str


# The commonest slips come first. A trace holds only the key, so the keys are a stored format.
RULES = {
    "equal": MutationRule(rb"(?<![=!<>])==", b"!=", "changing `==` to `!=`"),
    "not_equal": MutationRule(rb"!=", b"==", "changing `!=` to `==`"),
    "less": MutationRule(rb"(?<= )<(?= )", b"<=", "changing `<` to `<=`"),
    "less_or_equal": MutationRule(rb"(?<= )<=", b"<", "changing `<=` to `<`"),
    "greater": MutationRule(rb"(?<= )>(?= )", b">=", "changing `>` to `>=`"),
    "greater_or_equal": MutationRule(rb"(?<= )>=", b">", "changing `>=` to `>`"),
    "and": MutationRule(rb"\band\b", b"or", "changing `and` to `or`"),
    "or": MutationRule(rb"\bor\b", b"and", "changing `or` to `and`"),
    "both": MutationRule(rb"&&", b"||", "changing `&&` to `||`"),
    "either": MutationRule(rb"\|\|", b"&&", "changing `||` to `&&`"),
    "not": MutationRule(rb"\bnot ", b"", "removing `not`"),
    "negation": MutationRule(rb"(?<=[ (])!(?=[\w(])", b"", "removing `!`"),
    "is": MutationRule(rb"\bis (?!not\b)", b"is not ", "changing `is` to `is not`"),
    "true": MutationRule(rb"\bTrue\b", b"False", "changing `True` to `False`"),
    "false": MutationRule(rb"\bFalse\b", b"True", "changing `False` to `True`"),
    "off_by_one": MutationRule(rb" ?[+-] ?1\b(?!\.)(?<=[\w)\]] [+-] 1)", b"", "removing `+ 1` or `- 1`"),
    "plus": MutationRule(rb"(?<= )\+(?==? )", b"-", "changing `+` to `-`"),
    "minus": MutationRule(rb"(?<= )-(?==? )", b"+", "changing `-` to `+`"),
    "less_reversed": MutationRule(rb"(?<= )<(?==? )", b">", "changing `<` to `>`"),
    "greater_reversed": MutationRule(rb"(?<= )>(?==? )", b"<", "changing `>` to `<`"),
    "condition": MutationRule(rb"(?<=if )(?=[\w.]+(\([^()]*\))?:)", b"not ", "negating the condition"),
}

_STRING_OR_COMMENT = re.compile(rb""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?:#|\s//\s).*""")


def mutations_of(diagnosis: Diagnosis, root: Path) -> list[Mutation]:
    """Return the mutations of the likeliest lines of the likeliest changed functions, best first."""
    suspects = [suspect for suspect in diagnosis.functions if suspect.changed][:MAX_FUNCTIONS]
    mutations = []
    for suspect in suspects:
        lines = _lines_of(root / suspect.path)
        numbers = [number for number in suspect.lines if number <= len(lines)][:MAX_LINES]
        for rule in RULES:
            for number in numbers:
                for column in _columns(lines[number - 1], rule):
                    mutations.append(Mutation(suspect.path, suspect.name, number, column, rule))
    return mutations


def files_with(mutation: Mutation, root: Path) -> Files:
    content = read_content(root / mutation.path)
    if content is None:
        return {}
    rule = RULES[mutation.rule]
    lines = io.BytesIO(content.data).readlines()
    line = lines[mutation.line - 1]
    found = re.compile(rule.pattern).match(line, mutation.column)
    if found:
        lines[mutation.line - 1] = line[: found.start()] + rule.replacement + line[found.end() :]
    return {mutation.path: content._replace(data=b"".join(lines))}


def _lines_of(path: Path) -> list[bytes]:
    content = read_content(path)
    return io.BytesIO(content.data).readlines() if content and not content.is_symlink else []


def _columns(line: bytes, rule: str) -> Iterator[int]:
    code = _STRING_OR_COMMENT.sub(lambda text: b"_" * len(text[0]), line)
    return (found.start() for found in re.finditer(RULES[rule].pattern, code))
