"""Where a command runs. Tracing and diagnosing need no repository. This imports only the standard library."""

import os
from dataclasses import dataclass
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.repository import GitError, Repository
from kcojit.git.revisions import find_commit
from kcojit.traces import DEFAULT_FOLDER


@dataclass(frozen=True)
class Site:
    here: Path
    repository: Repository | None

    @classmethod
    def current(cls) -> "Site":
        here = Path.cwd().resolve()
        try:
            return cls(here, Repository.discover(here))
        except GitError:
            return cls(here, None)

    @property
    def root(self) -> Path:
        """Where a trace's paths start."""
        return self.repository.root if self.repository else self.here

    @property
    def way_from_root(self) -> str:
        return Path(os.path.relpath(self.here, self.root)).as_posix()

    @property
    def commit(self) -> str | None:
        return find_commit(self.repository, "HEAD") if self.repository else None

    def nearest_traces(self) -> Path:
        for folder in (self.here, *self.here.parents):
            if folder.is_relative_to(self.root) and (folder / DEFAULT_FOLDER).exists():
                return Path(os.path.relpath(folder / DEFAULT_FOLDER))
        raise KcojitError(f"there is no trace in {DEFAULT_FOLDER}. Record one with 'kcojit trace -- pytest'.")
