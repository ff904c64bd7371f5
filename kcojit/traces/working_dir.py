"""The folder where tests run: its repository, its commit, its source files and its trace files.

The repository is found by reading `.git`, because tests often run where git is missing, does not trust the
folder's owner, or is misled by environment variables. This module imports only the standard library.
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
from kcojit.traces import DEFAULT_FOLDER, RECORD_HINT

MAX_WALKED_FILES = 200_000
MAX_SYMBOLIC_REFS = 5

_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NON_SOURCE_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_VIRTUAL_ENV_MARKERS = {"pyvenv.cfg", "conda-meta"}
# A git hook or an outer script may have set these for another repository.
_LOCATION_VARIABLES = (
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)


@dataclass(frozen=True)
class WorkingDir:
    """A folder, and the repository that it is in."""

    here: Path
    repository: Repository | None  # Also None if git is missing, or does not trust the repository's owner.
    work_tree: Repository | None = None  # The repository that holds `here`, even if git cannot use it.

    @classmethod
    def current(cls) -> "WorkingDir":
        return cls.at(Path.cwd())

    @classmethod
    def at(cls, folder: Path) -> "WorkingDir":
        here = folder.resolve()
        work_tree = enclosing_repository(here)
        if work_tree is not None:
            repository = work_tree if _git_accepts(work_tree) else None
            return cls(here, repository, work_tree)
        if os.environ.keys().isdisjoint(_LOCATION_VARIABLES):
            with suppress(GitError):
                return cls(here, Repository.discover(here))  # A bare repository.
        return cls(here, None)

    @property
    def root(self) -> Path:
        """The folder that a trace's paths are relative to."""
        repository = self.work_tree or self.repository
        return repository.root if repository else self.here

    @property
    def relative_path(self) -> str:
        """The path of this folder, relative to the root."""
        return Path(os.path.relpath(self.here, self.root)).as_posix()

    @property
    def commit(self) -> str | None:
        """The commit that is checked out, if there is one."""
        repository = self.work_tree or self.repository
        if repository is None:
            return None
        try:
            return read_head(repository) or find_commit(repository, "HEAD")
        except OSError:  # git is not installed.
            return None

    def nearest_traces(self) -> Path:
        """Return the default trace folder here, or in the nearest parent up to the root."""
        for folder in (self.here, *self.here.parents):
            traces = folder / DEFAULT_FOLDER
            if folder.is_relative_to(self.root) and traces.exists():
                return Path(os.path.relpath(traces))
        raise KcojitError(f"there is no trace in {DEFAULT_FOLDER}. {RECORD_HINT}")


class JobFiles:
    """The trace files of one job. A new run of the job replaces these files and no others."""

    def __init__(self, folder: Path, job: str) -> None:
        self._folder = folder
        self._prefix = f"trace-{zlib.crc32(os.fsencode(job)):08x}-"

    @property
    def recorded(self) -> str:
        """The pattern for recorded files. Each process replaces the last `*` with twelve random digits."""
        return str(self._folder.absolute() / f"{self._prefix}*.jsonl.gz")

    @property
    def imported(self) -> Path:
        return self._folder / f"{self._prefix}imported.json.gz"

    def existing(self) -> list[Path]:
        digits = "[0-9a-f]" * 12
        paths = list(self._folder.glob(f"{self._prefix}{digits}.jsonl.gz"))
        paths += self._folder.glob(self.imported.name)
        return sorted(paths)

    def make_folder(self) -> None:
        """Make sure that the folder is writable. A full disk raises OSError, as it is not a usage error."""
        try:
            if not self._folder.exists():
                _make_ignored_folder(self._folder)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            if error.errno in _DISK_FULL_ERRORS:
                raise
            raise KcojitError(
                f"cannot write traces into {self._folder}: {error.strerror}. Give --output a writable folder."
            ) from error


