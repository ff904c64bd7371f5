"""Writing a whole trace file at once, in the recorder's format. This imports only the standard library."""

import gzip
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from kcojit.traces import FORMAT_KEY, FORMAT_VERSION

Record = Mapping[str, object]

END: Record = {"type": "end"}  # A trace without this last record was cut short.


def new_header(commit: str | None, job: str, attempt: int) -> dict[str, object]:
    return {FORMAT_KEY: FORMAT_VERSION, "commit": commit, "job": job, "attempt": attempt}


def encode(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode()


def write_trace(pattern: str, records: Iterable[Record | bytes]) -> None:
    """Write a new file, with random digits for the last star of `pattern`. Records may be encoded."""
    lines = [record if isinstance(record, bytes) else encode(record) for record in records]
    before, _, after = pattern.rpartition("*")
    path = Path(before + os.urandom(6).hex() + after)
    try:
        path.write_bytes(gzip.compress(b"\n".join([*lines, b""]), compresslevel=3))
    except BaseException:
        path.unlink(missing_ok=True)  # Half a file would spoil the whole folder for readers.
        raise
