"""The project's source files: their checksums and functions, and the words that a name may use."""

from __future__ import annotations

import _ast
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from json import loads
from pathlib import Path

from .path_filter import compile_quietly
from .path_filter import installed_path as installed_path
from .safe_names import Source, is_source, safe_prefix

LISTING_FILE = "files.json"  # `kcojit trace` writes it, just before it starts the command.

_WORD = re.compile(r"\w+")


def checksum(source: bytes) -> int:
    """Return a checksum that is the same for a checkout on any system."""
    return zlib.crc32(source.replace(b"\r\n", b"\n"))


def functions_in(source: bytes) -> list[tuple[str, int, int]]:
    """Return each function's qualified name, first line and last line."""
    tree = compile_quietly(source, _ast.PyCF_ONLY_AST)
    try:
        return list(_functions_under(tree, ""))
    except RecursionError:
        return []


class ProjectSource(Source):
    """The project's files as they were before the run, against which names are checked for values."""

    def __init__(self, root: Path, home: Path) -> None:
        self._root = root
        self._started = (home / LISTING_FILE).stat().st_mtime
        listing = loads((home / LISTING_FILE).read_bytes())
        self._tracked = set(listing["tracked"])
        self._untracked = set(listing["untracked"])
        # Outside a repository, pytest's root folder may be above the folder that was listed.
        self._is_complete = Path(listing["root"]) == root
        if not self._is_complete:
            prefix = Path(listing["root"]).relative_to(root).as_posix()
            self._tracked = {f"{prefix}/{path}" for path in self._tracked}
        paths = sorted(self._tracked | self._untracked)
        self._folders: set[str] = set()
        for path in paths:
            while "/" in path:
                path = path.rpartition("/")[0]
                self._folders.add(path)
        self._words_by_file: dict[str, set[str]] = {}
        self._entries_by_folder: dict[Path, dict[str, str]] = {}
        self.defining_files: Iterable[str] = ()  # Their words count too, for the name that is being checked.
        # An untracked file's name counts only once `is_listed` has seen that the run did not write it.
        super().__init__(self._read(paths), sorted(self._tracked))

    def has_word(self, word: str) -> bool:
        return any(word in self._words_of(file) for file in self.defining_files) or super().has_word(word)

    def defines(self, word: str, files: Iterable[str]) -> bool:
        """Return whether the word is in one of these source files, or in the project's source."""
        self.defining_files = files
        try:
            return self.has_word(word)
        finally:
            self.defining_files = ()

    def is_listed(self, path: str) -> bool:
        """Return whether git tracks the file or would add it, and it is not the run's own work."""
        if not self._is_complete:
            return not self.is_new(self._root / path)
        while path:  # A submodule is listed as one entry.
            if path in self._tracked:
                return True
            if path in self._untracked:
                return not self.is_new(self._root / path)
            path = path.rpartition("/")[0]
        return False

    def is_new(self, file: Path) -> bool:
        try:
            return file.is_file() and file.stat().st_mtime > self._started
        except OSError:
            return True

    def is_generated(self, file: Path) -> bool:
        """Return whether the run wrote this file, other than by installing a package."""
        if not self.is_new(file) or "site-packages" in file.parts:
            return False
        is_inside = file.is_relative_to(self._root)
        return not (is_inside and self.is_listed(file.relative_to(self._root).as_posix()))

    def safe_path(self, path: str) -> str:
        """Return the path from the root, with each part that may be made from a value cut and numbered."""
        if self.is_listed(path):
            return path
        parts = path.split("/")
        safe = []
        for count, part in enumerate(parts):
            if "/".join(parts[: count + 1]) in self._folders:
                safe.append(part)
            else:
                safe.append(self.safe_entry(self._root.joinpath(*parts[:count]), part))
        return "/".join(safe)

    def safe_entry(self, folder: Path, name: str) -> str:
        """Number a name by its place in the folder, which is the same whichever tests are selected."""
        if self._is_known(name):
            return name
        entries = self._entries_by_folder.setdefault(folder, {})
        if name not in entries:
            siblings = []
            with suppress(OSError):
                siblings = sorted(entry.name for entry in folder.iterdir())
            for sibling in (*siblings, name):
                if sibling not in entries and sibling != "__pycache__" and not self._is_known(sibling):
                    entries[sibling] = f"{safe_prefix(sibling, self)}*[{len(entries)}]"
        return entries.get(name, name)

    def _is_known(self, name: str) -> bool:
        stem = name.removesuffix(".py")
        return stem in ("__init__", "conftest") or self.has_word(stem) or self.has_string(name)

    def _words_of(self, file: str) -> set[str]:
        if file not in self._words_by_file:
            self._words_by_file[file] = set()
            if not self.is_generated(Path(file)):
                self._words_by_file[file].update(_WORD.findall(_text_of(Path(file))))
        return self._words_by_file[file]

    def _read(self, paths: list[str]) -> Iterator[str]:
        for path in sorted(filter(is_source, paths), key=lambda path: "test" not in path):
            if self.is_listed(path):
                yield _text_of(self._root / path)


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_bytes().decode(errors="replace")
    return ""


def _functions_under(parent: _ast.AST, prefix: str) -> Iterator[tuple[str, int, int]]:
    for block in ("body", "handlers", "cases", "orelse", "finalbody"):
        for node in getattr(parent, block, ()):
            if isinstance(node, (_ast.FunctionDef, _ast.AsyncFunctionDef)):
                yield prefix + node.name, node.lineno, node.end_lineno or node.lineno
                yield from _functions_under(node, f"{prefix}{node.name}.<locals>.")
            elif isinstance(node, _ast.ClassDef):
                yield from _functions_under(node, f"{prefix}{node.name}.")
            else:
                yield from _functions_under(node, prefix)
