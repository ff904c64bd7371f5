"""The inputs of `action.yml`, which passes each as KCOJIT_INPUT_<NAME>."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Self

from kcojit.errors import KcojitError
from kcojit.settings import COMMENT_POLICIES

INPUT_PREFIX = "KCOJIT_INPUT_"
COMMANDS = ("score", "train", "trace", "diagnose")
MAX_TIMEOUT_HOURS = 120  # No runner lets a job run longer.

_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) *([smh]?)", re.IGNORECASE)
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "": 60}  # A bare number is minutes, as in `timeout-minutes`.
_CHOICES = {
    "command": COMMANDS,
    "comment": COMMENT_POLICIES,
    "record": ("after-failure", "always"),
    "upload": ("true", "false"),
}


@dataclass(frozen=True)
class Inputs:
    command: str = ""
    token: str = field(default="", repr=False)
    login: str = ""
    comment: str = ""
    fail_above: str = "1"
    run: str = ""
    working_directory: str = "."
    shell: str = "bash"
    record: str = "after-failure"
    timeout: str = ""
    name: str = ""
    matrix: str = "null"
    upload: str = "true"

    @classmethod
    def read(cls, variables: Mapping[str, str]) -> Self:
        """An empty input, which an expression without a value gives, counts as left out."""
        given = {
            input.name: value
            for input in fields(cls)
            if (value := variables.get(INPUT_PREFIX + input.name.upper(), "").strip())
        }
        for name in given.keys() & _CHOICES:
            given[name] = given[name].lower()
            if given[name] not in _CHOICES[name]:
                raise KcojitError(
                    f"the input '{name}' has a value that it cannot take. "
                    f"Use one of: {', '.join(_CHOICES[name])}."
                )
        return cls(**given)

    @property
    def threshold(self) -> float:
        with suppress(ValueError):
            if 0 <= (threshold := float(self.fail_above)) <= 1:
                return threshold
        raise KcojitError("the input 'fail-above' is not a probability. Use one from 0 to 1, such as 0.8.")

    @property
    def timeout_seconds(self) -> float | None:
        if not self.timeout:
            return None
        if duration := _DURATION.fullmatch(self.timeout):
            seconds = float(duration[1]) * _SECONDS_IN[duration[2].lower()]
            if 0 < seconds <= MAX_TIMEOUT_HOURS * 3600:
                return seconds
        raise KcojitError(
            f"the input 'timeout' is not a time above zero and up to {MAX_TIMEOUT_HOURS} hours. "
            "Give minutes, such as 10, or add a unit: 90s, 10m or 1h."
        )

    @property
    def matrix_values(self) -> list[str]:
        try:
            values = (json.loads(self.matrix) or {}).values()
            return [value if isinstance(value, str) else json.dumps(value) for value in values]
        except (ValueError, AttributeError, RecursionError) as error:
            raise KcojitError("the input 'matrix' is not a JSON object. Leave it out.") from error
