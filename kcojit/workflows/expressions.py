"""The values that a step's `${{ }}` expressions can take, as far as the workflow files tell."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kcojit.workflows.document import as_list, as_map, as_text
from kcojit.workflows.workflow import Step, Workflow, calls_to

MAX_VARIANTS = 256  # The most jobs that a matrix can have.
UNKNOWN = "$UNKNOWN"

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_REFERENCE = re.compile(r"(matrix|inputs|env)((?:\.[\w-]+)+)")


class Expressions:
    def __init__(self, step: Step, workflows: Sequence[Workflow]) -> None:
        self._step = step
        self._calls = [job for _, job in calls_to(step.workflow, workflows)]

    def variants(self, text: str) -> list[str]:
        """Return `text` with values in place of its expressions, often enough for each value to occur."""
        return _variants(text, self._values)

    def environment(self) -> dict[str, list[str]]:
        """Return the values that each variable of the step can have."""
        variables: dict[str, list[str]] = {}
        for owner in (self._step.workflow.data, self._step.job, self._step.data):
            env = owner.get("env")
            expression = _EXPRESSION.fullmatch(as_text(env))
            own: dict[str, list[str]] = {}
            for mapping in self._values(expression[1]) if expression else [env]:
                for name, value in as_map(mapping).items():
                    own.setdefault(name, []).extend(self.variants(as_text(value)))
            variables |= own
        return variables

    def _values(self, expression: str) -> list[Any]:
        """Return what an expression can give. Of `a && b || c`, that is `b` or `c`."""
        values = []
        for alternative in expression.split("||"):
            result = alternative.rpartition("&&")[2].strip()
            reference = _REFERENCE.fullmatch(result)
            if reference:
                values += self._look_up(reference[1], reference[2].split(".")[1:]) or [UNKNOWN]
            elif re.fullmatch(r"'[^']*'", result):
                values.append(result[1:-1])
            else:
                values.append(UNKNOWN)
        return values

    def _look_up(self, context: str, keys: list[str]) -> list[Any]:
        if context == "matrix":
            return _matrix_values(self._step.job, keys)
        if context == "inputs":
            return list(self._input_values(keys[0]))
        for owner in (self._step.data, self._step.job, self._step.workflow.data):
            value = as_text(as_map(owner.get("env")).get(keys[0]))
            if value:
                return _with_matrix(value, self._step.job)
        return []

    def _input_values(self, name: str) -> Iterator[str]:
        declared = as_map(as_map(self._step.workflow.events.get("workflow_call")).get("inputs"))
        default = as_map(declared.get(name)).get("default")
        for job in self._calls:
            yield from _with_matrix(as_text(as_map(job.get("with")).get(name, default)), job)


def _variants(text: str, values_of: Callable[[str], list[Any]]) -> list[str]:
    parts = _EXPRESSION.split(text)  # Every second part is an expression.
    choices = []
    for index, part in enumerate(parts):
        if index % 2:
            choices.append(list(dict.fromkeys(as_text(value) for value in values_of(part))))
        else:
            choices.append([part])

    variants = []
    for number in range(min(max(map(len, choices)), MAX_VARIANTS)):
        variant = "".join(values[number % len(values)] for values in choices)
        variants.append(_EXPRESSION.sub(UNKNOWN, variant))
    return variants


def _with_matrix(text: str, job: dict[str, Any]) -> list[str]:
    def values_of(expression: str) -> list[Any]:
        context, *keys = expression.strip().split(".")
        if context == "matrix" and keys:
            return _matrix_values(job, keys) or [UNKNOWN]
        return [UNKNOWN]

    return _variants(text, values_of)


def _matrix_values(job: dict[str, Any], keys: list[str]) -> list[Any]:
    matrix = as_map(as_map(job.get("strategy")).get("matrix"))
    values = list(as_list(matrix.get(keys[0])))
    for entry in as_list(matrix.get("include")):
        if isinstance(entry, str):  # An expression, which may add any value.
            values.append(UNKNOWN)
        elif keys[0] in as_map(entry):
            values.append(entry[keys[0]])
    for key in keys[1:]:
        values = [as_map(value).get(key, UNKNOWN) for value in values]
    return values
