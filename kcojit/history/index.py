"""The history index: who changed which file, and when. The metrics need nothing else about the past."""

from array import array
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from kcojit.arrays import Arrays, distinct, growable, view
from kcojit.fix_patterns import compile_pattern
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit
from kcojit.history.fix_index import FixIndex
from kcojit.history.graph import Ancestors, CommitGraph, InvertedIndex, key_of
from kcojit.history.walk import SubtreeMove
from kcojit.wording import DAY, YEAR

MAX_FIXES_PER_FILE = 50  # More would cost time, and only confirm that the file is fault-prone.


class FileMetrics(NamedTuple):
    """What a commit's ancestors did to one of its files."""

    idle_days: float
    fixes: float  # The weight of a fix halves every year.
    recent_fixes: list[int]  # The positions of the fixes of the last year.


class HistoryMetrics(NamedTuple):
    """What a commit's ancestors did to its files, and how many of them its author wrote."""

    files: list[FileMetrics]
    ndev: int
    nuc: int
    exp: int
    rexp: float
    sexp: int


class IndexEntry(NamedTuple):
    """A commit as the keys and numbers under which the index looks up its past."""

    ancestors: Ancestors
    time: int
    author: int
    areas: list[int]
    files: list[int | None]  # None for a new file.


class HistoryIndex:
    """Lists of commits by author and by file.

    It keeps lists rather than totals, so that any commit can be measured against only its own ancestors.
    """

    def __init__(self, fix_patterns: Sequence[str] = ()) -> None:
        self.fix_patterns = fix_patterns  # Stored, so that later commits are classified by the same rules.
        self.graph = CommitGraph()
        self.fixes = FixIndex()
        self._authors = array("i")  # For each commit, the position of its author's first commit.
        self._by_author = InvertedIndex()
        self._by_author_and_area = InvertedIndex()
        # A file keeps its number when it is renamed. These two record when each path got which number.
        self._naming_commits = InvertedIndex()
        self._named_files = InvertedIndex()
        self._by_file = InvertedIndex()
        self._fixes_by_file = InvertedIndex()
        self._file_count = 0

    def add(self, commit: Commit, changes: Sequence[FileChange], *, is_fix: bool) -> IndexEntry:
        """Add a commit that is not a merge, after its parent. A known commit is only looked up."""
        position = self.graph.position(commit.id)
        is_new = position is None
        if position is None:
            position = self.graph.add(commit)
        entry = self._entry(commit, changes, self.graph.ancestors(position), self.graph.times[position])
        if is_new:
            self._add_author(entry, position)
            self._add_files(entry, position, changes, is_fix=is_fix)
        return entry

    def add_merge(self, merge: Commit, moves: Sequence[SubtreeMove]) -> None:
        """Add a merge after its parents, unless it is known."""
        if merge.id in self.graph:
            return
        position = self.graph.add(merge)
        self._authors.append(position)
        if moves:
            self._add_moves(merge, position, moves)

    def look_up(self, commit: Commit, changes: Sequence[FileChange]) -> IndexEntry:
        """Return the entry that a new commit would get, without adding it. Its id is not used."""
        parents = self.graph.positions(commit.parents)
        time = self.graph.corrected_time(commit.time, parents)
        return self._entry(commit, changes, self.graph.ancestors_of_child(parents), time)

    def fixes_before(self, commit: Commit, changes: Sequence[FileChange]) -> list[list[int]]:
        """Return for each change the positions of its file's earlier fixes, under any name, newest first."""
        entry = self.look_up(commit, changes)
        fixes = []
        for file in entry.files:
            positions = () if file is None else self._fixes_by_file[file]
            fixes.append(list(filter(entry.ancestors.has, reversed(positions))))
        return fixes

    def metrics(self, entry: IndexEntry) -> HistoryMetrics:
        ancestors, now = entry.ancestors, entry.time
        files = []
        commits_by_file = []
        for file in entry.files:
            if file is None:
                files.append(FileMetrics(0, 0, []))
            else:
                files.append(self._file_metrics(file, ancestors, now))
                commits_by_file.append(self._by_file[file])

        file_commits = ancestors.among(commits_by_file)
        file_authors = view(self._authors).take(file_commits)
        area_commits = ancestors.among([self._by_author_and_area[area] for area in entry.areas])
        own_commits = ancestors.among([self._by_author[entry.author]])
        own_times = np.minimum(view(self.graph.times).take(own_commits), now)
        years = (now + YEAR - own_times) // YEAR  # (own commits,), counted from one.
        return HistoryMetrics(
            files=files,
            ndev=len(distinct(file_authors)),
            nuc=len(file_commits),
            exp=len(own_commits),
            rexp=float(np.add.reduce(1 / years)),
            sexp=len(area_commits),
        )

    def pack(self) -> Arrays:
        return {
            **self.graph.pack(),
            **self.fixes.pack(),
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
        """Reverse `pack`. Raise KeyError, TypeError or ValueError if the arrays are damaged."""
        patterns = arrays["fix_patterns"].astype(np.str_).tolist()
        index = cls([compile_pattern(pattern).pattern for pattern in patterns])
        index.graph = CommitGraph.unpack(arrays)
        index.fixes = FixIndex.unpack(arrays)
        commits = len(index.graph)
        index._authors = growable(arrays["authors"], "i")
        if len(index._authors) != commits:
            raise ValueError("its authors do not match its commits")
        index._file_count = len(arrays["by_file.keys"])
        index._by_author = InvertedIndex.unpack(arrays, "by_author", below=commits)
        index._by_author_and_area = InvertedIndex.unpack(arrays, "by_author_and_area", below=commits)
        index._naming_commits = InvertedIndex.unpack(arrays, "naming_commits", below=commits)
        index._named_files = InvertedIndex.unpack(arrays, "named_files", below=index._file_count)
        index._by_file = InvertedIndex.unpack(arrays, "by_file", below=commits)
        index._fixes_by_file = InvertedIndex.unpack(arrays, "fixes_by_file", below=commits)
        return index

    def _entry(
        self, commit: Commit, changes: Sequence[FileChange], ancestors: Ancestors, time: int
    ) -> IndexEntry:
        areas = set()
        files = []
        for change in changes:
            areas.add(key_of(commit.author, area_of(change.path)))
            if change.old_blob:
                files.append(self._file_number(change.old_path, ancestors))
            else:
                files.append(None)
        return IndexEntry(ancestors, time, key_of(commit.author), list(areas), files)

    def _add_author(self, entry: IndexEntry, position: int) -> None:
        own_commits = self._by_author[entry.author]
        own_commits.append(position)
        self._authors.append(own_commits[0])
        for area in entry.areas:
            self._by_author_and_area[area].append(position)

    def _add_files(
        self, entry: IndexEntry, position: int, changes: Sequence[FileChange], *, is_fix: bool
    ) -> None:
        for change, file in zip(changes, entry.files, strict=True):
            if file is None:
                file = self._file_count
                self._file_count += 1
                self._name_file(change.path, file, position)
            elif change.path != change.old_path:
                self._name_file(change.path, file, position)
            self._by_file[file].append(position)
            if is_fix:
                self._fixes_by_file[file].append(position)

    def _add_moves(self, merge: Commit, position: int, moves: Sequence[SubtreeMove]) -> None:
        """Let each file keep its number under the path that the merge gives it."""
        files: dict[str, int] = {}
        for parent in merge.parents:
            up_to_parent = self.graph.ancestors_of_child(self.graph.positions([parent]))
            for move in moves:
                file = self._file_number(move.old_path, up_to_parent)
                if file is None:
                    continue
                if move.parent == parent:
                    files.setdefault(move.path, file)
                elif move.old_path != move.path:
                    # Another parent's file of the same name stays where it is.
                    files.setdefault(move.old_path, file)
        ancestors = self.graph.ancestors(position)
        for path, file in files.items():
            if self._file_number(path, ancestors) != file:
                self._name_file(path, file, position)

    def _name_file(self, path: str, file: int, position: int) -> None:
        self._naming_commits[key_of(path)].append(position)
        self._named_files[key_of(path)].append(file)

    def _file_number(self, path: str, ancestors: Ancestors) -> int | None:
        """Return the number of the file that the `ancestors` last put at `path`, if any."""
        key = key_of(path)
        positions = self._naming_commits[key]
        files = self._named_files[key]
        for position, file in zip(reversed(positions), reversed(files), strict=False):
            if ancestors.has(position):
                return file
        return None

    def _file_metrics(self, file: int, ancestors: Ancestors, now: int) -> FileMetrics:
        times = self.graph.times
        idle_days = 0.0
        for position in reversed(self._by_file[file]):
            if ancestors.has(position):
                idle_days = max(now - times[position], 0) / DAY
                break

        weighted_fixes = 0.0
        recent_fixes = []
        fixes = filter(ancestors.has, reversed(self._fixes_by_file[file]))
        for fix in islice(fixes, MAX_FIXES_PER_FILE):
            years = (now - times[fix]) / YEAR
            weighted_fixes += 0.5**years if years > 0 else 1
            if years < 1:
                recent_fixes.append(fix)
        return FileMetrics(idle_days, weighted_fixes, recent_fixes)


def area_of(path: str) -> str:
    """Return the top-level directory of a path, or an empty string for a file at the root."""
    top, slash, _ = path.partition("/")
    return top if slash else ""
