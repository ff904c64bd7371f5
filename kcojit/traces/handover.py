"""Putting the recorder on a test command's path. This imports only the standard library."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kcojit import __version__

_PACKAGE = "kcojit_recorder"
PLUGIN = f"{_PACKAGE}.entry"

# With less, Python might leave the plugin's bytecode cut short, and the next pytest would die of it.
_LEAST_FREE = 2**20


@contextmanager
def recorder_home(settings: object) -> Iterator[Path]:
    """A temporary folder that holds the plugin as an installed package would.

    Pytest finds an entry point only along with the code. A plugin that is merely named would stop
    every suite whose script sets a PYTHONPATH of its own.
    """
    with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as name:
        home = Path(name)
        disk = shutil.disk_usage(home)
        if disk.total and disk.free < _LEAST_FREE:  # Some file systems tell no sizes.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        (home / _PACKAGE).mkdir()
        for module in Path(__file__).with_name("recorder").glob("*.py"):
            shutil.copyfile(module, home / _PACKAGE / module.name)
        (home / "settings.json").write_text(json.dumps(settings))
        metadata = home / f"{_PACKAGE}-{__version__}.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: {__version__}\n"
        )
        (metadata / "entry_points.txt").write_text(
            f"[pytest11]\n{PLUGIN} = {PLUGIN}\n[tox]\n{_PACKAGE} = {_PACKAGE}.tox_plugin\n"
        )
        yield home


def environment_with(home: Path, command: Sequence[str]) -> dict[str, str]:
    additions = [("PYTHONPATH", os.pathsep, str(home))]
    if os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") or "--disable-plugin-autoload" in command:
        additions.append(("PYTEST_PLUGINS", ",", PLUGIN))
    return os.environ | {
        name: separator.join(filter(None, (os.environ.get(name), ours)))
        for name, separator, ours in additions
    }
