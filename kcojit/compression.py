"""Reading and decompressing untrusted data within a size limit."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Protocol

GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)

_CHUNK_BYTES = 2**18


class SizeLimitError(Exception):
    """The data is larger than its reader allows. The caller knows what to tell the user."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def read_bounded(source: Readable, max_bytes: int) -> bytes:
    """Read all of `source` in chunks, since one large read would reserve memory for the whole limit."""
    content = io.BytesIO()
    while chunk := source.read(_CHUNK_BYTES):
        content.write(chunk)
        if content.tell() > max_bytes:
            raise SizeLimitError
    return content.getvalue()


def read_file(path: Path, max_bytes: int) -> bytes:
    with path.open("rb") as file:
        return read_bounded(file, max_bytes)


def is_gzip(content: bytes) -> bool:
    return content.startswith(b"\x1f\x8b")


def gunzip(content: bytes, max_bytes: int) -> bytes:
    """Return `content`, decompressed if it is gzipped. Damaged data raises one of GZIP_ERRORS."""
    if is_gzip(content):
        return read_bounded(gzip.GzipFile(fileobj=io.BytesIO(content)), max_bytes)
    if len(content) > max_bytes:
        raise SizeLimitError
    return content
