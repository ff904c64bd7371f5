"""The optional `.kcojit.yml`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.fix_patterns import compile_pattern, matches

FILE_NAME = ".kcojit.yml"
MAX_BYTES = 64 * 1024
SAMPLERS = ("kco", "none")
LEARNERS = ("ensemble", "network")
COMMENT_POLICIES = ("always", "risky", "never")
_PATTERNS = "a list of regular expressions, such as ['BUG-\\d+']"


@dataclass(frozen=True)
class Settings:
    block_above: float | None = None
    retrain: bool = True
    sampler: str = "kco"
    learner: str = "ensemble"
    fix_patterns: Sequence[str] = ()
    history_window: int = 150_000
    model_ref: str = "refs/kcojit/model"
    risk_comment: str | None = None
    bug_labels: Sequence[str] = ()


def _is_probability(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1


def _is_ref(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"refs(/[\w-]+){2,}", value, re.ASCII))


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _checked_pattern(text: str, place: str) -> str:
    pattern = text.replace("\b", r"\b")  # Within double quotes, YAML makes a backspace of it.
    try:
        compile_pattern(pattern)
    except ValueError as error:
        raise KcojitError(f"{place}: the fix_patterns entry {error}. Use {_PATTERNS}.") from error
    if matches(pattern, ""):
        raise KcojitError(f"{place}: the fix_patterns entry '{pattern}' matches empty text. Use {_PATTERNS}.")
    return pattern


_RULES: dict[str, tuple[Callable[[object], bool], str]] = {
    "block_above": (_is_probability, "a probability from 0 to 1, without quotes, such as 0.8"),
    "retrain": (lambda value: isinstance(value, bool), "true or false"),
    "sampler": (lambda value: value in SAMPLERS, " or ".join(SAMPLERS)),
    "learner": (lambda value: value in LEARNERS, " or ".join(LEARNERS)),
    "fix_patterns": (_is_list_of_names, _PATTERNS),
    "history_window": (lambda value: type(value) is int and value > 0, "a number of commits, such as 50000"),
    "model_ref": (_is_ref, "a full ref name, such as refs/kcojit/model"),
    "risk_comment": (lambda value: value in COMMENT_POLICIES, "always, risky or never"),
    "bug_labels": (_is_list_of_names, "a list of labels, such as [bug, regression]"),
}


def load_settings(root: Path) -> Settings:
    """The settings of the checkout at `root`, or the defaults if it has none."""
    try:
        with (root / FILE_NAME).open("rb") as file:
            return parse_settings(file.read(MAX_BYTES + 1))
    except FileNotFoundError:
        return Settings()
    except OSError as error:
        raise KcojitError(f"cannot read {FILE_NAME}: {error.strerror}. Make it a readable file.") from error


def parse_settings(content: bytes) -> Settings:
    from kcojit.flat_yaml import entries  # Most repositories have no settings, and need not load PyYAML.

    if len(content) > MAX_BYTES:
        raise KcojitError(f"{FILE_NAME} is over {MAX_BYTES // 1024} KiB. Keep only settings in it.")
    values: dict[str, object] = {}
    for line, key, value in entries(content, FILE_NAME):
        place = f"{FILE_NAME}, line {line}"
        if key not in _RULES:
            raise KcojitError(f"{place}: unknown setting '{key}'. {_suggestion(key)}")
        if key in values:
            raise KcojitError(f"{place}: '{key}' is set twice. Keep one.")
        is_valid, expected = _RULES[key]
        if value is not None and not is_valid(value):
            raise KcojitError(f"{place}: '{key}' has a value that it cannot take. Use {expected}.")
        values[key] = value
        if key == "fix_patterns" and isinstance(value, list):
            values[key] = [_checked_pattern(text, place) for text in value]
    return Settings(**{key: value for key, value in values.items() if value is not None})  # type: ignore[arg-type]


def _suggestion(key: str) -> str:
    import difflib

    close = difflib.get_close_matches(key.lower(), _RULES, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(_RULES)}."
