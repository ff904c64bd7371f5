"""Letting one `install` or `uninstall` at a time change a clone."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from kcojit.git.repository import Repository


@contextmanager
def installation_lock(repository: Repository) -> Iterator[None]:
    """Wait until no other process holds the lock. A process that is killed releases it too."""
    path = repository.common_dir / "kcojit.lock"
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # The last holder deletes the file, and a lock on a deleted file excludes nobody.
            if not _is_at(file, path):
                continue
            try:
                yield
            finally:
                path.unlink()
            return


def _is_at(file: IO[bytes], path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
