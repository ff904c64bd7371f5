"""Ending a command along with every process that it started. This imports only the standard library."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

GRACE_SECONDS = 5.0  # From SIGTERM to SIGKILL.

_POLL_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36


class _Process(NamedTuple):
    id: int
    parent: int
    group: int
    is_zombie: bool


class ProcessTree:
    """The processes of one command, which must start inside the `with` block and in a new session."""

    def __enter__(self) -> Self:
        self._earlier = {process.id for process in _all_processes() if process.parent == os.getpid()}
        self._known: set[int] = set()
        _adopt_orphans(True)
        return self

    def __exit__(self, *_error: object) -> None:
        _adopt_orphans(False)

    def wait(self, command: "subprocess.Popen[bytes]", timeout: float) -> bool:
        """Return whether the command ended in time."""
        deadline = time.monotonic() + timeout
        while command.poll() is None:
            if time.monotonic() >= deadline:
                return False
            self._reap_orphans(command)
            time.sleep(_POLL_SECONDS)
        return True

    def end(self, command: "subprocess.Popen[bytes]") -> None:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(command.pid)], capture_output=True)
        else:
            self._signal_and_wait(command, signal.SIGTERM)
            self._signal_and_wait(command, signal.SIGKILL)
        command.wait()
        self._reap_orphans(command)

    def _signal_and_wait(self, command: "subprocess.Popen[bytes]", number: int) -> None:
        signalled: set[int] = set()
        deadline = time.monotonic() + GRACE_SECONDS
        while (running := self._running(command)) and time.monotonic() < deadline:
            # Parents go first, so that none reacts to the end of a child by starting another.
            for id in running:
                if id not in signalled:
                    with suppress(OSError):
                        os.kill(id, number)
            signalled.update(running)
            time.sleep(_POLL_SECONDS)

    def _running(self, command: "subprocess.Popen[bytes]") -> list[int]:
        """The ids of the command's processes, with each parent before its children."""
        processes = [process for process in _all_processes() if not process.is_zombie]
        members = []
        for process in processes:
            is_child = process.parent == os.getpid() and process.id not in self._earlier
            if is_child or process.group == command.pid or process.id in self._known:
                members.append(process)
        ids = [process.id for process in members]
        ordered = [process.id for process in members if process.parent not in ids]
        for id in ordered:  # The list grows as it is read.
            ordered.extend(process.id for process in processes if process.parent == id)
        self._known = set(ordered)
        return list(dict.fromkeys(ordered))

    def _reap_orphans(self, command: "subprocess.Popen[bytes]") -> None:
        """Do as init would, or a test that waits for a daemon to go would wait for ever."""
        if sys.platform != "linux":
            return
        with suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if ended.si_pid == command.pid or ended.si_pid in self._earlier:
                    return
                os.waitpid(ended.si_pid, 0)


def _adopt_orphans(adopt: bool) -> None:
    """On Linux, a daemon then becomes our child instead of init's, and so can still be found."""
    if sys.platform == "linux":
        import ctypes  # Only a run with a time limit needs it.

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def _all_processes() -> list[_Process]:
    rows = []
    if sys.platform == "linux":  # Many containers have no `ps`.
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has just ended.
                after_name = (path / "stat").read_bytes().rpartition(b")")[2]
                rows.append([path.name.encode(), *after_name.split()[:3]])
    elif sys.platform != "win32":
        listing = subprocess.run(["ps", "-A", "-o", "pid=,state=,ppid=,pgid="], capture_output=True).stdout
        rows = [line.split() for line in listing.splitlines() if not line.isspace()]
        rows = [row for row in rows if int(row[3]) != os.getpgrp()]  # Leaves out `ps` itself.
    return [
        _Process(int(row[0]), int(row[2]), int(row[3]), row[1].startswith(b"Z")) for row in rows if row[3:]
    ]
