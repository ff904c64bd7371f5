"""The functions of an imported file: their names, and where each begins and ends."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from kcojit.traces.fields import MAX_LINE, MAX_NAME
from kcojit.traces.importers.model import Span
from kcojit.traces.importers.sources import Sources
from kcojit.traces.outline import outline
from kcojit.traces.recorder.project import functions_in

MAX_PARSED_BYTES = 2**20

_WORD = re.compile(r"\w+")
_ANONYMOUS = re.compile(r"\(?anonymous_\d{1,5}\)?")


def spans_in(
    path: str, reported: Collection[Span], sources: Sources, *, has_declared_names: bool
) -> list[tuple[str, int, int]]:
    """Where the tool gives no end the source does, and without that a function reaches to the next.

    A function may be named at run time, after a value. So a name with words that are not in the source is
    replaced by the name that the source has at that line.
    """
    source = sources.read(path) or b""
    words = set(_WORD.findall(source.decode(errors="replace")))
    if len(source) > MAX_PARSED_BYTES:
        source = b""
    if path.endswith(".py") and (parsed := functions_in(source)):  # Newer syntax than ours gives none.
        return parsed

    has_word = words.__contains__ if words else sources.code.has_word
    unsafe = set()
    for span in reported:
        is_in_source = all(map(has_word, _WORD.findall(span.name)))
        if not (has_declared_names or is_in_source or _ANONYMOUS.fullmatch(span.name)):
            unsafe.add(span.name)

    starts = sorted({span.first for span in reported})
    ends = dict(zip(starts, [*(start - 1 for start in starts[1:]), MAX_LINE], strict=False))
    names = {}
    if source and (unsafe or any(span.last is None for span in reported)):
        for function in outline(PurePosixPath(path).name, source).function_list:
            ends[function.start_line] = function.end_line
            names[function.start_line] = function.name

    spans = set()
    for name, first, last in reported:
        safe = names.get(first, f"(line {first})") if name in unsafe else name
        spans.add((safe[:MAX_NAME], first, last or ends[first]))
    return sorted(spans)
