"""Where a command runs. Tracing and diagnosing need no repository. This imports only the standard library."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.repository import GitError, Repository
from kcojit.git.revisions import find_commit
from kcojit.traces import DEFAULT_FOLDER
from kcojit.traces.git_folder import enclosing_repository, read_head

# A git hook or an outer script leaves these behind. They may be about another repository.
_LOCATION_VARIABLES = (
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)


@dataclass(frozen=True)
class Site:
    here: Path
    repository: Repository | None  # None also if git is missing, or does not trust the repository's owner.
    work_tree: Repository | None = None  # The repository that holds `here`, whatever git says.

    @classmethod
    def current(cls) -> "Site":
        here = Path.cwd().resolve()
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
