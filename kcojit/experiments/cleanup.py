"""A script that ends the experiments' processes and deletes their folder when its input closes.

It outlives kcojit, so nothing is left even after a kill. It imports only the standard library.
"""

import os
import shutil
import signal
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

MARKER = "KCOJIT_SCRATCH"  # Every experiment has this variable, with the folder as its value.

_MAX_ROUNDS = 40


def main(folder: str) -> None:
    sys.stdin.buffer.read()
    for _ in range(_MAX_ROUNDS):  # A process may start another before it ends.
        processes = _processes_of(folder)
        if not processes:
            break
        for process in processes:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
        time.sleep(0.05)
    _make_writable(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _processes_of(folder: str) -> list[int]:
    """Find them on Linux. Elsewhere, only a time limit ends an experiment's processes."""
    variable = os.fsencode(f"{MARKER}={folder}")
    processes = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            if variable in (process / "environ").read_bytes().split(b"\0"):
                processes.append(int(process.name))
    return processes


def _make_writable(folder: str) -> None:
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)


if __name__ == "__main__":
    main(sys.argv[1])
