"""Saving the running test's lines if its process crashes, hangs or is killed.

Each recording process has a folder. The running test's lines are in memory that is mapped to a file there, so
they outlive the process. `kcojit trace` reads the folders of the processes that did not finish.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from mmap import mmap
from pathlib import Path
from typing import Any

from .child_tracer import read_reports, report_line
from .path_filter import Hits
from .private import HOME
from .project import Project
from .writer import TraceWriter

if sys.platform != "win32":
    from fcntl import LOCK_EX, flock

LINES_STOPPED_FILE = "lines-stopped"  # In the recorder's folder, once a process records only outcomes.

_FOLDER_PREFIX = "process-"  # startup.py knows this too.
_STOPPED_PREFIX = "stopped-"
_BUFFER_FILE = "buffer"
_CONTEXT_FILE = "context.json"
_FINISHED_FILE = "finished"

_LINE_BITS = 32
_SLOTS = 2**17
_TEST_AT = 8 * _SLOTS  # Slots come first, then the test's id, then the files' names.
_NAMES_AT = _TEST_AT + 2**13
_SIZE = _NAMES_AT + 2**19


class CrashBuffer:
    """A tracer marks a line with `marks[next(slots)] = base_of(filename) + line`, inline for speed.

    When the slots run out, that raises IndexError.
    """

    def __init__(self, folder: Path, absolute: Callable[[str], str]) -> None:
        self._folder = folder
        self._absolute = absolute
        with (folder / _BUFFER_FILE).open("w+b", buffering=0) as file:
            file.write(bytes(_SIZE))  # With holes in it, a full disk would crash the tests.
            _lock(file.fileno())  # The map shares the lock, which so lasts as long as this process.
            self._memory = mmap(file.fileno(), _SIZE)
        self._memory.seek(_NAMES_AT)
        self._bases: dict[str, int] = {}
        self._numbers = count(1)
        self._is_detached = False
        self.marks: Any = memoryview(self._memory)[:_TEST_AT].cast("Q")
        self.slots = count()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._detach)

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
            used = 8 * min(next(self.slots), _SLOTS)
            self.slots = count()
            self._memory[:used] = bytes(used)
            id = json.dumps(test).encode().ljust(_NAMES_AT - _TEST_AT)
            self._memory[_TEST_AT:_NAMES_AT] = id[: _NAMES_AT - _TEST_AT]

    def _detach(self) -> None:
        """After a fork the memory is still the parent's, so report lines as any other child does."""
        self._is_detached = True
        self.marks = _ChildMarks(str(self._folder), self._bases)

    def close(self) -> None:
        self.marks = {}
        self.begin(None)  # After an error, it holds the lines of every later test too.
        self._is_detached = True
        with suppress(BufferError):  # A thread is still marking a line.
            self._memory.close()


class _ChildMarks:
    def __init__(self, folder: str, bases: dict[str, int]) -> None:
        self._folder = folder
        self._bases = bases
        self._names: dict[int, str] = {}

    def __setitem__(self, _slot: int, mark: int) -> None:
        number, line = divmod(mark, 1 << _LINE_BITS)
        if number not in self._names:
            self._names = {base >> _LINE_BITS: name for name, base in list(self._bases.items())}
        report_line(self._folder, self._names.get(number, ""), line)


def new_process_folder(parent: int) -> Path:
    """`parent` is the process that gives this one its tests, or 0."""
    folder = Path(HOME, f"{_FOLDER_PREFIX}{parent}-{os.urandom(6).hex()}")
    folder.mkdir()
    return folder


def save_context(folder: Path, project: Project, header: dict[str, Any]) -> None:
    context = {"root": str(project.root), "scratch": str(project.scratch or ""), "header": header}
    (folder / _CONTEXT_FILE).write_bytes(json.dumps(context).encode())


def mark_finished(folder: Path, *, is_finished: bool = True) -> None:
    if is_finished:
        (folder / _FINISHED_FILE).touch()
    else:
        (folder / _FINISHED_FILE).unlink()


def mark_workers_stopped() -> None:
    """Note that this process has no more use for its workers, as after the first failure with --failfast."""
    Path(HOME, f"{_STOPPED_PREFIX}{os.getpid()}").touch()


def has_stopped_workers(home: Path, parent: int) -> bool:
    return (home / f"{_STOPPED_PREFIX}{parent}").exists()


def unfinished_folders(home: Path) -> list[Path]:
    """Return the folders of processes that died, or whose recording stopped with an error."""
    folders = []
    for folder in home.glob(f"{_FOLDER_PREFIX}*"):
        parent = int(folder.name.split("-")[1])
        if not (folder / _FINISHED_FILE).exists() and not has_stopped_workers(home, parent):
            folders.append(folder)
    return folders


def recover(folders: list[Path], name_pattern: str) -> None:
    """Write a trace for the test that was running in each of these folders."""
    for folder in folders:
        with suppress(OSError, ValueError):  # It died before its first test, or the disk is full.
            _recover_test(folder, name_pattern)


def recover_when_ended(home: str, name_pattern: str) -> None:
    """Do what `kcojit trace` would have done if it had not been killed."""
    for folder in unfinished_folders(Path(home)):
        with suppress(OSError), (folder / _BUFFER_FILE).open("rb") as file:
            _lock(file.fileno())  # This waits until the folder's process has ended.
    recover(unfinished_folders(Path(home)), name_pattern)


def _recover_test(folder: Path, name_pattern: str) -> None:
    test, hits = _read_buffer(folder)
    if test is None:
        return
    for filename, line, in_function in read_reports(str(folder)):
        if in_function:
            hits.setdefault(filename, set()).add(line)
    context = json.loads((folder / _CONTEXT_FILE).read_bytes())
    scratch = Path(context["scratch"]) if context["scratch"] else None
    project = Project(Path(context["root"]), scratch, folder.parent)
    writer = TraceWriter(project, name_pattern, context["header"])
    writer.write("test", hits, id=test, outcome="unfinished")
    writer.close(is_complete=False)


def _read_buffer(folder: Path) -> tuple[str | None, Hits]:
    """Return the test that was running when the process died, and its lines."""
    content = (folder / _BUFFER_FILE).read_bytes()
    names = {}
    for entry in filter(None, content[_NAMES_AT:].rstrip(b"\0").split(b"\0")):
        digits, _, name = entry.partition(b" ")
        names[int(digits)] = name.decode(errors="surrogatepass")
    hits: Hits = {}
    for mark in set(memoryview(content)[:_TEST_AT].cast("Q")):
        number, line = divmod(mark, 1 << _LINE_BITS)
        if number in names:
            hits.setdefault(names[number], set()).add(line)
    return json.loads(content[_TEST_AT:_NAMES_AT]), hits


def _lock(descriptor: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # Some file systems have no locks.
            flock(descriptor, LOCK_EX)
