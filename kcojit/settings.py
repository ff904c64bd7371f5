"""The optional settings file, `.kcojit.yml`.

Most repositories have none and the hook must start quickly, so PyYAML and msgspec are imported on first use.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from kcojit.errors import KcojitError
from kcojit.fix_patterns import compile_pattern, matches

if TYPE_CHECKING:
    import yaml

FILE_NAME = ".kcojit.yml"
MAX_BYTES = 64 * 1024
MAX_DEPTH = 4  # Only `watch` goes deeper than a mapping of lists.
COMMENT_POLICIES = ("always", "risky", "never")

_WATCH_HINT = (
    "a line for each path, with the reason to watch it, such as \"'src/tls/': Needs a security review\""
)
_PATTERNS_HINT = "a list of regular expressions, such as ['BUG-\\d+']"


class SamplerName(StrEnum):
    KCO = "kco"
    NONE = "none"


class LearnerName(StrEnum):
    ENSEMBLE = "ensemble"
    NETWORK = "network"


class Watch(NamedTuple):
    """Paths whose changes always get a comment."""

    patterns: Sequence[str]  # As in .gitignore.
    reason: str


@dataclass(frozen=True)
class Settings:
    block_above: float | None = None
    retrain: bool = True
    sampler: str = SamplerName.KCO.value
    learner: str = LearnerName.ENSEMBLE.value
    fix_patterns: Sequence[str] = ()
    history_window: int = 150_000
    model_ref: str = "refs/kcojit/model"
    risk_comment: str | None = None
    bug_labels: Sequence[str] = ()
    watch: Sequence[Watch] = ()


def load_settings(root: Path) -> Settings:
    """Return the settings of the checkout at `root`, or the defaults if it has none."""
    try:
        with (root / FILE_NAME).open("rb") as file:
            return parse_settings(file.read(MAX_BYTES + 1))
    except FileNotFoundError:
        return Settings()
    except OSError as error:
        raise KcojitError(f"cannot read {FILE_NAME}: {error.strerror}. Make it a readable file.") from error


def parse_settings(content: bytes) -> Settings:
    """Parse and validate a settings file. A key without a value keeps its default."""
    import msgspec
    import yaml

    if len(content) > MAX_BYTES:
        raise KcojitError(f"{FILE_NAME} is over {MAX_BYTES // 1024} KiB. Keep only settings in it.")
    schema = _schema()
    try:
        _check_depth(content)
        places = _check_keys(content, schema)
        document = yaml.safe_load(content)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # Bad tags raise all of these.
        place = _place(getattr(error, "problem_mark", None))
        raise KcojitError(
            f"{place}: not valid YAML. "
            "Write one 'key: value' on each line, in UTF-8, without tabs, and with patterns in single quotes."
        ) from error

    values = {}
    for key, place in places.items():
        value = document.get(key)
        if value is None:
            continue
        value_type, hint = schema[key]
        try:
            msgspec.convert(value, value_type)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise _invalid_value(place, key, hint) from error
        if key == "fix_patterns":
            value = [_check_pattern(text, place) for text in value]
        elif key == "watch":
            value = _parse_watches(value, place)
        values[key] = value
    return Settings(**values)


def _schema() -> dict[str, tuple[Any, str]]:
    """Return each setting's type, and the hint for an invalid value."""
    from msgspec import Meta

    probability = Annotated[float, Meta(ge=0, le=1)]
    ref = Annotated[str, Meta(pattern=r"(?a)\Arefs(/[\w-]+){2,}\Z")]
    return {
        "block_above": (probability, "a probability from 0 to 1, without quotes, such as 0.8"),
        "retrain": (bool, "true or false"),
        "sampler": (SamplerName, " or ".join(SamplerName)),
        "learner": (LearnerName, " or ".join(LearnerName)),
        "fix_patterns": (list[str], _PATTERNS_HINT),
        "history_window": (Annotated[int, Meta(gt=0)], "a number of commits, such as 50000"),
        "model_ref": (ref, "a full ref name, such as refs/kcojit/model"),
        "risk_comment": (Literal[COMMENT_POLICIES], "always, risky or never"),
        "bug_labels": (list[str], "a list of labels, such as [bug, regression]"),
        "watch": (dict[str, str | None] | list[str | dict[str, str | list[str] | None]], _WATCH_HINT),
    }


