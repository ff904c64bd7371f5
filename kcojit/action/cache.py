"""The cache of downloaded wheels. This imports only the standard library.

Other jobs can write to the cache, so nothing in it is trusted. A file is opened only if the lock file gives
its name, and is used only if its content has that hash. The cache holds no installed or compiled code.

The folder lies in the runner's tool cache, which a self-hosted runner keeps. For other runners, `action.yml`
restores it from GitHub's cache and saves it there.
"""

import hashlib
import platform
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kcojit.action.job import ActionJob
from kcojit.action.locks import Pin, lock_path, read_lock
from kcojit.action.log import annotate
from kcojit.errors import KcojitError
from kcojit.files import write_atomically

# One entry serves every command, since this lock file has the packages of `score` and `explain` too.
CACHED_LOCK = "diagnose"
MAX_WHEEL_BYTES = 256 * 2**20

# GitHub lets no `workflow_run` job save, and no later run could read what a merge queue's job saved.
_EVENTS_THAT_SAVE = ("pull_request", "push", "schedule", "workflow_dispatch")


@dataclass(frozen=True)
class WheelCache:
    folder: Path
    hashes: frozenset[str]  # Only these files are stored.

    def read(self, pin: Pin) -> Iterator[bytes]:
        """Yield the cached files that have one of the pin's hashes.

        Callers get the checked bytes and no path, because another job may replace the file at any time.
        """
        for expected in pin.hashes:
            content = _read_file(self._path(expected))
            if content is None:
                continue
            if sha256(content) == expected:
                yield content
            else:
                annotate(
                    "warning",
                    f"the cached wheel of {pin.name} does not match the lock file, so it is not used. "
                    f"If this repeats, run: gh cache delete {self.folder.name}",
                )

    def store(self, wheel: bytes) -> None:
        digest = sha256(wheel)
        if digest in self.hashes:
            with suppress(KcojitError):  # The cache may be full or read-only.
                write_atomically(self._path(digest), wheel)

    def _path(self, digest: str) -> Path:
        return self.folder / f"{digest}.whl"


def open_cache(job: ActionJob) -> WheelCache:
    if job.inputs.cache == "false":
        return WheelCache(job.scratch / "no-cache", frozenset())

    lock = lock_path(CACHED_LOCK)
    folder = Path(job.variables.get("RUNNER_TOOL_CACHE") or job["RUNNER_TEMP"], "kcojit", cache_key(lock))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:  # The tool cache may belong to another user.
        folder = job.scratch / folder.name
        folder.mkdir(exist_ok=True)

    hashes: set[str] = set()
    for pin in read_lock(lock):
        hashes.update(pin.hashes)
    return WheelCache(folder, frozenset(hashes))


def request_restore(job: ActionJob) -> None:
    """Set the outputs that have `action.yml` restore the cache, unless this runner has kept its own."""
    if job.inputs.cache == "false":
        return
    folder = open_cache(job).folder
    if any(folder.iterdir()) or not _has_gnu_tar():
        return
    may_save = job["GITHUB_EVENT_NAME"] in _EVENTS_THAT_SAVE
    job.set_outputs({"cache-key": folder.name, "cache-path": folder, "may-save": str(may_save).lower()})


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def cache_key(lock: Path) -> str:
    """Return a name that changes with everything that decides which wheels pip chooses."""
    python = f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}"
    libc = "".join(platform.libc_ver())
    parts = ("kcojit", python, sysconfig.get_platform(), libc, sha256(lock.read_bytes())[:16])
    return "-".join(filter(None, parts))


def _read_file(path: Path) -> bytes | None:
    with suppress(OSError):
        if path.is_file():  # Reading a pipe would never end.
            with path.open("rb") as file:
                return file.read(MAX_WHEEL_BYTES)
    return None


def _has_gnu_tar() -> bool:
    """Whether actions/cache will run a tar that obeys `TAR_OPTIONS`.

    Any other would let the archive write anywhere on the runner, even over the lock files and this code.
    """
    if sys.platform != "linux":
        return False
    try:
        version = subprocess.run(["tar", "--version"], capture_output=True).stdout
    except OSError:
        return False
    return b"GNU tar" in version
