"""Fixes and their causes as terminal text, Markdown and JSON."""

from collections.abc import Mapping, Sequence

from kcojit.report import markdown
from kcojit.terminal import printable

Origins = Mapping[str, Sequence[str]]  # The ids of the causes, by the id of the fix.

_NO_CAUSE = "no cause found: it changes no source code whose origin is known"


def as_text(origins: Origins, subjects: Mapping[str, str]) -> str:
    def name(id: str) -> str:
        return f"{id[:7]}  {printable(subjects[id])}"

    lines = []
    for fix, causes in origins.items():
        lines.append(name(fix))
        for cause in causes:
            lines.append(f"  caused by {name(cause)}")
        if not causes:
            lines.append(f"  {_NO_CAUSE}")
    return "\n".join(lines)


def as_markdown(origins: Origins, subjects: Mapping[str, str]) -> str:
    def name(id: str) -> str:
        return f"{markdown.code(id[:7])} {markdown.code(subjects[id])}"

    rows = []
    for fix, causes in origins.items():
        caused_by = "<br>".join(map(name, causes))
        rows.append((name(fix), caused_by or _NO_CAUSE))
    return markdown.table(("Fix", "Caused by"), rows)


def as_json(origins: Origins) -> dict[str, object]:
    return {"fixes": [{"id": fix, "origins": causes} for fix, causes in origins.items()]}
