"""The Action's inputs, which `action.yml` passes as variables."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Self

from kcojit.errors import KcojitError
from kcojit.settings import COMMENT_POLICIES

INPUT_PREFIX = "KCOJIT_INPUT_"
COMMANDS = ("score", "train", "trace", "explain", "diagnose")
TEST_COMMANDS = ("trace", "explain")  # They run the input `run`.
MAX_TIMEOUT_HOURS = 120  # No runner lets a job run longer.

_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) *([smh]?)", re.IGNORECASE)
_DURATION_HINT = "Give minutes, such as 10, or add a unit: 90s, 10m or 1h."
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "": 60}  # A bare number is minutes, as in `timeout-minutes`.
_CHOICES = {
    "command": COMMANDS,
    "comment": COMMENT_POLICIES,
    "record": ("after-failure", "always"),
    "upload": ("true", "false"),
    "cache": ("true", "false"),
}


@dataclass(frozen=True)
class Inputs:
    """The inputs of `action.yml`, as text."""

    command: str = ""
    token: str = field(default="", repr=False)
    login: str = ""
    comment: str = ""
    coverage: str = ""
    fail_above: str = "1"
    run: str = ""
    working_directory: str = "."
    shell: str = "bash"
    record: str = "after-failure"
    timeout: str = ""
    budget: str = "5m"
    name: str = ""
    matrix: str = "null"
    upload: str = "true"
    cache: str = "true"

    @classmethod
    def read(cls, variables: Mapping[str, str]) -> Self:
        given = {}
        for each in fields(cls):
            value = variables.get(INPUT_PREFIX + each.name.upper(), "").strip()
            if value:  # An expression without a value gives an empty input.
                given[each.name] = _check_choice(each.name, value)
        return cls(**given)

    @property
    def max_probability(self) -> float:
        with suppress(ValueError):
            probability = float(self.fail_above)
            if 0 <= probability <= 1:
                return probability
        raise KcojitError("the input 'fail-above' is not a probability. Use one from 0 to 1, such as 0.8.")

    @property
    def timeout_seconds(self) -> float | None:
        if not self.timeout:
            return None
        seconds = _parse_seconds(self.timeout)
        if not seconds:
            raise KcojitError(
                f"the input 'timeout' is not a time above zero and up to {MAX_TIMEOUT_HOURS} hours. "
                f"{_DURATION_HINT}"
            )
        return seconds

    @property
    def budget_seconds(self) -> float:
        seconds = _parse_seconds(self.budget)
        if seconds is None:
            raise KcojitError(
                f"the input 'budget' is not a time of up to {MAX_TIMEOUT_HOURS} hours. {_DURATION_HINT}"
            )
        return seconds

    @property
    def matrix_values(self) -> list[str]:
        try:
            values = (json.loads(self.matrix) or {}).values()
            return [value if isinstance(value, str) else json.dumps(value) for value in values]
        except (ValueError, AttributeError, RecursionError) as error:
            raise KcojitError("the input 'matrix' is not a JSON object. Leave it out.") from error


def _check_choice(name: str, value: str) -> str:
    """Return the value of an input. One that has fixed choices must be among them, in any case."""
    if name not in _CHOICES:
        return value
    if value.lower() not in _CHOICES[name]:
        choices = ", ".join(_CHOICES[name])
        raise KcojitError(f"the input '{name}' has an invalid value. Use one of: {choices}.")
    return value.lower()


def _parse_seconds(text: str) -> float | None:
    duration = _DURATION.fullmatch(text)
    if not duration:
        return None
    seconds = float(duration[1]) * _SECONDS_IN[duration[2].lower()]
    return seconds if seconds <= MAX_TIMEOUT_HOURS * 3600 else None
