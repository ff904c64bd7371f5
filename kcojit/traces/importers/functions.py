"""Where each function of an imported file begins and ends."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from kcojit.traces.fields import MAX_LINE, MAX_NAME
from kcojit.traces.importers.model import Span
from kcojit.traces.outline import outline
from kcojit.traces.recorder.project import functions_in

_MAX_SOURCE = 2**20


def spans_in(file: Path, reported: Collection[Span]) -> list[tuple[str, int, int]]:
    """Where the tool gives no end the source does, and without that a function reaches to the next."""
    source = b""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _MAX_SOURCE:
            source = file.read_bytes()
    if file.suffix == ".py" and (parsed := functions_in(source)):  # Newer syntax than ours gives none.
        return parsed
    starts = sorted({span.first for span in reported})
    ends = dict(zip(starts, [*(start - 1 for start in starts[1:]), MAX_LINE], strict=False))
    if source and any(span.last is None for span in reported):
        ends |= {found.start_line: found.end_line for found in outline(file.name, source).function_list}
    return sorted((name[:MAX_NAME], first, last or ends[first]) for name, first, last in reported)
