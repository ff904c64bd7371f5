"""Safe ids for JavaScript tests, and finding those tests again. An id is `path::describe::title[n]`."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from kcojit.recorder.safe_names import SafeNames
from kcojit.recorder.source import ProjectSource
from kcojit.runners.protocol import Selection

_NUMBER = re.compile(r"\*?\[\d+\]$")
_BUILT_IN_ERROR = re.compile(
    r"(Abort|Aggregate|Assertion|Eval|JestAssertion|Range|Reference|Syntax|Timeout|TS|Type|URI)?Error|DOMException"
)
_OUTPUT_FOLDERS = {"build", "built", "cjs", "compiled", "dist", "esm", "lib", "out", "output"}
_IDENTIFIER = re.compile(r"[\w$]+")


def wanted_tests(selection: Selection) -> list[dict[str, object]]:
    """Describe the selected tests to the preload, which knows only their real titles."""
    wanted: list[dict[str, object]] = []
    for id in selection.ids:
        file, *titles = id.split("::")
        key = None
        if id in selection.seen and titles:
            key = selection.seen[id].exact_name
            file = json.loads(key)[0]
        wanted.append({"file": file, "key": key, "patterns": [_pattern_of(title) for title in titles]})
    return wanted


def _pattern_of(title: str) -> str:
    start = _NUMBER.sub("", title)
    return escape_pattern(title) if start == title else escape_pattern(start) + ".*"


def escape_pattern(text: str) -> str:
    """Escape text for a JavaScript regular expression."""
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)


def name_tests(keys: Sequence[str], source: ProjectSource, selection: Selection | None) -> dict[str, str]:
    """Return an id for each key. With a selection, a test keeps the id that it had in the earlier run."""
    names = SafeNames(source)
    ids = {}
    for key in keys:
        file, titles, ordinals = json.loads(key)
        id = file_id(file, source)
        for title in titles[:-1]:
            id = names.child(id, title)
        # A test of node:test may hold others, and the first of a title shares its id with them.
        ids[key] = names.child(id, titles[-1], key=tuple(ordinals) if any(ordinals) else None)
    if selection is None or not selection.seen:
        return ids

    earlier = {test.exact_name: id for id, test in selection.seen.items()}
    kept = {key: earlier[key] for key in ids if key in earlier}
    taken = set(kept.values())
    cases_before = Counter(map(_without_numbers, selection.seen))
    cases_now = Counter(map(_without_numbers, ids.values()))
    for key, id in ids.items():
        # With a case more or less, the number would now be another case's.
        is_same_case = cases_before[_without_numbers(id)] in (0, cases_now[_without_numbers(id)])
        if key not in kept and id not in taken and is_same_case:
            kept[key] = id
    return kept


def _without_numbers(id: str) -> str:
    return re.sub(r"\[\d+\](?=::|$)", "", id)


def file_id(path: str, source: ProjectSource) -> str:
    """Return the path, cut if it may be made from a value. A built file keeps the name of its source."""
    if source.is_listed(path):
        return path
    built = PurePosixPath(path)
    if all(part in _OUTPUT_FOLDERS or source.has_string(part) for part in built.parent.parts):
        for suffix in (".ts", ".tsx", ".mts", ".cts", ".jsx", built.suffix):
            if source.has_string(built.stem + suffix):
                return path
    return source.safe_path(path)


def exception_name(name: str, source: ProjectSource) -> str:
    """Any text can be assigned to an error's name, so it must be a standard one or occur in the source."""
    if not name or _BUILT_IN_ERROR.fullmatch(name):
        return name
    return name if _IDENTIFIER.fullmatch(name) and source.has_word(name.strip("$")) else "Error"


def frame_name(name: str, source: ProjectSource) -> str:
    """Return the function's name in a stack frame, unless it was computed from a value."""
    name = re.sub(r"^(new |(Object|Module|Context|TestContext|Function)\.)+| \[as .*", "", name)
    words = name.split(".")
    if all(_IDENTIFIER.fullmatch(word) and source.has_word(word.strip("$")) for word in words):
        return name
    return ""
