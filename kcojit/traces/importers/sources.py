"""The project's files, and which of them a tool meant by a path, perhaps written on another machine."""

import filecmp
import os
import posixpath
from collections import defaultdict
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

from kcojit.traces.recorder.safe_names import Source, is_source
from kcojit.traces.recorder.sieve import installed_path
from kcojit.traces.site import Site

MAX_WALKED_FILES = 200_000
MAX_SOURCE_BYTES = 8 * 2**20


class Sources:
    def __init__(self, site: Site) -> None:
        self._here = site.here
        self._repository = site.repository
        self.root = site.root
        self._packages: dict[Path, Path] = {}
        self._candidates: dict[tuple[str, Path], list[str]] = {}

    def path_of(self, given: str, report: Path) -> str | None:
        """Return the path from the root for a path in this report, or None for another project's file.

        The relative path of a file that cannot be found is kept.
        """
        path = _normalize(given)
        if "node_modules/" in path or "\0" in path:
            return None
        if found := self.existing(given, report):
            return found
        is_relative = not PureWindowsPath(path).anchor and not path.startswith("../")
        return path if is_relative and not installed_path(f"/{path}") else None

    def existing(self, given: str, report: Path) -> str | None:
        """Return the project's file that this report means by the path, if there is exactly one."""
        package = self._package_of(report)
        if (given, package) not in self._candidates:
            self._candidates[given, package] = self._find(_normalize(given), package)
        return self._choose(self._candidates[given, package], report)

    def ending_in(self, tail: str, report: Path) -> str | None:
        """Return the file whose path ends like this, as that of a Python module does."""
        found = self._ending_in(tail)
        package = self._package_of(report)
        exact = [path for path in found if self.root / path == package / tail]
        return self._choose(exact or found, report)

    def holds(self, path: str) -> bool:
        return os.path.isfile(self.root / path)  # noqa: PTH113 (this one never raises)

    def read(self, path: str) -> bytes | None:
        """Return the file's content, or None if it is missing, unreadable or too large."""
        file = self.root / path
        try:
            if self.holds(path) and file.stat().st_size <= MAX_SOURCE_BYTES:
                return file.read_bytes()
        except OSError:
            pass
        return None

    def text(self, path: str) -> str:
        return (self.read(path) or b"").decode(errors="replace")

    @cached_property
    def code_paths(self) -> list[str]:
        """The source files, with those that may hold tests first."""
        return sorted(filter(is_source, self._paths), key=lambda path: "test" not in path.lower())

    @cached_property
    def code(self) -> Source:
        return Source(map(self.text, self.code_paths), self._paths)

    def _find(self, path: str, package: Path) -> list[str]:
        if installed := installed_path(f"/{path}"):
            return self._ending_in(installed)

        # In a monorepo, each package's paths start at its own folder.
        starts = [folder for folder in (package, *package.parents) if folder.is_relative_to(self.root)]
        if self._here.is_relative_to(package):
            starts.insert(0, self._here)
        for start in (*starts, self._here):
            if self.holds(str(start / path)):
                file = (start / path).resolve()
                if file.is_relative_to(self.root):
                    return [file.relative_to(self.root).as_posix()]
                # This is another checkout, or a system header with the same name.
                twins = self._at_end_of(path, [self.root])
                return [twin for twin in twins if filecmp.cmp(self.root / twin, file, shallow=False)]
        return self._ending_in(path.rpartition("../")[2]) or self._at_end_of(path, starts)

    def _choose(self, paths: list[str], report: Path) -> str | None:
        """Of several files, take the one in the report's package, or in a folder that its path names."""
        for folder in (self._package_of(report), self._here):
            if len(paths) > 1:
                paths = [path for path in paths if (self.root / path).is_relative_to(folder)] or paths
        if len(paths) > 1:
            names = {*Path(os.path.relpath(report, self.root)).parent.parts, report.stem}
            shared = {path: len(names.intersection(path.split("/")[:-1])) for path in paths}
            paths = [path for path in paths if shared[path] == max(shared.values())]
        return paths[0] if len(paths) == 1 else None

    def _ending_in(self, tail: str) -> list[str]:
        return [path for path in self._by_name[posixpath.basename(tail)] if f"/{path}".endswith(f"/{tail}")]

    def _at_end_of(self, foreign: str, starts: list[Path]) -> list[str]:
        """Return the file whose path, from one of these folders, is the longest ending of a foreign path."""
        best: list[str] = []
        best_length = 0
        for start in starts:
            for path in self._by_name[posixpath.basename(foreign)]:
                if not (self.root / path).is_relative_to(start):
                    continue
                tail = (self.root / path).relative_to(start).as_posix()
                if foreign.endswith(f"/{tail}") and len(tail) > best_length:
                    best = [path]
                    best_length = len(tail)
        return best

    def _package_of(self, report: Path) -> Path:
        """Return the nearest folder above a report that holds source files."""
        if report not in self._packages:
            folders = (folder for folder in report.resolve().parents if folder in self._code_folders)
            self._packages[report] = next(folders, self._here)
        return self._packages[report]

    @cached_property
    def _code_folders(self) -> set[Path]:
        folders = {Path(path).parent for path in self.code_paths}
        return {self.root / above for folder in folders for above in (folder, *folder.parents)}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self._paths:
            by_name[posixpath.basename(path)].append(path)
        return by_name

    @cached_property
    def _paths(self) -> list[str]:
        if self._repository:
            options = "--cached", "--others", "--exclude-standard", "--deduplicate", "-z"
            return list(filter(self.holds, self._repository.text("ls-files", *options).split("\0")))
        files = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        return [file.relative_to(self.root).as_posix() for file in islice(files, MAX_WALKED_FILES)]


def _normalize(path: str) -> str:
    return posixpath.normpath(path.removeprefix("file://").replace("\\", "/"))
