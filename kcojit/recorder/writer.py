"""Writing the trace file. docs/tracing.md gives its format."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from json import JSONEncoder
from os import getpid, urandom
from pathlib import Path
from types import CodeType
from typing import Any

from .path_filter import Hits
from .project import Project, exception_name, function_name
from .source import checksum, functions_in

MAX_FRAMES = 60

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_LAST_BLOCK = b"\x03\0"
_encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode


def stack_of(error: BaseException) -> Iterator[tuple[CodeType, int]]:
    """Yield the code and line of each frame in the traceback, outermost first."""
    entry = error.__traceback__
    while entry is not None:
        yield entry.tb_frame.f_code, entry.tb_lineno
        entry = entry.tb_next


class GrowingGzip:
    """A gzip file that is whole, checksum and all, after every append. A kill at any point costs nothing."""

    def __init__(self, path: Path, first: bytes) -> None:
        self._file = path.open("xb", buffering=0)
        self._deflate = zlib.compressobj(3, wbits=-zlib.MAX_WBITS)
        self._checksum = 0
        self._size = 0
        self._end = 0  # Where the trailer starts.
        self._trailer = b""
        try:
            self.append(first)
        except BaseException:
            self.close()
            path.unlink()  # An empty file would spoil the whole folder for readers.
            raise

    def append(self, data: bytes) -> None:
        body = b"" if self._end else _GZIP_HEADER
        body += self._deflate.compress(data) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
        self._checksum = zlib.crc32(data, self._checksum)
        self._size += len(data)
        trailer = _LAST_BLOCK + struct.pack("<II", self._checksum, self._size % 2**32)
        if not self._write_at_end(body + trailer):
            self._write_at_end(self._trailer)
            self._file.truncate()
            raise OSError("the disk is full")
        self._end += len(body)
        self._trailer = trailer

    def close(self) -> None:
        self._file.close()

    def _write_at_end(self, data: bytes) -> bool:
        self._file.seek(self._end)
        return self._file.write(data) == len(data)


class TraceWriter:
    """Writes one process's records. The file is created with the first of them."""

    def __init__(self, project: Project, name_pattern: str, header: dict[str, Any]) -> None:
        self._project = project
        self._name_pattern = name_pattern
        self._header = header
        self._files: dict[int, GrowingGzip] = {}  # By process, since a fork must not write to its parent's.
        self._numbers: dict[str, int] = {}

    def write(
        self, type: str, hits: Hits | None = None, error: BaseException | None = None, **fields: Any
    ) -> None:
        if getpid() not in self._files:
            self._open()
        if hits is not None:
            fields["lines"] = self._lines(hits)
        if error is not None:
            raised_in = ""
            for code, _ in stack_of(error):
                raised_in = code.co_filename
            fields["exception"] = exception_name(self._project, error, raised_in)
            fields["traceback"] = self._traceback(error)
        self._append({"type": type, **fields})

    def close(self, *, is_complete: bool) -> None:
        if is_complete and getpid() in self._files:
            self._append({"type": "end"})
        while self._files:
            self._files.popitem()[1].close()

    def project_frames(self, error: BaseException) -> list[tuple[str, int, str]]:
        """Return the path, line and function of the error's frames in the project, outermost first."""
        stack = []
        for code, line in stack_of(error):
            if self._project.filter.accepts(code):
                stack.append((code.co_filename, line, code.co_name))
        if isinstance(error, SyntaxError) and self._is_python_file(error.filename):
            stack.append((str(error.filename), error.lineno or 0, "<module>"))

        frames = []
        for filename, line, name in stack:
            path = self._project.path_of(filename)
            if path and isinstance(line, int) and line > 0:
                frames.append((path, line, name))
        return frames[-MAX_FRAMES:]

    def _open(self) -> None:
        before, _, after = self._name_pattern.rpartition("*")
        path = Path(before + urandom(6).hex() + after)
        self._files[getpid()] = GrowingGzip(path, _json_line(self._header))
        self._numbers = {}

    def _append(self, record: dict[str, Any]) -> None:
        self._files[getpid()].append(_json_line(record))

    def _lines(self, hits: Hits) -> dict[int, list[int]]:
        by_file: dict[int, list[int]] = {}
        for filename, lines in hits.items():
            lines.difference_update((0, -1, None))  # Some instructions have no line.
            path = self._project.path_of(filename)
            if lines and path:
                number = self._number(path)
                by_file[number] = sorted(lines.union(by_file.get(number, ())))
        return by_file

    def _traceback(self, error: BaseException) -> list[tuple[str, int, str]]:
        frames = []
        for path, line, name in self.project_frames(error):
            self._number(path)
            frames.append((path, line, function_name(self._project, name, path)))
        return frames

    def _is_python_file(self, filename: object) -> bool:
        if not isinstance(filename, str):
            return False
        path = self._project.path_of(filename)
        if path is None:
            return False
        if filename.endswith(".py"):
            return True
        first_line = (self._project.root / path).read_bytes().partition(b"\n")[0]
        return first_line.startswith(b"#!") and b"python" in first_line

    def _number(self, path: str) -> int:
        """Return the file's number. A file is recorded when it is first used."""
        if path in self._numbers:
            return self._numbers[path]
        file = self._project.root / path
        source = file.read_bytes()
        is_generated = self._project.source.is_generated(file)
        functions = []
        for name, first, last in functions_in(source):
            if is_generated:
                name = function_name(self._project, name, path)
            functions.append((name, first, last))
        self._append({"type": "file", "path": path, "checksum": checksum(source), "functions": functions})
        self._numbers[path] = len(self._numbers)
        return self._numbers[path]


def _json_line(record: dict[str, Any]) -> bytes:
    return _encode(record).encode() + b"\n"
