"""Writing files atomically, and comparing the paths that other tools write."""

import os
import posixpath
import stat
from collections.abc import Sequence
from pathlib import Path

from kcojit.errors import KcojitError


def write_atomically(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    """Replace `path` in one step, so that a kill or a full disk never leaves half a file."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise KcojitError(
            f"cannot write {path}: {error.strerror}. Check the path, its permissions and the free space."
        ) from error


def write_user_file(path: Path, content: bytes, *, mode_if_new: int = 0o666) -> None:
    """Write a user's file atomically, following symbolic links and keeping its permissions."""
    if not path.exists():
        write_atomically(path.resolve(), content, mode=mode_if_new)
    elif path.is_file():
        mode = stat.S_IMODE(path.stat().st_mode)
        write_atomically(path.resolve(), content, mode=mode)
        path.chmod(mode)  # The umask may have removed some permissions.
    else:
        path.write_bytes(content)  # A pipe or a device.


def normalize_path(path: str) -> str:
    """Return a path or a file URL from any system as a plain path with forward slashes."""
    return posixpath.normpath(path.removeprefix("file://").replace("\\", "/"))


def shared_parts(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the equal parts with which two paths begin."""
    count = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        count += 1
    return count
