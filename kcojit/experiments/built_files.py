"""Finding the files that a build made from the change, and that the tests read.

Undoing the change leaves such a file as it is, so a failure on the base then proves nothing.
"""

import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kcojit.experiments.change import Change

_LONG_AGO = 10**9  # In nanoseconds since 1970.
# Test runs read these, but they hold none of the project's logic, or a rerun keeps them up to date.
_HARMLESS = re.compile(
    r"""
      (^|/)\.[^/]+$                                   # Settings, such as .env.
    | (^|/)\.(cache|eggs|gradle|hypothesis|m2|mvn|yarn)/
    | \.(egg|dist)-info/ | (^|/)_?version\.py$        # What installing a Python package writes.
    | \.(pyc|pyd|so|tsbuildinfo)$
    """,
    re.VERBOSE,
)
_JAVA_BUILD_FOLDER = re.compile(r"(^|/)(build|target)/")


def built_files(change: Change, untracked: Iterable[str], *, runs_java_build: bool) -> list[str]:
    """Return the `untracked` files that are outside the change, and no older than one of its files."""
    root = change.repository.root
    changed = {file.path for file in change.files}
    oldest_change = min(_time_of_nearest(root / path) for path in changed)
    others = [path for path in untracked if path not in changed and not _HARMLESS.search(path)]
    if runs_java_build:
        others = [path for path in others if not _JAVA_BUILD_FOLDER.search(path)]
    return [path for path in others if _time_of_nearest(root / path) >= oldest_change]


class ReadWatcher:
    """Tells which files any program has read since now, from their access times.

    Most systems update that time only if it is older than the file's last change, so it is set far back.
    """

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self._root = root
        self._modified: dict[str, int] = {}
        for path in paths:
            with suppress(FileNotFoundError):
                self._modified[path] = _reset_access_time(root / path)

    def files_read(self) -> list[str]:
        """Return the files that were read and not written. Without access times, any may have been read."""
        has_access_times = _has_access_times(self._root.parent)
        read = []
        for path, modified in self._modified.items():
            with suppress(FileNotFoundError):
                status = (self._root / path).stat()
                was_read = status.st_atime_ns != _LONG_AGO or not has_access_times
                if was_read and status.st_mtime_ns == modified:
                    read.append(path)
        return read


def _time_of_nearest(path: Path) -> int:
    """Return when the file was last changed or, if it is gone, when the nearest folder above it was."""
    existing = next(each for each in (path, *path.parents) if os.path.lexists(each))
    return existing.lstat().st_mtime_ns


def _reset_access_time(path: Path) -> int:
    """Return the time of the file's last change, which stays as it is."""
    modified = path.stat().st_mtime_ns
    os.utime(path, ns=(_LONG_AGO, modified))
    return modified


def _has_access_times(folder: Path) -> bool:
    with tempfile.TemporaryDirectory(dir=folder) as name:
        probe = Path(name, "probe")
        probe.write_bytes(b"text")
        _reset_access_time(probe)
        probe.read_bytes()
        return probe.stat().st_atime_ns != _LONG_AGO
