"""A saved state of files and folders, which can be restored. This imports only the standard library."""

import errno
import os
import shutil
import stat
from collections import deque
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

MAX_ENTRIES = 200_000

_SKIPPED_FOLDERS = {
    ".git",
    ".mypy_cache",
    ".pnpm-store",
    ".ruff_cache",
    ".uv-cache",
    "__pycache__",
    "node_modules",
    "setup-uv-cache",
    "site-packages",
}
# A conda environment, and the data of PostgreSQL, MySQL and MongoDB, which may be running.
_SKIPPED_IF_HOLDING = {"conda-meta", "PG_VERSION", "ibdata1", "WiredTiger"}
# The rest of a virtual environment is watched, because tox writes reports there.
_PACKAGE_FOLDERS = {"bin", "include", "lib", "lib64", "share", "Include", "Lib", "Scripts"}


class FileState(NamedTuple):
    """What changes when a file is written. A folder has only a mode."""

    mode: int
    size: int = 0
    modified: int = 0
    changed: int = 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def read_entry(path: Path) -> FileState | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return FileState(status.st_mode)
    return FileState(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Checkpoint:
    """Lists everything at and under `roots`, which need not exist. Links are not followed."""

    def __init__(self, roots: Sequence[Path], excluded: Collection[Path]) -> None:
        self.roots = roots
        self.excluded = excluded
        self.entries: dict[Path, FileState] = {}  # A folder comes before its contents.
        self.copies: dict[Path, Path] = {}
        self._listed: set[Path] = set()

        queue = deque(sorted(roots))
        while queue:
            path = queue.popleft()
            if path in self.entries or path in excluded:
                continue
            entry = read_entry(path)
            if entry is None:
                continue
            self.entries[path] = entry
            if entry.is_folder and len(self.entries) + len(queue) < MAX_ENTRIES:
                queue.extend(self._list(path))
        self.entries = dict(sorted(self.entries.items(), key=lambda item: len(item[0].parts)))

    def save(self, store: Path, is_urgent: Callable[[Path], bool], *, max_bytes: int, max_files: int) -> None:
        """Copy files into `store`, as many as fit: the urgent ones first, and otherwise the newest."""
        files = []
        for path, entry in self.entries.items():
            if stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode):
                files.append(path)
        files.sort(key=lambda path: (is_urgent(path), self.entries[path].changed), reverse=True)

        for path in files:
            size = self.entries[path].size
            if size > max_bytes or len(self.copies) == max_files:
                continue
            copy = store / str(len(self.copies))
            try:
                shutil.copy2(path, copy, follow_symlinks=False)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                continue  # It is gone, or it is another user's.
            self.copies[path] = copy
            max_bytes -= size

    def lacks(self, path: Path) -> bool:
        """Return whether `path` is known not to have existed. A skipped folder's contents are unknown."""
        if path in self.entries or path in self.excluded:
            return False
        for ancestor in (path, *path.parents):
            if ancestor in self.entries:
                return ancestor in self._listed
            if ancestor in self.roots:
                return True
        return False

    def restore(self) -> list[Path]:
        """Undo every change since the checkpoint, and return the paths for which that failed."""
        failed = []
        for path in dict.fromkeys([*self.entries, *self.roots]):
            try:
                if not self._restore_path(path):
                    failed.append(path)
            except OSError:
                failed.append(path)
        return failed

    def put_back(self, path: Path) -> None:
        """Write one saved file, or make one folder."""
        entry = self.entries[path]
        current = read_entry(path)
        # A file is written in place if it can be, since a running program may have it open.
        if current is not None:
            is_same_kind = stat.S_IFMT(current.mode) == stat.S_IFMT(entry.mode)
            if not is_same_kind or path.is_symlink() or not (entry.is_folder or os.access(path, os.W_OK)):
                _remove(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.is_folder:
            path.mkdir(exist_ok=True)
            path.chmod(stat.S_IMODE(entry.mode))
        else:
            shutil.copy2(self.copies[path], path, follow_symlinks=False)

    def _list(self, folder: Path) -> list[Path]:
        if folder.name in _SKIPPED_FOLDERS:
            return []
        try:
            if folder.name in _PACKAGE_FOLDERS and (folder.parent / "pyvenv.cfg").exists():
                return []
            children = list(folder.iterdir())
        except OSError:
            return []
        if any(child.name in _SKIPPED_IF_HOLDING for child in children):
            return []
        self._listed.add(folder)
        return children

    def _restore_path(self, path: Path) -> bool:
        entry = self.entries.get(path)
        if entry is None:
            if self.lacks(path) and read_entry(path):
                _remove(path)
            return True
        if read_entry(path) != entry:
            if path not in self.copies and path not in self._listed:
                return False
            self.put_back(path)
        if path in self._listed:
            for child in path.iterdir():
                if self.lacks(child):
                    _remove(child)
        return True


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
