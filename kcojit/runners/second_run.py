"""Running tests a second time without changing the first run's files. This imports only the standard library.

The second run starts from the files that the first one started from, so that it fails in the same way.
Afterwards the files are as the first run left them.
"""

import os
import re
import shutil
import signal
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from kcojit.git.repository import Repository
from kcojit.runners.checkpoint import Checkpoint
from kcojit.traces.working_dir import enclosing_repository

MAX_SCRIPT_BYTES = 256 * 1024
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

_CONFIG_FILES = (
    ".coveragerc",
    ".pytest.ini",
    "Makefile",
    "conftest.py",
    "noxfile.py",
    "package.json",
    "pyproject.toml",
    "pytest.ini",
    "pytest.toml",
    "setup.cfg",
    "tox.ini",
)
_SCRIPT_SUFFIXES = ("", ".bash", ".cfg", ".cmd", ".ini", ".ps1", ".py", ".sh", ".toml")
_ABOUT_REPORTS = re.compile(
    r"addopts|allure|cache_dir|cov|data_file|html|junit|log.file|output|report|result|snapshot", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$env:(\w+)|\$[{(]?(\w+)(?::?-[^}\s]*(?=}))?[})]?|%(\w+)%|\{env:(\w+)[^}]*}")
_ASSIGNMENT = re.compile(r"""(?:^|[\s;])(\w+)=("[^"]*"|'[^']*'|[^\s;]*)""")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"';|&<>()])+""")
# A colon ends a prefix, as in `xml:out.xml`, unless it follows a drive's letter.
_SEPARATOR = re.compile(r"[=,]|(?<!\b[A-Za-z]):")
# Each run names such a file anew, as in `out/run-$RANDOM.xml`, so its folder stands for it.
_VARYING_NAME = re.compile(r"([^$`%{]*[/\\])(?:[^/\\]*[$`%{]|\.coverage)")
_DEVICES = ("/dev/", "/proc/", "/sys/", "//", "\\\\")
_SYSTEM_PATH = re.compile(
    r"(/private)?/(home|media|mnt|opt|srv|tmp|usr|usr/local|var|var/tmp"
    r"|(bin|dev|etc|lib|lib64|proc|run|sbin|sys|usr/(local/)?(bin|include|lib|sbin|share)|var/(lib|log))(/.*)?)"
)


def named_paths(script: str, folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """Return the paths in `script`, which runs in `folder`, and in the report settings that it will read.

    Any word may be a path, so most of these never exist. Folders that other programs share are left out.
    """
    paths = set(_paths_in(script, folder, environment))

    settings = []
    for name, value in environment.items():
        if _ABOUT_REPORTS.search(name):
            settings += [value, f'"{value}"']
    for file in paths | {folder / name for name in _CONFIG_FILES}:
        settings += _report_settings(file)
    paths.update(_paths_in("\n".join(settings), folder, environment))

    watched = set()
    for path in paths:
        with suppress(OSError):
            while not path.parent.exists() and path.parent != path:  # The run may create these folders too.
                path = path.parent
            if not _is_shared(path, folder):
                watched.add(path)
    return sorted(watched)


class SecondRun:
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
        """Go back to the files of `start`. A file without a copy in `end` is never touched."""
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
        """Return the path from its root's name on, since the folders above say nothing about it."""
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
        names = self._repository.try_run("ls-files", "-z", *options) or ""
        return {self._repository.root / name for name in names.split("\0") if name}

    def _check_out(self, path: Path) -> None:
        if self._repository and path in self._tracked:
            self._repository.try_run("checkout-index", "--force", "--", os.fspath(path))


def _paths_in(script: str, folder: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    variables = {name: value for name, value in environment.items() if not _is_search_path(name, value)}
    variables["PWD"] = str(folder)

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda match: variables.get(match[match.lastindex or 0], match[0]), text)

    for line in script.splitlines():
        for name, value in _ASSIGNMENT.findall(line):
            variables[name] = expand(value.strip("\"'"))
        previous = ""
        for word in _WORD.findall(expand(line)):
            for text in _candidates(word):
                with suppress(OSError, RuntimeError, ValueError):  # It cannot be a path.
                    path = (folder / Path(text).expanduser()).resolve()
                    if previous in ("cd", "pushd") and path.is_dir():
                        folder = path
                    yield path
            previous = word


def _candidates(word: str) -> Iterator[str]:
    """Yield what may be a path. A quoted word may be one path with spaces, or a command of its own."""
    unquoted = re.sub("[\"']", "", word)
    for text in {unquoted, *unquoted.split(), *re.split("[\"']", word)}:
        for part in _SEPARATOR.split(text):
            if part and not part.startswith(_DEVICES):
                yield part
                varying = _VARYING_NAME.match(part)
                if varying:
                    yield varying[1]


def _report_settings(file: Path) -> list[str]:
    try:
        if file.suffix not in _SCRIPT_SUFFIXES and file.name not in _CONFIG_FILES:
            return []
        if not file.is_file() or file.stat().st_size > MAX_SCRIPT_BYTES:
            return []
        lines = file.read_text(encoding="utf-8").splitlines()
    except (OSError, UnicodeDecodeError):
        return []
    return [line for line in lines if _ABOUT_REPORTS.search(line)]


def _is_search_path(name: str, value: str) -> bool:
    return name.endswith("PATH") and os.pathsep in value


def _is_shared(path: Path, folder: Path) -> bool:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises for a user without one.)
    for shared in (folder.parent, home, home / ".cache", Path(tempfile.gettempdir())):
        if shared.resolve().is_relative_to(path):
            return True
    return bool(_SYSTEM_PATH.fullmatch(path.as_posix()))


def _is_runner_cache(path: Path) -> bool:
    return bool(_RUNNER_CACHE.search(path.as_posix()))


@contextmanager
def _uninterrupted() -> Iterator[None]:
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            previous = signal.signal(number, signal.SIG_IGN)
            handlers.callback(signal.signal, number, previous)
        yield
