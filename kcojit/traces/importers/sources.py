"""Finding the project's file behind a path that a tool wrote, and checking its line numbers."""

import filecmp
import os
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath, PureWindowsPath

from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from kcojit.files import normalize_path
from kcojit.recorder.safe_names import Source, is_source
from kcojit.recorder.source import functions_in, installed_path
from kcojit.traces.working_dir import MAX_WALKED_FILES, WorkingDir

MAX_SOURCE_BYTES = 8 * 2**20

# A file is left out whole if at least this many, and this share, of its covered lines are wrong.
MIN_WRONG_LINES = 2
MIN_WRONG_SHARE = 0.1

_COMMENT_TOKEN = re.compile(r"Token\.Comment(?!\.Preproc)")
_MAYBE_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|^[ \t]*(?://|#|--|;|%|!)", re.S | re.M)


class Sources:
    """The project's files. Paths are relative to the root."""

    def __init__(self, working_dir: WorkingDir) -> None:
        self._here = working_dir.here
        self._repository = working_dir.repository
        self.root = working_dir.root
        self._packages: dict[Path, Path] = {}
        self._candidates: dict[tuple[str, Path], list[str]] = {}

    def path_of(self, given: str, report: Path) -> str | None:
        """Return the path from the root for a path in this report, or None for another project's file.

        The relative path of a file that cannot be found is kept.
        """
        path = normalize_path(given)
        if "node_modules/" in path or "\0" in path:
            return None
        found = self.existing(given, report)
        if found:
            return found
        is_relative = not PureWindowsPath(path).anchor and not path.startswith("../")
        if is_relative and not installed_path(f"/{path}"):
            return path
        return None

    def existing(self, given: str, report: Path) -> str | None:
        """Return the project's file that this report means by the path, if there is exactly one."""
        package = self._package_of(report)
        if (given, package) not in self._candidates:
            self._candidates[given, package] = self._find(normalize_path(given), package)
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
        installed = installed_path(f"/{path}")
        if installed:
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
                same_names = self._at_end_of(path, [self.root])
                return [name for name in same_names if filecmp.cmp(self.root / name, file, shallow=False)]
        return self._ending_in(path.rpartition("../")[2]) or self._at_end_of(path, starts)

    def _choose(self, paths: list[str], report: Path) -> str | None:
        """Of several files, take the one in the report's package, or in a folder that its path names."""
        for folder in (self._package_of(report), self._here):
            if len(paths) > 1:
                paths = [path for path in paths if (self.root / path).is_relative_to(folder)] or paths
        if len(paths) > 1:
            names = {*Path(os.path.relpath(report, self.root)).parent.parts, report.stem}
            shared = {path: len(names.intersection(path.split("/")[:-1])) for path in paths}
            best = max(shared.values())
            paths = [path for path in paths if shared[path] == best]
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
        folders: set[Path] = set()
        for path in self.code_paths:
            folders.update(Path(path).parents)
        return {self.root / folder for folder in folders}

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


@dataclass
class LineCheck:
    """The covered lines that fit the source, and the files in which some did not."""

    kept: dict[str, set[int]] = field(default_factory=dict)
    past_end: list[str] = field(default_factory=list)  # Files that lost lines past their end.
    not_code: list[str] = field(default_factory=list)  # Files that lost comments and blank lines.
    misnumbered: list[str] = field(default_factory=list)  # Files that were left out whole.


def check_lines(covered: dict[str, set[int]], run_as_python: set[str], sources: Sources) -> LineCheck:
    """Check the lines that any test ran against the source. A file that cannot be read keeps them all."""
    check = LineCheck()
    for path, lines in sorted(covered.items()):
        content = sources.read(path)
        if content is None:
            check.kept[path] = lines
            continue
        rows = [row.decode(errors="replace") for row in content.splitlines()]
        past_end = {line for line in lines if line > len(rows)}
        comments = _lines_without_code(path, rows, lines - past_end)
        kept = lines - past_end - comments
        # Tools credit a module's own code to line 1, whatever is there.
        past_end.discard(1)
        wrong = past_end | (_isolated(comments, lines) - {1})

        is_python = PurePosixPath(path).suffix in (".py", ".pyw", "")
        is_template = path in run_as_python and not is_python and not functions_in(content)
        has_many_wrong = len(wrong) >= max(MIN_WRONG_LINES, MIN_WRONG_SHARE * len(lines))
        if is_template or has_many_wrong or (past_end and not is_source(path)):
            check.misnumbered.append(path)
            continue
        check.kept[path] = kept
        if past_end:
            check.past_end.append(path)
        if (lines & comments) - {1}:
            check.not_code.append(path)
    return check


def _lines_without_code(path: str, rows: list[str], covered: set[int]) -> set[int]:
    """Return the file's blank lines and comments, or nothing if no covered line can be one."""
    text = "\n".join(rows) + "\n"
    blank = {number for number, row in enumerate(rows, 1) if not row.strip()}
    if covered.isdisjoint(blank) and covered.isdisjoint(_possible_comments(text)):
        return set()  # Lexing is slow, and most files end here.
    try:
        lexer = get_lexer_for_filename(path, text, stripnl=False)
    except ClassNotFound:
        return blank

    without_code = set(range(1, len(rows) + 1))
    line = 1
    for token, value in lexer.get_tokens(text):
        is_code = not _COMMENT_TOKEN.match(str(token))
        for offset, piece in enumerate(value.split("\n")):
            if is_code and piece.strip():
                without_code.discard(line + offset)
        line += value.count("\n")
    return without_code


def _possible_comments(text: str) -> set[int]:
    lines: set[int] = set()
    line = 1
    position = 0
    for match in _MAYBE_COMMENT.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        lines.update(range(line, line + match[0].count("\n") + 1))
    return lines


def _isolated(comments: set[int], covered: set[int]) -> set[int]:
    """Return the covered comments that are not part of a covered block.

    V8 reports whole blocks with their comments, which is no sign of wrong numbers.
    """
    isolated: set[int] = set()
    for first in comments:
        if first - 1 in comments:
            continue
        last = first
        while last + 1 in comments:
            last += 1
        run = set(range(first, last + 1))
        if not run <= covered or covered.isdisjoint((first - 1, last + 1)):
            isolated |= run & covered
    return isolated
