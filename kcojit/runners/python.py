"""Putting the recorder on a test command's path. This imports only the standard library."""

import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kcojit import __version__
from kcojit.recorder.project_source import LISTING

_PACKAGE = "kcojit_recorder"
_PLUGIN = f"{_PACKAGE}.entry"

# With less, Python might leave the plugin's bytecode cut short, and the next pytest would die of it.
_MIN_FREE = 2**20

_WATCHDOG = f"""
import sys
if not sys.stdin.buffer.read():
    sys.path.insert(0, sys.argv[1])
    from {_PACKAGE}.remains import salvage_when_ended
    salvage_when_ended(*sys.argv[1:])
"""


@contextmanager
def recorder_home(settings: object, listing: object) -> Iterator[Path]:
    """A temporary folder that holds the plugin as an installed package would.

    Pytest finds an entry point only along with the code. A plugin that is merely named would stop
    every suite whose script sets a PYTHONPATH of its own.
    """
    with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as name:
        home = Path(name)
        disk = shutil.disk_usage(home)
        if disk.total and disk.free < _MIN_FREE:  # Some file systems tell no sizes.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        (home / _PACKAGE).mkdir()
        for module in (Path(__file__).parents[1] / "recorder").glob("*.py"):
            shutil.copyfile(module, home / _PACKAGE / module.name)
        shutil.copyfile(home / _PACKAGE / "autoload.py", home / "sitecustomize.py")
        (home / LISTING).write_text(json.dumps(listing))
        (home / "settings.json").write_text(json.dumps(settings))
        metadata = home / f"{_PACKAGE}-{__version__}.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: {__version__}\n"
        )
        (metadata / "entry_points.txt").write_text(
            f"[pytest11]\n{_PLUGIN} = {_PLUGIN}\n[tox]\n{_PACKAGE} = {_PACKAGE}.tox_plugin\n"
        )
        yield home


def environment_with(home: Path) -> dict[str, str]:
    # Ours goes first, or the user's `sitecustomize` would hide it.
    entries = filter(None, (str(home), os.environ.get("PYTHONPATH")))
    return os.environ | {"PYTHONPATH": os.pathsep.join(entries)}


@contextmanager
def watchdog(home: Path, name_pattern: str) -> Iterator[None]:
    """Keep a process at hand that saves the running test's lines if this one is killed with the tests."""
    command = [sys.executable, "-I", "-S", "-B", "-c", _WATCHDOG, str(home), name_pattern]
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows has no sessions.
    )
    try:
        yield
    finally:
        process.communicate(b"done")
