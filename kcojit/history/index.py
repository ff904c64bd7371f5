"""Who touched which file, and when: all that the metrics need to know about the past."""

from array import array
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from kcojit.arrays import Arrays, distinct, growable, view
from kcojit.fix_patterns import compile_pattern
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit
from kcojit.history.graph import Ancestors, CommitGraph, InvertedIndex, key_of
from kcojit.history.walk import SubtreeMove
from kcojit.wording import DAY, YEAR

_FIXES_RECALLED = 50  # Per file. More would cost time, and only confirm that it is fault-prone.


class FileMetrics(NamedTuple):
    idle_days: float
    fixes: float  # Each counts half as much for every year since.
    recent_fixes: list[int]  # The positions of those in the last year.


_NEW = FileMetrics(0, 0, [])


class IndexEntry(NamedTuple):
    """A commit in the ledger's own terms."""

    position: int
    author: int
    areas: list[int]
    files: list[int | None]  # None for a new one.


class HistoryMetrics(NamedTuple):
    """What a commit's ancestors did: to its files, and by its author."""

    files: list[FileMetrics]
    ndev: int
    nuc: int
    exp: int
    rexp: float
    sexp: int


class HistoryIndex:
    """Entries, not totals, so that any commit can be measured against its own ancestors alone."""

    def __init__(self, fix_patterns: Sequence[str] = ()) -> None:
        self.fix_patterns = fix_patterns  # Kept here, so that later commits are told apart as these were.
        self.graph = CommitGraph()
        self._authors = array("i")  # By position: that of the author's first commit.
        self._by_author = InvertedIndex()
        self._by_author_and_area = InvertedIndex()
        # A file has a number that outlives its renames. These two tell when each path took which number.
        self._naming_commits = InvertedIndex()
        self._named_files = InvertedIndex()
        self._by_file = InvertedIndex()
        self._fixes_by_file = InvertedIndex()
        self._file_count = 0

    def enter(
        self,
        commit: Commit,
        changes: Sequence[FileChange],
        *,
        is_fix: bool,
        moves: Sequence[SubtreeMove] = (),
    ) -> IndexEntry:
        """Record a commit after its parents, unless it is known."""
        known = self.graph.position(commit.id)
        position = self.graph.add(commit) if known is None else known
        entry = IndexEntry(
            position,
            author=key_of(commit.author),
            areas=[key_of(commit.author, area) for area in {area_of(change.path) for change in changes}],
            files=[
                self._file_at(change.old_path, position) if change.old_blob else None for change in changes
            ],
        )
        if known is not None:
            return entry
        if commit.is_merge:
            self._authors.append(position)
            self._enter_moves(commit, position, moves)
            return entry
        own = self._by_author[entry.author]
        own.append(position)
        self._authors.append(own[0])
        for area in entry.areas:
            self._by_author_and_area[area].append(position)
        for change, file in zip(changes, entry.files, strict=True):
            takes_name = file is None or change.path != change.old_path
            if file is None:
                file = self._file_count
                self._file_count += 1
            if takes_name:
                self._name(change.path, file, position)
            self._by_file[file].append(position)
            if is_fix:
                self._fixes_by_file[file].append(position)
        return entry

    def _enter_moves(self, merge: Commit, position: int, moves: Sequence[SubtreeMove]) -> None:
        """Let each file keep its number under the path that the merge gives it."""
        if not moves:
            return
        files: dict[str, int] = {}
        for parent in merge.parents:
            if (parent_position := self.graph.position(parent)) is None:
                continue
            for move in moves:
                file = self._file_at(move.old_path, parent_position, inclusive=True)
                if file is None:
                    continue
                if move.parent == parent:
                    files.setdefault(move.path, file)
                elif move.old_path != move.path:
                    # Another parent's file of the same name stays where it is.
                    files.setdefault(move.old_path, file)
        for path, file in files.items():
            if self._file_at(path, position) != file:
                self._name(path, file, position)

    def _name(self, path: str, file: int, position: int) -> None:
        self._naming_commits[key_of(path)].append(position)
        self._named_files[key_of(path)].append(file)

    def past(self, entry: IndexEntry) -> HistoryMetrics:
        earlier, times = self.graph.ancestors(entry.position), self.graph.times
        now = times[entry.position]
        file_commits = earlier.among([self._by_file[file] for file in entry.files if file is not None])
        own = earlier.among([self._by_author[entry.author]])
        years = (now + YEAR - np.minimum(view(times).take(own), now)) // YEAR  # Counting from one.
        return HistoryMetrics(
            files=[_NEW if file is None else self._file_past(file, earlier, now) for file in entry.files],
            ndev=len(distinct(view(self._authors).take(file_commits))),
            nuc=len(file_commits),
            exp=len(own),
            rexp=float(np.add.reduce(1 / years)),
            sexp=len(earlier.among([self._by_author_and_area[area] for area in entry.areas])),
        )

    def _file_past(self, file: int, earlier: Ancestors, now: int) -> FileMetrics:
        times = self.graph.times
        last_change = next(filter(earlier.has, reversed(self._by_file[file])), None)
        fixes, recent = 0.0, []
        for fix in islice(filter(earlier.has, reversed(self._fixes_by_file[file])), _FIXES_RECALLED):
            age = (now - times[fix]) / YEAR
            fixes += 0.5**age if age > 0 else 1
            if age < 1:
                recent.append(fix)
        return FileMetrics(
            0 if last_change is None else max(now - times[last_change], 0) / DAY, fixes, recent
        )

    def _file_at(self, path: str, position: int, *, inclusive: bool = False) -> int | None:
        """The number of the file that the commit at `position` found there or, if `inclusive`, left there.

        None if nobody had named it.
        """
        earlier, name = self.graph.ancestors(position), key_of(path)
        for named_at, file in zip(
            reversed(self._naming_commits[name]), reversed(self._named_files[name]), strict=False
        ):
            if earlier.has(named_at) or (inclusive and named_at == position):
                return file
        return None

    def pack(self) -> Arrays:
        return {
            **self.graph.pack(),
            "fix_patterns": np.array(self.fix_patterns, np.str_),
            "authors": view(self._authors).copy(),
            **self._by_author.pack("by_author"),
            **self._by_author_and_area.pack("by_author_and_area"),
            **self._naming_commits.pack("naming_commits"),
            **self._named_files.pack("named_files"),
            **self._by_file.pack("by_file"),
            **self._fixes_by_file.pack("fixes_by_file"),
        }

    @classmethod
    def unpack(cls, arrays: Arrays) -> "HistoryIndex":
        """Raises KeyError, TypeError or ValueError if the arrays are not what `pack` made."""
        patterns = arrays["fix_patterns"].astype(np.str_).tolist()
        history_index = cls([compile_pattern(pattern).pattern for pattern in patterns])
        history_index.graph = CommitGraph.unpack(arrays)
        commits = len(history_index.graph)
        history_index._authors = growable(arrays["authors"], "i")
        if len(history_index._authors) != commits:
            raise ValueError("its authors do not match its commits")
        history_index._file_count = len(arrays["by_file.keys"])
        history_index._by_author = InvertedIndex.unpack(arrays, "by_author", below=commits)
        history_index._by_author_and_area = InvertedIndex.unpack(arrays, "by_author_and_area", below=commits)
        history_index._naming_commits = InvertedIndex.unpack(arrays, "naming_commits", below=commits)
        history_index._named_files = InvertedIndex.unpack(
            arrays, "named_files", below=history_index._file_count
        )
        history_index._by_file = InvertedIndex.unpack(arrays, "by_file", below=commits)
        history_index._fixes_by_file = InvertedIndex.unpack(arrays, "fixes_by_file", below=commits)
        return history_index


def area_of(path: str) -> str:
    """The top-level directory. The root counts as one."""
    top, slash, _ = path.partition("/")
    return top if slash else ""
