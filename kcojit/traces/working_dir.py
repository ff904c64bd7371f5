"""Where a command runs and where its traces go. This imports only the standard library.

No environment variable counts here. This imports only the standard library.

This imports only the standard library.
"""

import errno
import os
import re
import subprocess
import tempfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.commits import find_commit
from kcojit.git.repository import GitError, Repository
from kcojit.traces import DEFAULT_FOLDER

_MAX_SYMBOLIC_REFS = 5
_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


def enclosing_repository(start: Path) -> Repository | None:
    """Return the repository whose work tree holds this folder."""
    for root in (start, *start.parents):
        git_dir = root / ".git"
        if (link := _text_of(git_dir)).startswith("gitdir: "):  # A linked worktree or a submodule.
            git_dir = (root / link.removeprefix("gitdir: ")).resolve()
        if _text_of(git_dir / "HEAD"):
            return Repository(root, git_dir, (git_dir / _text_of(git_dir / "commondir")).resolve())
        if link.startswith("gitdir: "):  # Its git folder is elsewhere, as outside a container.
            return Repository(root, git_dir, git_dir)
    return None


def read_head(repository: Repository) -> str | None:
    """Return the commit that is checked out. None if there is none, or the refs are in a reftable."""
    value = _text_of(repository.git_dir / "HEAD")
    for _ in range(_MAX_SYMBOLIC_REFS):
        if not value.startswith("ref: "):
            break
        name = value.removeprefix("ref: ")
        value = _text_of(repository.common_dir / name) or _packed_ref(repository, name)
    return value if _COMMIT.fullmatch(value) else None


def _packed_ref(repository: Repository, name: str) -> str:
    for line in _text_of(repository.common_dir / "packed-refs").split("\n"):
        commit, _, ref = line.partition(" ")
        if ref == name:
            return commit
    return ""


def _text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except (OSError, ValueError):
        return ""


# A git hook or an outer script leaves these behind. They may be about another repository.
_LOCATION_VARIABLES = (
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)


@dataclass(frozen=True)
class WorkingDir:
    here: Path
    repository: Repository | None  # None also if git is missing, or does not trust the repository's owner.
    work_tree: Repository | None = None  # The repository that holds `here`, whatever git says.

    @classmethod
    def current(cls) -> "WorkingDir":
        return cls.at(Path.cwd())

    @classmethod
    def at(cls, folder: Path) -> "WorkingDir":
        here = folder.resolve()
        if work_tree := enclosing_repository(here):
            return cls(here, work_tree if _git_accepts(work_tree) else None, work_tree)
        if os.environ.keys().isdisjoint(_LOCATION_VARIABLES):
            with suppress(GitError):
                return cls(here, Repository.discover(here))  # A bare repository.
        return cls(here, None)

    @property
    def root(self) -> Path:
        """Where a trace's paths start."""
        repository = self.work_tree or self.repository
        return repository.root if repository else self.here

    @property
    def way_from_root(self) -> str:
        return Path(os.path.relpath(self.here, self.root)).as_posix()

    @property
    def commit(self) -> str | None:
        repository = self.work_tree or self.repository
        if repository is None:
            return None
        try:
            return read_head(repository) or find_commit(repository, "HEAD")
        except OSError:  # There is no git.
            return None

    def nearest_traces(self) -> Path:
        for folder in (self.here, *self.here.parents):
            if folder.is_relative_to(self.root) and (folder / DEFAULT_FOLDER).exists():
                return Path(os.path.relpath(folder / DEFAULT_FOLDER))
        raise KcojitError(f"there is no trace in {DEFAULT_FOLDER}. Record one with 'kcojit trace -- pytest'.")


def _git_accepts(repository: Repository) -> bool:
    env = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
    try:
        done = subprocess.run(["git", "rev-parse"], cwd=repository.root, env=env, capture_output=True)
    except OSError:
        return False
    return done.returncode == 0


MAX_WALKED_FILES = 200_000

_NO_SOURCE = {"__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def list_files(site: WorkingDir) -> dict[str, object]:
    """Return the paths that git tracks, and those that it would add. Without git, all count as tracked."""
    root = str(site.root)
    if site.work_tree:
        with suppress(GitError, OSError):
            tracked = _ls_files(site.work_tree, "--cached")
            untracked = _ls_files(site.work_tree, "--others", "--exclude-standard")
            prefix = "" if site.here == site.root else f"{site.way_from_root}/"
            if any(path.startswith(prefix) for path in (*tracked, *untracked)):
                return {"root": root, "tracked": tracked, "untracked": untracked}
            # The project is in a folder that the enclosing repository ignores.
            return {"root": root, "tracked": tracked + _walk(site.here, site.root), "untracked": untracked}
    return {"root": root, "tracked": _walk(site.root, site.root), "untracked": []}


def _ls_files(repository: Repository, *options: str) -> list[str]:
    listing = repository.text("--work-tree=.", "ls-files", "-z", *options)
    return [path.removesuffix("/") for path in listing.split("\0") if path]


def _walk(start: Path, root: Path) -> list[str]:
    paths: list[str] = []
    for folder, subfolders, files in os.walk(start):
        if len(paths) > MAX_WALKED_FILES:
            break
        if Path(folder) != start and _ENVIRONMENT_MARKS.intersection(subfolders + files):
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _NO_SOURCE)
        inside = Path(folder).relative_to(root)
        paths.extend((inside / name).as_posix() for name in files)
    return paths


_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class JobFiles:
    """The names of one job's traces. A new run replaces those, and nothing else."""

    def __init__(self, folder: Path, job: str) -> None:
        self._folder = folder
        self._prefix = f"trace-{zlib.crc32(os.fsencode(job)):08x}-"

    def make_folder(self) -> None:
        """A full disk raises OSError, since it is no mistake in what the user typed."""
        try:
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    (self._folder / ".gitignore").write_text("*\n")
                except OSError:
                    (self._folder / ".gitignore").unlink(missing_ok=True)
                    self._folder.rmdir()  # Or git would never ignore it.
                    raise
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise
            raise KcojitError(
                f"cannot write traces into {self._folder}: {error.strerror}. Give --output a writable folder."
            ) from error

    def existing(self) -> list[Path]:
        names = (f"{self._prefix}{'[0-9a-f]' * 12}.jsonl.gz", self.imported.name)
        return sorted(path for name in names for path in self._folder.glob(name))

    @property
    def recorded(self) -> str:
        """Each process puts twelve random digits in place of the last star."""
        return str(self._folder.absolute() / f"{self._prefix}*.jsonl.gz")

    @property
    def imported(self) -> Path:
        return self._folder / f"{self._prefix}imported.json.gz"
