"""Running a test command, and ending all its processes. This imports only the standard library."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from kcojit.errors import KcojitError

GRACE_SECONDS = 5.0  # From SIGTERM to SIGKILL.
TIMED_OUT = 124  # The exit code of the `timeout` program.
SIGNALLED = 128  # A shell adds the number of the signal that ended a command.

_POLL_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36


class CannotStartError(KcojitError):
    """The test command is missing, or is not a program."""


class CommandResult(NamedTuple):
    exit_code: int
    interrupted: bool  # We were told to stop.
    timed_out: bool = False


def run_command(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: int | None = None,
    timeout: float | None = None,
    folder: Path | None = None,
) -> CommandResult:
    """Run `command`, and pass signals on to it. After `timeout` seconds, end it and all that it started."""

    def send(number: int) -> None:
        if os.name == "nt" and number == signal.SIGINT:
            return  # The console has already sent Ctrl-C to the command.
        if tree and os.name != "nt":
            with suppress(OSError):
                os.killpg(process.pid, number)
        elif number != signal.SIGINT or not any(map(os.isatty, range(3))):  # So has a terminal.
            process.send_signal(number)

    with ExitStack() as stack:
        tree = None
        if timeout is not None:
            tree = stack.enter_context(ProcessTree())
        signals = stack.enter_context(SignalForwarder([signal.SIGINT, signal.SIGTERM]))
        process = _start(command, environment, log, folder, new_session=tree is not None)
        signals.forward_to(send)
        if tree and timeout is not None and not tree.wait(process, timeout):
            tree.end(process)
            return CommandResult(TIMED_OUT, signals.has_received, timed_out=True)
        code = process.wait()
    if code < 0:
        code = SIGNALLED - code
    return CommandResult(code, signals.has_received)


class SignalForwarder:
    """Passes signals on to a child process.

    Start the child inside the `with` block. A signal that comes while it starts would otherwise end this
    process and leave the child running.
    """

    def __init__(self, numbers: Iterable[int]) -> None:
        self.has_received = False
        self._numbers = numbers
        self._waiting: list[int] = []
        self._send: Callable[[int], None] | None = None
        self._handlers = ExitStack()

    def __enter__(self) -> Self:
        for number in self._numbers:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup. The child must ignore it too.
                previous = signal.signal(number, self._receive)
                self._handlers.callback(signal.signal, number, previous)
        return self

    def __exit__(self, *_error: object) -> None:
        self._handlers.close()

    def forward_to(self, send: Callable[[int], None]) -> None:
        """Call `send` for each signal so far, and for each later one."""
        self._send = send
        for number in self._waiting:
            send(number)

    def _receive(self, number: int, _frame: object) -> None:
        self.has_received = True
        if self._send:
            self._send(number)
        else:
            self._waiting.append(number)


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
        for process in _all_processes():
            if process.parent == os.getpid() and process.id not in self._earlier:
                with suppress(OSError):
                    os.kill(process.id, signal.SIGKILL)  # Or a thread that outlives its process blocks this.
                    os.waitpid(process.id, 0)

    def _signal_and_wait(self, command: "subprocess.Popen[bytes]", number: int) -> None:
        signalled: set[int] = set()
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            running = self._running(command)
            if not running:
                return
            # Parents go first, so that none reacts to the end of a child by starting another.
            for id in running:
                if id not in signalled:
                    with suppress(OSError):
                        os.kill(id, number)
            signalled.update(running)
            time.sleep(_POLL_SECONDS)

    def _running(self, command: "subprocess.Popen[bytes]") -> list[int]:
        """Return the ids of the command's processes, with each parent before its children."""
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
        """Do what init would do. Otherwise a test that waits for a daemon to end would never finish."""
        if sys.platform != "linux":
            return
        with suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if ended.si_pid == command.pid or ended.si_pid in self._earlier:
                    return
                os.waitpid(ended.si_pid, 0)


class _Process(NamedTuple):
    id: int
    parent: int
    group: int
    is_zombie: bool


def _start(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: int | None,
    folder: Path | None,
    *,
    new_session: bool,
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            close_fds=False,
            stdout=log,
            stderr=log,
            start_new_session=new_session,
        )
    except OSError as error:
        raise CannotStartError(
            f"cannot run '{command[0]}': {error.strerror}. "
            "Activate the project's environment, or give the program's path."
        ) from error


def _adopt_orphans(adopt: bool) -> None:
    """On Linux, a daemon then becomes our child instead of init's, and so can still be found."""
    if sys.platform == "linux":
        import ctypes  # Only a run with a time limit needs it.

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def _all_processes() -> list[_Process]:
    rows = []  # Each has a process's id, state, parent and group.
    if sys.platform == "linux":  # Many containers have no `ps`.
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has just ended.
                after_name = (path / "stat").read_bytes().rpartition(b")")[2]
                rows.append([path.name.encode(), *after_name.split()[:3]])
    elif sys.platform != "win32":
        listing = subprocess.run(["ps", "-A", "-o", "pid=,state=,ppid=,pgid="], capture_output=True).stdout
        for line in listing.splitlines():
            row = line.split()
            if row and int(row[3]) != os.getpgrp():  # This leaves out `ps` itself.
                rows.append(row)

    processes = []
    for row in rows:
        if len(row) == 4:
            id, state, parent, group = row
            processes.append(_Process(int(id), int(parent), int(group), state.startswith(b"Z")))
    return processes
