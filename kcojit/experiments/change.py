"""What the checkout changes since its base, committed or not. Reading it modifies nothing."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kcojit.git.repository import Repository
from kcojit.git.work_tree import list_files
from kcojit.traces.reruns import MAX_COMMITS, BranchCommit

_SYMLINK, _SUBMODULE, _ABSENT = 0o120000, 0o160000, 0

_LOCK_FILE = re.compile(
    r"""
    (^|/)( [^/]*(requirements|constraints)[^/]*\.(txt|in) | requirements/[^/]+\.(txt|in)
         | environment[^/]*\.ya?ml | Pipfile | [^/]+\.lock | pylock[^/]*\.toml
         | package-lock\.json | pnpm-lock\.yaml | go\.(mod|sum) | [^/]+\.lockfile | libs\.versions\.toml
         | \.(python|node)-version | \.nvmrc )$
    """,
    re.VERBOSE,
)
_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(cfg|py)|tox\.ini|package\.json|pom\.xml|build\.gradle(\.kts)?)$"
)
# A manifest also holds the project's own version and its tools' settings. These lines name a package.
_REQUIREMENT = re.compile(
    rb"""
      \w\]?\s*(==|>=|<=|~=|!=|<|>)\s*\d                                  # name>=1.2
    | ^\s*"?(?!version\b|\w*version"?\s*[:=])[@\w./-]+"?\s*[:=]\s*(\{.*)?"[\^~]?\d+\.[\d*x]   # "name": "^1.2"
    | ^\s*["'][a-z][\w.-]*(\[[\w,-]+\])?["'],?\s*$ | dependencies | install_requires
    | <(artifactId|[\w.-]*version)> | [\w.-]+:[\w.-]+:\d
    """,
    re.VERBOSE,
)


class Content(NamedTuple):
    """One version of a file. For a symbolic link, `data` is its target."""

    data: bytes
    is_executable: bool = False
    is_symlink: bool = False


Files = dict[str, Content | None]  # By path. None stands for a file that does not exist.


@dataclass(frozen=True, eq=False)
class FileVersions:
    old_path: str
    path: str
    old: Content | None
    new: Content | None

    @property
    def changes_dependencies(self) -> bool:
        if _LOCK_FILE.search(self.path):
            return True
        if not _MANIFEST.search(self.path):
            return False
        old_lines = set(self.old.data.splitlines() if self.old else ())
        new_lines = set(self.new.data.splitlines() if self.new else ())
        return any(_REQUIREMENT.search(line) for line in old_lines ^ new_lines)


@dataclass(frozen=True)
class Change:
    repository: Repository
    base: str
    files: list[FileVersions]
    submodules: list[str]  # Those that point at another commit. They cannot be undone.
    commits: list[BranchCommit]  # Oldest first, without merges. A very long branch has none.
    has_uncommitted_changes: bool

    def files_at(self, commit: str) -> Files:
        """Return what must be written over the checkout's files to get those of `commit`."""
        files: Files = {}
        for entry in _diff_to_checkout(self.repository, commit, "--no-renames"):
            if entry.old_mode != _SUBMODULE:
                current = read_content(self.repository.root / entry.path)
                files[entry.path] = _read_committed(self.repository, entry, current)
        tracked = set(list_files(self.repository, "--cached"))
        for file in self.files:
            if file.path not in tracked:
                files.setdefault(file.path, None)
        return files

    def ignored_among(self, paths: Collection[str]) -> list[str]:
        """Return those of `paths` that git ignores. Such a file may have been built from a changed one."""
        if not paths:
            return []
        return sorted(
            set(paths) - set(list_files(self.repository, "--cached", "--others", "--exclude-standard"))
        )


class _DiffEntry(NamedTuple):
    old_mode: int
    new_mode: int
    old_blob: str
    old_path: str
    path: str


def read_change(
    repository: Repository, base: str, untracked: Collection[str], before_tests: Files | None = None
) -> Change:
    """What the tests wrote is no part of the change, so `untracked` is listed before they run.

    `before_tests` holds the files that they overwrote.
    """
    files, submodules = _changed_files(repository, base, untracked, before_tests or {})
    uncommitted, _ = _changed_files(repository, "HEAD", untracked, before_tests or {})
    return Change(repository, base, files, submodules, _commits_since(repository, base), bool(uncommitted))


def modified_files(repository: Repository) -> Files:
    """Return the committed version of each tracked file that has uncommitted changes."""
    files: Files = {}
    for entry in _diff_to_checkout(repository, "HEAD", "--no-renames"):
        if _SUBMODULE not in (entry.old_mode, entry.new_mode):
            new = read_content(repository.root / entry.path)
            old = _read_committed(repository, entry, new)
            if old != new:
                files[entry.path] = old
    return files


def read_content(path: Path) -> Content | None:
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Content(os.fsencode(path.readlink()), is_symlink=True)
    return Content(path.read_bytes(), bool(mode & stat.S_IXUSR)) if stat.S_ISREG(mode) else None


def _changed_files(
    repository: Repository, commit: str, untracked: Collection[str], before_tests: Files
) -> tuple[list[FileVersions], list[str]]:
    files, submodules = {}, []
    for path in untracked:
        files[path] = FileVersions(path, path, None, read_content(repository.root / path))
    for entry in _diff_to_checkout(repository, commit, "--find-renames"):
        if _SUBMODULE in (entry.old_mode, entry.new_mode):
            submodules.append(entry.path)
            continue
        new = before_tests.get(entry.path, read_content(repository.root / entry.path))
        old = _read_committed(repository, entry, new)
        files[entry.path] = FileVersions(entry.old_path, entry.path, old, new)
    # Git also lists a file whose time alone has changed, unless it may rewrite the index.
    changed = [file for file in files.values() if file.old != file.new or file.old_path != file.path]
    return sorted(changed, key=lambda file: file.path), submodules


def _diff_to_checkout(repository: Repository, commit: str, renames: str) -> Iterator[_DiffEntry]:
    output = repository.text(
        "diff-index", "--raw", "-z", "--no-abbrev", "--ignore-submodules=dirty", renames, commit, "--"
    )
    fields = iter(output.split("\0")[:-1])
    for summary in fields:
        old_mode, new_mode, old_blob, _, status = summary.removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if status.startswith("R") else old_path
        yield _DiffEntry(int(old_mode, 8), int(new_mode, 8), old_blob, old_path, path)


def _read_committed(repository: Repository, entry: _DiffEntry, current: Content | None) -> Content | None:
    """Return the committed version as it would be in the checkout, where the file is now `current`."""
    if entry.old_mode == _ABSENT:
        return None
    if entry.old_mode == _SYMLINK:
        return Content(repository.run("cat-file", "blob", entry.old_blob), is_symlink=True)
    is_executable = bool(entry.old_mode & stat.S_IXUSR)
    if current and _blob_id(current.data) == entry.old_blob:  # In a copied checkout, git lists every file.
        return Content(current.data, is_executable)

    path_option = f"--path={entry.old_path}"
    data = repository.run("cat-file", "--filters", path_option, entry.old_blob)
    if current and (b"\r\n" in data) != (b"\r\n" in current.data):
        # Where git converts line endings, the file may have either kind, and that is no change.
        converted = _with_other_line_endings(data)
        if repository.text("hash-object", path_option, "--stdin", stdin=converted) == entry.old_blob:
            data = converted
    return Content(data, is_executable)


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _with_other_line_endings(data: bytes) -> bytes:
    if b"\r\n" in data:
        return data.replace(b"\r\n", b"\n")
    return data.replace(b"\n", b"\r\n")


def _commits_since(repository: Repository, base: str) -> list[BranchCommit]:
    options = ("--no-merges", "--topo-order", "--reverse", "--parents", f"--max-count={MAX_COMMITS + 1}")
    lines = [
        line.split() for line in repository.text("rev-list", *options, f"{base}..HEAD", "--").splitlines()
    ]
    if len(lines) > MAX_COMMITS or any(len(ids) != 2 for ids in lines):
        return []
    return [BranchCommit(id, parent) for id, parent in lines]
