"""The scratch copy of a checkout, in which the experiments run. The checkout itself is only read."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kcojit.experiments import cleanup
from kcojit.experiments.change import Content, Files, read_content
from kcojit.git.repository import GitError, Repository
from kcojit.git.work_tree import CACHE_FOLDERS, is_environment, list_files

# An ignored file or folder is copied up to this size, and beyond it is linked.
MAX_COPIED_BYTES = 200 * 2**20
MAX_COPIED_FILES = 10_000

# Build tools keep these up to date themselves, and resetting them would only force a full build.
_BUILD_FOLDERS = {".git", ".gradle", "__pycache__", "build", "node_modules", "target"}

_Stamp = tuple[int, int, int]  # A file's mode, size and time.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder that is removed, with the processes that run in it, however kcojit ends."""
    folder = Path(tempfile.mkdtemp(prefix="kcojit-explain-")).resolve()
    command = [sys.executable, "-I", "-S", "-B", cleanup.__file__, str(folder)]
    quiet = subprocess.DEVNULL
    cleaner = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    earlier, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield folder
    finally:
        tempfile.tempdir = earlier
        cleaner.communicate()


class ScratchCopy:
    """A copy of the checkout. `before_tests` holds the earlier version of files that the first run wrote."""

    def __init__(
        self, repository: Repository, folder: Path, left_out: Collection[Path], before_tests: Files
    ) -> None:
        self.original = repository.root
        self.root = folder / "copy" / repository.root.name
        # Pytest keeps only its last three temporary folders, so reruns would delete the first run's.
        self.environment = {cleanup.MARKER: str(folder), "PYTEST_DEBUG_TEMPROOT": str(folder)}
        self._before_tests = before_tests
        self._left_out = {folder, *(path.resolve() for path in left_out)}
        self._written: Files = {}
        self._clock = 0
        self._copied: list[str] = []

        self.root.mkdir(parents=True)
        self._share_history(repository)
        self._copy_listed(repository, "--cached")
        # Without --exclude-standard, the other files include the ignored ones.
        self.untracked = self._copy_listed(repository, "--others", "--directory")
        self._stamps = self._read_stamps()

    def track(self, paths: Collection[str]) -> None:
        """Add new files to the copy's index. The recorder would otherwise take them for a test's output."""
        git_dir = self.root / ".git"
        names = b"".join(os.fsencode(path) + b"\0" for path in paths if os.path.lexists(self.root / path))
        with suppress(GitError):  # The copy has no settings, which an unusual index needs.
            Repository(self.root, git_dir, git_dir).run("update-index", "--add", "-z", "--stdin", stdin=names)

    def prepare(self, files: Files) -> None:
        """Make the copy equal to the checkout with `files` written over it, whatever the last run did."""
        files = self._before_tests | files
        stamps = self._read_stamps()
        stale = {path for path, _ in stamps.items() ^ self._stamps.items()}
        for path in self._written.keys() | files.keys():
            if path not in self._written or path not in files or files[path] != self._written[path]:
                stale.add(path)

        # Python and build tools compare times in whole seconds, and would take an edit for no change.
        self._clock = max(self._clock, int(time.time())) + 1
        for path in sorted(stale, reverse=True):
            self._remove(path)
        for path in sorted(stale):
            content = files.get(path)
            if path not in files and (path in self._stamps or path in self._written):
                content = read_content(self.original / path)
            if content:
                self._write(path, content)
        self._written = files
        self._stamps = self._read_stamps() if stale else stamps

    def _share_history(self, repository: Repository) -> None:
        """Give the copy a repository of its own, for tests and version tools that ask git."""
        git_dir = self.root / ".git"
        for name in ("objects/info", "refs"):
            (git_dir / name).mkdir(parents=True)
        (git_dir / "objects/info/alternates").write_bytes(os.fsencode(repository.common_dir / "objects"))
        (git_dir / "HEAD").write_text(repository.text("rev-parse", "HEAD") + "\n")
        refs = repository.run("for-each-ref", "--format=%(objectname) %(refname)")
        (git_dir / "packed-refs").write_bytes(refs)
        for file in (repository.git_dir / "index", repository.common_dir / "shallow"):
            with suppress(FileNotFoundError):
                shutil.copyfile(file, git_dir / file.name)

    def _copy_listed(self, repository: Repository, *options: str) -> list[str]:
        """Copy what `git ls-files` lists, and return the paths of the files that were not just linked."""
        self._copied = []
        for path in list_files(repository, *options):
            self._copy(self.original / path)
        return self._copied

    def _copy(self, source: Path) -> None:
        target = self._in_copy(source)
        if (
            source in self._left_out
            or source.name in CACHE_FOLDERS
            or source.name == ".git"
            or os.path.lexists(target)
        ):
            return
        if source.is_symlink():
            self._link(target, source.readlink())
        elif source.name == "node_modules":
            self._link_packages(source)
        elif source.is_dir() and not is_environment(source) and _is_small(source):
            self._copy_folder(source)
        elif source.is_file() and source.stat().st_size <= MAX_COPIED_BYTES:
            self._copy_file(source)
        elif source.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(source)

    def _copy_folder(self, source: Path) -> None:
        self._in_copy(source).mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):
            for child in source.iterdir():
                self._copy(child)

    def _copy_file(self, source: Path) -> None:
        target = self._in_copy(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):  # Then the tests cannot read it either.
            shutil.copy2(source, target)
            self._copied.append(source.relative_to(self.original).as_posix())

    def _link_packages(self, folder: Path) -> None:
        """Link each package, so that those of a workspace lead into the copy and caches are written there."""
        self._in_copy(folder).mkdir(parents=True, exist_ok=True)
        for entry in folder.iterdir():
            target = self._in_copy(entry)
            if entry.is_symlink():
                self._link(target, entry.readlink())
            elif entry.name.startswith("@") or entry.name == ".bin":
                self._link_packages(entry)
            elif not entry.name.startswith((".cache", ".vite")):
                target.symlink_to(entry)

    def _link(self, link: Path, destination: Path) -> None:
        """Copy a link. One that leads into the checkout leads into the copy."""
        source = self.original / link.relative_to(self.root)
        absolute = Path(os.path.normpath(source.parent / destination))
        if not absolute.is_relative_to(self.original):
            destination = absolute
        elif destination.is_absolute():
            destination = self._in_copy(absolute)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(destination)

    def _in_copy(self, path: Path) -> Path:
        return self.root / path.relative_to(self.original)

    def _remove(self, path: str) -> None:
        target = self._own_path(path)
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        with suppress(FileNotFoundError, NotADirectoryError):
            target.unlink()
            # An empty folder would still be importable as a package.
            for folder in target.relative_to(self.root).parents[:-1]:
                if {child.name for child in (self.root / folder).iterdir()} - {"__pycache__"}:
                    break
                if not _is_empty_folder(self.original / folder):
                    shutil.rmtree(self.root / folder)

    def _write(self, path: str, content: Content) -> None:
        target = self._own_path(path)
        if content.is_symlink:
            self._link(target, Path(os.fsdecode(content.data)))
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.data)
        target.chmod(0o755 if content.is_executable else 0o644)
        os.utime(target, (self._clock, self._clock))

    def _own_path(self, path: str) -> Path:
        """Return the path in the copy, and refuse one that leads out of it through a link."""
        target = self.root / path
        if not target.parent.resolve().is_relative_to(self.root):
            raise OSError(f"{path} lies behind a symbolic link")
        return target

    def _read_stamps(self) -> dict[str, _Stamp]:
        stamps = {}
        pending = [""]
        while pending:
            prefix = pending.pop()
            with os.scandir(self.root / prefix) as entries:
                for entry in entries:
                    if entry.name in _BUILD_FOLDERS:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{entry.name}/")
                    else:
                        status = entry.stat(follow_symlinks=False)
                        stamps[prefix + entry.name] = status.st_mode, status.st_size, status.st_mtime_ns
        return stamps


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _is_small(folder: Path) -> bool:
    size = files = 0
    for parent, names, file_names in os.walk(folder):
        names[:] = [name for name in names if not is_environment(Path(parent, name))]
        files += len(file_names)
        size += sum(Path(parent, name).lstat().st_size for name in file_names)
        if size > MAX_COPIED_BYTES or files > MAX_COPIED_FILES:
            return False
    return True
