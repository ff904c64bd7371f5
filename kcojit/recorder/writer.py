"""Writing the trace file, whose format docs/tracing.md fixes."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from json import JSONEncoder
from os import getpid, urandom
from pathlib import Path
from types import CodeType
from typing import Any

from .crash_buffer import Hits
from .names import exception_name, function_name
from .project import Project
from .source import checksum, functions_in

MAX_FRAMES = 60

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_LAST_BLOCK = b"\x03\0"
_encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _line(record: dict[str, Any]) -> bytes:
    return _encode(record).encode() + b"\n"


def stack_of(error: BaseException) -> Iterator[tuple[CodeType, int]]:
    """The code and line of each frame in the traceback, outermost first."""
    entry = error.__traceback__
    while entry is not None:
        yield entry.tb_frame.f_code, entry.tb_lineno
        entry = entry.tb_next


class GrowingGzip:
    """A gzip file that is whole, checksum and all, after every append. A kill at any point costs nothing."""

    def __init__(self, path: Path, first: bytes) -> None:
        self._file = path.open("xb", buffering=0)
        self._deflate = zlib.compressobj(3, wbits=-zlib.MAX_WBITS)
        self._checksum = self._size = self._end = 0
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


class Journal:
    """One process's records. The file appears with the first, so a process that runs no test leaves none."""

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
            files = ["", *(code.co_filename for code, _ in stack_of(error))]
            fields["exception"] = exception_name(self._project, error, raised_in=files[-1])
            fields["traceback"] = self._frames(error)
        self._append({"type": type, **fields})

    def close(self, *, complete: bool) -> None:
        if complete and getpid() in self._files:
            self._append({"type": "end"})
        while self._files:
            self._files.popitem()[1].close()

    def _open(self) -> None:
        before, _, after = self._name_pattern.rpartition("*")
        self._files[getpid()] = GrowingGzip(Path(before + urandom(6).hex() + after), _line(self._header))
        self._numbers = {}

    def _append(self, record: dict[str, Any]) -> None:
        self._files[getpid()].append(_line(record))

    def _lines(self, hits: Hits) -> dict[int, list[int]]:
        by_file: dict[int, list[int]] = {}
        for filename, lines in hits.items():
            lines.difference_update((0, -1, None))  # Some instructions have no line.
            if lines and (path := self._project.path_of(filename)):
                number = self._number(path)
                by_file[number] = sorted(lines.union(by_file[number]) if number in by_file else lines)
        return by_file

    def _frames(self, error: BaseException) -> list[tuple[str, int, str]]:
        sieve = self._project.sieve
        stack = [
            (code.co_filename, line, code.co_name) for code, line in stack_of(error) if sieve.accepts(code)
        ]
        if (
            isinstance(error, SyntaxError)
            and isinstance(error.filename, str)
            and (error.filename.endswith(".py") or self._is_script(error.filename))
            and isinstance(error.lineno, int)
        ):
            stack.append((error.filename, error.lineno, "<module>"))
        frames = [
            (path, line, name)
            for filename, line, name in stack
            if (line or 0) > 0 and (path := self._project.path_of(filename))
        ][-MAX_FRAMES:]
        for path, _, _ in frames:
            self._number(path)
        return [(path, line, function_name(self._project, name, path)) for path, line, name in frames]

    def _is_script(self, filename: str) -> bool:
        path = self._project.path_of(filename)
        if path is None:
            return False
        first_line = (self._project.root / path).read_bytes().partition(b"\n")[0]
        return first_line.startswith(b"#!") and b"python" in first_line

    def _number(self, path: str) -> int:
        if path not in self._numbers:
            source = (self._project.root / path).read_bytes()
            functions = functions_in(source)
            if self._project.source.is_generated(self._project.root / path):
                functions = [
                    (function_name(self._project, name, path), first, last) for name, first, last in functions
                ]
            self._append({"type": "file", "path": path, "checksum": checksum(source), "functions": functions})
            self._numbers[path] = len(self._numbers)
        return self._numbers[path]
