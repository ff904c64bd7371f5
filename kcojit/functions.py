"""The functions of a source file in any language, from lizard."""

import io
from contextlib import redirect_stderr
from typing import Any

import lizard

MAX_LINE_BYTES = 2_000  # Longer ones are minified code or data, on which lizard is very slow.


def outline(path: str, source: bytes) -> Any:
    """Return lizard's `FileInformation`, which is empty for a file that lizard cannot parse."""
    nothing = lizard.FileInformation(path, 0)
    if max(map(len, source.split(b"\n"))) > MAX_LINE_BYTES:
        return nothing
    try:
        with redirect_stderr(io.StringIO()):
            return lizard.analyze_file.analyze_source_code(path, source.decode(errors="replace"))
    except Exception:  # Its many parsers fail in many ways, and one file's outline is no loss.
        return nothing
