"""Finding the project's file behind a path that a tool wrote, perhaps on another machine."""

import filecmp
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

from kcojit.traces.recorder.sieve import installed_path
from kcojit.traces.site import Site

_MOST_WALKED = 200_000


class Sources:
    def __init__(self, site: Site) -> None:
        self._here, self._repository, self.root = site.here, site.repository, site.root
        self._paths: dict[str, str | None] = {}

    def path_of(self, given: str) -> str | None:
        """The path from the root, or None for someone else's file. A missing file's relative path is kept."""
        if given not in self._paths:
            path = _tidy(given)
            is_local = not PureWindowsPath(path).anchor and not path.startswith("../")
            is_ours = "node_modules/" not in path and "\0" not in path
            is_kept = is_local and not installed_path(f"/{path}")
            self._paths[given] = (self._find(path) or (path if is_kept else None)) if is_ours else None
        return self._paths[given]

    def holds(self, path: str) -> bool:
        return os.path.isfile(self.root / path)  # noqa: PTH113 (this one never raises)

    def _find(self, path: str) -> str | None:
        """Only a file that exists."""
        if installed := installed_path(f"/{path}"):
            return self.ending_in(installed)
        for start in (self._here, self.root):
            if self.holds(str(start / path)):
                file = (start / path).resolve()
                if file.is_relative_to(self.root):
                    return file.relative_to(self.root).as_posix()
                twin = self._at_end_of(path)  # Another checkout, or a system header by the same name.
                return twin if twin and filecmp.cmp(self.root / twin, file, shallow=False) else None
        return self.ending_in(path.rpartition("../")[2]) or self._at_end_of(path)

    def ending_in(self, tail: str) -> str | None:
        """The file whose path ends so, as a Java class's does. Of several, the nearest to this folder."""
        found = [path for path in self._by_name[posixpath.basename(tail)] if f"/{path}".endswith(f"/{tail}")]
        if found[1:]:
            found = [path for path in found if (self.root / path).is_relative_to(self._here)]
        if found[1:]:
            found = [path for path in found if self.root / path == self._here / tail]
        return found[0] if len(found) == 1 else None

    def _at_end_of(self, foreign: str) -> str | None:
        found = [path for path in self._by_name[posixpath.basename(foreign)] if foreign.endswith(f"/{path}")]
        return max(found, key=len, default=None)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self._listing():
            by_name[posixpath.basename(path)].append(path)
        return by_name

    def _listing(self) -> Iterator[str]:
        if self._repository:
            options = "--cached", "--others", "--exclude-standard", "--deduplicate", "-z"
            paths = self._repository.text("ls-files", *options).split("\0")
            return filter(self.holds, paths)
        files = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        return (file.relative_to(self.root).as_posix() for file in islice(files, _MOST_WALKED))


def _tidy(path: str) -> str:
    return posixpath.normpath(path.removeprefix("file://").replace("\\", "/"))
