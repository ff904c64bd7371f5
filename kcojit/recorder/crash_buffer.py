"""The running test's lines, in memory that is mapped to a file and so outlives a crash or a kill."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from json import dumps, loads
from mmap import mmap
from pathlib import Path
from typing import Any

from .child_tracer import report

if sys.platform != "win32":
    from fcntl import LOCK_EX, flock

Hits = dict[str, set[int]]  # Line numbers by a code object's file name.

FILE = "trail"

_LINE_BITS = 32
_SLOTS = 2**17
_TEST_AT = 8 * _SLOTS  # Slots come first, then the test's id, then the files' names.
_NAMES_AT = _TEST_AT + 2**13
_SIZE = _NAMES_AT + 2**19


class Trail:
    """A tracer marks a line with `marks[next(slots)] = base_of(filename) + line`, inline for speed.

    When the slots run out, that raises IndexError.
    """

    def __init__(self, folder: Path, absolute: Callable[[str], str]) -> None:
        self._folder = folder
        self._absolute = absolute
        with (folder / FILE).open("w+b", buffering=0) as file:
            file.write(bytes(_SIZE))  # With holes in it, a full disk would crash the tests.
            _lock(file.fileno())  # The map shares the lock, which so lasts as long as this process.
            self._memory = mmap(file.fileno(), _SIZE)
        self._memory.seek(_NAMES_AT)
        self._bases: dict[str, int] = {}
        self._numbers = count(1)
        self._is_detached = False
        self.marks: Any = memoryview(self._memory)[:_TEST_AT].cast("Q")
        self.slots = count()

    def base_of(self, filename: str) -> int:
        filename = self._absolute(filename)
        if filename not in self._bases:
            number = next(self._numbers)
            self._bases[filename] = number << _LINE_BITS
            entry = b"%d %b\0" % (number, filename.encode(errors="surrogatepass"))
            if not self._is_detached and self._memory.tell() + len(entry) < _SIZE:
                self._memory.write(entry)
        return self._bases[filename]

    def begin(self, test: str | None) -> None:
        if not self._is_detached:
            used, self.slots = 8 * min(next(self.slots), _SLOTS), count()
            self._memory[:used] = bytes(used)
            id = dumps(test).encode().ljust(_NAMES_AT - _TEST_AT)
            self._memory[_TEST_AT:_NAMES_AT] = id[: _NAMES_AT - _TEST_AT]

    def forked(self) -> None:
        """The memory is still the parent's, so from now on lines are reported as a child's are."""
        self._is_detached = True
        self.marks = _Reporting(str(self._folder), self._bases)

    def close(self) -> None:
        self.marks = {}
        self.begin(None)  # After a fault, it holds the lines of every later test too.
        self._is_detached = True
        with suppress(BufferError):  # A thread is still marking a line.
            self._memory.close()


class _Reporting:
    def __init__(self, folder: str, bases: dict[str, int]) -> None:
        self._folder, self._bases = folder, bases
        self._names: dict[int, str] = {}

    def __setitem__(self, _slot: int, mark: int) -> None:
        number, line = divmod(mark, 1 << _LINE_BITS)
        if number not in self._names:
            self._names = {base >> _LINE_BITS: name for name, base in list(self._bases.items())}
        report(self._folder, self._names.get(number, ""), line)


def _lock(descriptor: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # Some file systems have no locks.
            flock(descriptor, LOCK_EX)


def wait_for_process(folder: Path) -> None:
    """Wait until the process that records in this folder has ended."""
    with suppress(OSError), (folder / FILE).open("rb") as file:
        _lock(file.fileno())


def left_in(folder: Path) -> tuple[str | None, Hits]:
    """The test that was running when the process died, and its lines."""
    content = (folder / FILE).read_bytes()
    entries = (entry.partition(b" ") for entry in content[_NAMES_AT:].rstrip(b"\0").split(b"\0") if entry)
    names = {int(number): name.decode(errors="surrogatepass") for number, _, name in entries}
    hits: Hits = {}
    for mark in set(memoryview(content)[:_TEST_AT].cast("Q")):
        number, line = divmod(mark, 1 << _LINE_BITS)
        if number in names:
            hits.setdefault(names[number], set()).add(line)
    return loads(content[_TEST_AT:_NAMES_AT]), hits