def _check_depth(content: bytes) -> None:
    """Refuse deep nesting, on which PyYAML would exceed the recursion limit."""
    import yaml

    depth = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise KcojitError(
                f"{_place(event.start_mark)}: nested too deeply. "
                "Give each setting one value or a plain list, with patterns in single quotes."
            )


def _check_keys(content: bytes, schema: dict[str, tuple[Any, str]]) -> dict[str, str]:
    """Return the file and line of each key. This reads nodes, because a loaded dict hides a duplicate key."""
    import yaml

    root = yaml.compose(content, yaml.SafeLoader)
    if root is None or root.tag == "tag:yaml.org,2002:null":
        return {}
    if not isinstance(root, yaml.MappingNode) or root.tag != "tag:yaml.org,2002:map":
        raise KcojitError(f"{FILE_NAME} holds no settings. Write one 'key: value' on each line.")

    places = {}
    for key_node, value_node in root.value:
        key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
        place = _place(key_node.start_mark)
        if key not in schema:
            raise KcojitError(f"{place}: unknown setting '{key}'. {_suggest_key(key, list(schema))}")
        if key in places:
            raise KcojitError(f"{place}: '{key}' is set twice. Keep one.")
        # Aliases can nest a shallow text, and nested merge keys take exponential time to load.
        if not _is_shallow(value_node, MAX_DEPTH - 1 if key == "watch" else 1):
            _, hint = schema[key]
            raise _invalid_value(place, key, hint)
        places[key] = place
    return places


def _is_shallow(node: "yaml.Node", depth: int) -> bool:
    """Return whether a value nests at most `depth` collections, and merges no mapping into another."""
    import yaml

    if isinstance(node, yaml.ScalarNode):
        return node.tag != "tag:yaml.org,2002:merge"
    children = node.value
    if isinstance(node, yaml.MappingNode):
        children = [child for pair in node.value for child in pair]
    distinct = {id(child): child for child in children}
    return depth > 0 and all(_is_shallow(child, depth - 1) for child in distinct.values())


def _parse_watches(value: Any, place: str) -> list[Watch]:
    """Read a mapping of paths to reasons, or a list of paths or of mappings with `path` and `reason`."""
    watches = []
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, str):
            watches.append(_watch(entry, None, place))
        elif "path" in entry or "paths" in entry:
            if not entry.keys() <= {"path", "reason"} and not entry.keys() <= {"paths", "reason"}:
                raise _invalid_value(place, "watch", "only the keys 'path' and 'reason' in an entry")
            watches.append(_watch(entry.get("path") or entry.get("paths"), entry.get("reason"), place))
        else:
            watches += [_watch(path, reason, place) for path, reason in entry.items()]
    return watches


def _watch(paths: str | list[str] | None, reason: object, place: str) -> Watch:
    from pathspec import GitIgnoreSpec

    if isinstance(paths, str):
        paths = [paths]
    if not paths or not isinstance(reason, str | None):
        raise _invalid_value(place, "watch", _WATCH_HINT)
    patterns = [re.sub(r"^\./", "/", path) for path in paths]
    try:
        GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error) as error:
        raise _invalid_value(place, "watch", "paths as in .gitignore, such as 'src/**/tls.py'") from error
    return Watch(patterns, " ".join((reason or "").split()))


def _check_pattern(text: str, place: str) -> str:
    pattern = text.replace("\b", r"\b")  # Within double quotes, YAML reads \b as a backspace.
    problem = f"{place}: the fix_patterns entry"
    try:
        compile_pattern(pattern)
    except ValueError as error:
        raise KcojitError(f"{problem} {error}. Use {_PATTERNS_HINT}.") from error
    if matches(pattern, ""):
        raise KcojitError(f"{problem} '{pattern}' matches empty text. Use {_PATTERNS_HINT}.")
    return pattern


def _invalid_value(place: str, key: str, hint: str) -> KcojitError:
    return KcojitError(f"{place}: '{key}' has an invalid value. Use {hint}.")


def _place(mark: "yaml.Mark | Any") -> str:
    if mark is None:
        return FILE_NAME
    return f"{FILE_NAME}, line {mark.line + 1}"


def _suggest_key(key: str, known: list[str]) -> str:
    import difflib

    close = difflib.get_close_matches(key.lower(), known, n=1)
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Use one of: {', '.join(known)}."
