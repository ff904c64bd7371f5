"""Running tests a second time without changing the first run's files. This imports only the standard library.

The second run starts from the files that the first one started from, so that it fails in the same way.
Afterwards the files are as the first run left them.
"""

import os
import re
import shutil
import signal
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from kcojit.git.repository import Repository
from kcojit.traces.checkpoint import Checkpoint
from kcojit.traces.git_folder import enclosing_repository

MAX_SAVED_BYTES = 1024 * 2**20
MAX_SAVED_FILES = 50_000
# A run that passes pays for these, so they are small. Git has the tracked files.
MAX_START_BYTES = 8 * 2**20
MAX_START_FILES = 300

_RUNNER_CACHE = re.compile(r"/v/cache/(lastfailed|nodeids|stepwise)$|/\.testmondata[^/]*$")
_SNAPSHOT = re.compile(
    r"/(__\w*snapshots__|snapshots|cassettes|goldens?)/|\.(ambr|golden|snap)$|\.approved\.\w+$"
    r"|/test_\w+/test_[^/]+\.(csv|npz|png|txt|yml)$"
)
# Installed environments stay, so the code that was built with them must stay too.
# Hypothesis's examples stay because they make the second run fail as the first did.
_KEPT = re.compile(
    r"/(\.hypothesis|\.nox|\.tox|_?build|_skbuild|node_modules|target|[^/]+\.(egg|dist)-info)/"
    r"|\.(dll|dylib|mo|pid|pth|pyd|so)$"
)


class Rerun:
    """Guards the files at and under `roots`, except `excluded`. Its copies stay in `scratch` until it exits.

    Call `note_start` before the first run if you can. Without it, only snapshots and the test runners'
    caches are reset for the second run, because other new files may come from an earlier build.
    """

    def __init__(self, roots: Sequence[Path], scratch: Path, excluded: Collection[Path] = ()) -> None:
        self._roots = sorted({root.resolve() for root in roots})
        self._scratch = scratch
        self._excluded = {path.resolve() for path in (scratch, *excluded)}
        self._folder = Path.cwd()
        self._cleanup = ExitStack()
        self._start: Checkpoint | None = None
        self.not_restored: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._cleanup.close()

    def note_start(self) -> None:
        with suppress(OSError):  # The first run matters more than the second.
            start = Checkpoint(self._roots, self._excluded)
            store = self._new_store()
            start.save(store, _is_runner_cache, max_bytes=MAX_START_BYTES, max_files=MAX_START_FILES)
            self._start = start

    @contextmanager
    def second_run(self) -> Iterator[None]:
        """Raises OSError, with nothing changed, if there is no room for the copies."""
        end = Checkpoint(self._roots, self._excluded)
        end.save(self._new_store(), _is_runner_cache, max_bytes=MAX_SAVED_BYTES, max_files=MAX_SAVED_FILES)
        try:
            if self._start:
                self._reset_to(self._start, end)
            else:
                self._reset_test_state(end)
            yield
        finally:
            with _uninterrupted():
                self.not_restored = end.restore()

    def _new_store(self) -> Path:
        store = tempfile.TemporaryDirectory(prefix="saved-", dir=self._scratch, ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(store))

    def _reset_to(self, start: Checkpoint, end: Checkpoint) -> None:
        """A file without a copy in `end` is never touched."""
        for path, entry in reversed(end.entries.items()):
            if not start.lacks(path) or self._is_kept(path, is_new=True):
                continue
            with suppress(OSError):
                if entry.is_folder:
                    path.rmdir()
                elif path in end.copies:
                    path.unlink()

        for path, entry in start.entries.items():
            if end.entries.get(path) == entry or self._is_kept(path, is_new=False):
                continue
            if path not in end.copies and not end.lacks(path):
                continue
            with suppress(OSError):
                if entry.is_folder or path in start.copies:
                    start.put_back(path)
                else:
                    self._check_out(path)

    def _reset_test_state(self, end: Checkpoint) -> None:
        untracked = self._ask_git("--others", "--exclude-standard")
        modified = self._ask_git("--modified")
        for path in end.copies:
            name = self._name(path)
            with suppress(OSError):
                if _RUNNER_CACHE.search(name) or (path in untracked and _SNAPSHOT.search(name)):
                    path.unlink()
                elif path in modified and _SNAPSHOT.search(name):
                    self._check_out(path)

    def _is_kept(self, path: Path, *, is_new: bool) -> bool:
        name = self._name(path)
        if _RUNNER_CACHE.search(name) or _SNAPSHOT.search(name):
            return False
        if is_new and path.suffix == ".py":  # Such as the `_version.py` that an installation writes.
            return True
        if not is_new and path.suffix == ".log":  # A server from an earlier step may be writing it.
            return True
        return bool(_KEPT.search(name)) or any((folder / "pyvenv.cfg").exists() for folder in path.parents)

    def _name(self, path: Path) -> str:
        """The path from its root's name on, since the folders above say nothing about it."""
        root = next(root for root in self._roots if path.is_relative_to(root))
        if self._folder.is_relative_to(root):
            return f"/{path.relative_to(root).as_posix()}"
        return f"/{path.relative_to(root.parent).as_posix()}"

    @cached_property
    def _repository(self) -> Repository | None:
        if shutil.which("git") is None:
            return None
        return enclosing_repository(self._folder)

    @cached_property
    def _tracked(self) -> set[Path]:
        return self._ask_git("--cached")

    def _ask_git(self, *options: str) -> set[Path]:
        if self._repository is None:
            return set()
        names = self._repository.ask("ls-files", "-z", *options) or ""
        return {self._repository.root / name for name in names.split("\0") if name}

    def _check_out(self, path: Path) -> None:
        if self._repository and path in self._tracked:
            self._repository.ask("checkout-index", "--force", "--", os.fspath(path))


def _is_runner_cache(path: Path) -> bool:
    return bool(_RUNNER_CACHE.search(path.as_posix()))


@contextmanager
def _uninterrupted() -> Iterator[None]:
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield
