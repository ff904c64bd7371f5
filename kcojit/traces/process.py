"""Running a test command, with or without a time limit. This imports only the standard library."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from kcojit.errors import KcojitError
from kcojit.traces.process_tree import ProcessTree

TIMED_OUT = 124  # The exit code of the `timeout` program.
SIGNALLED = 128  # A shell adds the number of the signal that ended a command.


class CannotStartError(KcojitError):
    """The test command is missing, or is not a program."""


class Ending(NamedTuple):
    exit_code: int
    interrupted: bool  # We were told to stop.
    timed_out: bool = False


def run_to_its_end(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: int | None = None,
    timeout: float | None = None,
) -> Ending:
    """Run `command`, and pass signals on to it. After `timeout` seconds, end it and all that it started."""
    interrupted = False

    def pass_on(number: int, _frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        if os.name == "nt" and number == signal.SIGINT:
            return  # The console has already sent Ctrl-C to the command.
        if tree and os.name != "nt":
            with suppress(OSError):
                os.killpg(process.pid, number)
        elif number != signal.SIGINT or not any(map(os.isatty, range(3))):  # So has a terminal.
            process.send_signal(number)

    with ExitStack() as stack:
        tree = None if timeout is None else stack.enter_context(ProcessTree())
        process = _start(command, environment, log, new_session=tree is not None)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, pass_on))
        if tree and timeout is not None and not tree.wait(process, timeout):
            tree.end(process)
            return Ending(TIMED_OUT, interrupted, timed_out=True)
        code = process.wait()
    return Ending(SIGNALLED - code if code < 0 else code, interrupted)


def _start(
    command: Sequence[str], environment: Mapping[str, str], log: int | None, *, new_session: bool
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command, env=environment, close_fds=False, stdout=log, stderr=log, start_new_session=new_session
        )
    except OSError as error:
        raise CannotStartError(
            f"cannot run '{command[0]}': {error.strerror}. "
            "Activate the project's environment, or give the program's path."
        ) from error