def enclosing_repository(start: Path) -> Repository | None:
    """Return the repository whose work tree holds this folder, without running git."""
    for root in (start, *start.parents):
        git_dir = root / ".git"
        link = _read_text(git_dir)
        is_link = link.startswith("gitdir: ")  # A linked worktree or a submodule.
        if is_link:
            git_dir = (root / link.removeprefix("gitdir: ")).resolve()
        if _read_text(git_dir / "HEAD"):
            common_dir = git_dir / _read_text(git_dir / "commondir")
            return Repository(root, git_dir, common_dir.resolve())
        if is_link:  # The git folder is out of reach, for example outside a container.
            return Repository(root, git_dir, git_dir)
    return None


def read_head(repository: Repository) -> str | None:
    """Return the commit that is checked out, or None if there is none or the refs are in a reftable."""
    value = _read_text(repository.git_dir / "HEAD")
    for _ in range(MAX_SYMBOLIC_REFS):
        if not value.startswith("ref: "):
            break
        name = value.removeprefix("ref: ")
        value = _read_text(repository.common_dir / name) or _packed_ref(repository, name)
    return value if _COMMIT.fullmatch(value) else None


def list_files(working_dir: WorkingDir) -> dict[str, object]:
    """Return the root, the paths that git tracks, and the untracked paths that it does not ignore."""
    tracked, untracked = _project_files(working_dir)
    return {"root": str(working_dir.root), "tracked": tracked, "untracked": untracked}


def _project_files(working_dir: WorkingDir) -> tuple[list[str], list[str]]:
    """Return the tracked and the untracked paths. Without git, every file counts as tracked."""
    root = working_dir.root
    if working_dir.work_tree is None:
        return _walk(root, root), []
    try:
        tracked = _ls_files(working_dir.work_tree, "--cached")
        untracked = _ls_files(working_dir.work_tree, "--others", "--exclude-standard")
    except (GitError, OSError):
        return _walk(root, root), []

    prefix = "" if working_dir.here == root else f"{working_dir.relative_path}/"
    if not any(path.startswith(prefix) for path in tracked + untracked):
        # The project is in a folder that the enclosing repository ignores.
        tracked += _walk(working_dir.here, root)
    return tracked, untracked


def _ls_files(repository: Repository, *options: str) -> list[str]:
    listing = repository.text("--work-tree=.", "ls-files", "-z", *options)
    return [path.removesuffix("/") for path in listing.split("\0") if path]


def _walk(start: Path, root: Path) -> list[str]:
    """List the files under `start`, relative to `root`. Skip hidden folders and installed packages."""
    paths: list[str] = []
    for folder, subfolders, files in os.walk(start):
        if len(paths) > MAX_WALKED_FILES:
            break
        if Path(folder) != start and _VIRTUAL_ENV_MARKERS.intersection(subfolders + files):
            subfolders.clear()
            continue
        subfolders[:] = sorted(filter(_may_hold_source, subfolders))
        relative = Path(folder).relative_to(root)
        for name in files:
            paths.append((relative / name).as_posix())
    return paths


def _may_hold_source(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name not in _NON_SOURCE_FOLDERS


def _git_accepts(repository: Repository) -> bool:
    env = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
    try:
        result = subprocess.run(["git", "rev-parse"], cwd=repository.root, env=env, capture_output=True)
    except OSError:
        return False
    return result.returncode == 0


def _packed_ref(repository: Repository, name: str) -> str:
    for line in _read_text(repository.common_dir / "packed-refs").split("\n"):
        commit, _, ref = line.partition(" ")
        if ref == name:
            return commit
    return ""


def _read_text(path: Path) -> str:
    """Return a file's stripped text, or an empty string if it cannot be read."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except (OSError, ValueError):
        return ""


def _make_ignored_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    gitignore = folder / ".gitignore"
    try:
        gitignore.write_text("*\n")
    except OSError:
        # Only a new folder gets a .gitignore, so let the next run start again.
        gitignore.unlink(missing_ok=True)
        folder.rmdir()
        raise
