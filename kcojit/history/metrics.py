"""The change metrics of a commit, for training and for scoring."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kcojit.git.blobs import Files, count_lines
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit
from kcojit.history import messages
from kcojit.history.comments import syntax_of
from kcojit.history.file_kinds import Kinds
from kcojit.history.index import FileMetrics, HistoryIndex, HistoryMetrics, IndexEntry, area_of
from kcojit.history.paths import FileKind, has_binary_name
from kcojit.history.walk import SubtreeMove

_BLANKS = b" \t\r"


class Metrics(NamedTuple):
    """The fourteen change metrics of Kamei et al. (IEEE TSE 2013), then six of kcojit's own."""

    ns: int = 0
    nd: int = 0
    nf: int = 0
    entropy: float = 0
    la: int = 0
    ld: int = 0
    lt: float = 0
    fix: int = 0
    ndev: int = 0
    age: float = 0
    nuc: int = 0
    exp: int = 0
    rexp: float = 0
    sexp: int = 0
    # All but the last of these count only source files.
    source_nf: int = 0
    source_la: int = 0
    new_code: int = 0
    fix_density: float = 0
    recent_fixes: int = 0
    tidying: int = 0

    def classic(self) -> dict[str, float]:
        return dict(zip(CLASSIC_METRICS, self, strict=False))


CLASSIC_METRICS = Metrics._fields[:14]


class _ChangedFile(NamedTuple):
    change: FileChange
    length_before: int
    added: int
    removed: int
    history: FileMetrics


class MetricsCalculator:
    """Measures commits against a history index. Give it parents before their children."""

    def __init__(self, history_index: HistoryIndex, files: Files, *, classic_only: bool = False) -> None:
        """`classic_only` saves time: the other metrics stay zero, and the index gets no fixes."""
        self._classic_only = classic_only
        self.kinds = Kinds(files)
        self._index = history_index
        self._files = files
        self._lengths: dict[str, int] = {}
        self._counted_paths: dict[str, bool] = {}

    def kind(self, change: FileChange) -> FileKind:
        kind = self.kinds.of(change)
        if kind is FileKind.SOURCE and change.has_notebook and self._keeps_code(change):
            return FileKind.SUPPORT  # Only outputs or prose changed.
        return kind

    def is_fix(self, commit: Commit) -> bool:
        return not commit.is_merge and messages.is_fix(commit.message, self._index.fix_patterns)

    def source_changes(self, changes: Sequence[FileChange]) -> list[FileChange]:
        return [change for change in changes if self.kind(change) is FileKind.SOURCE]

    def measure(
        self, commit: Commit, changes: Sequence[FileChange], moves: Sequence[SubtreeMove] = ()
    ) -> Metrics:
        """Add a commit to the index and return its metrics. Those of a merge are all zero."""
        if commit.is_merge:
            self._index.add_merge(commit, moves)
            return Metrics()
        counted = list(filter(self._is_counted, changes))
        is_fix = self.is_fix(commit)
        entry = self._add(commit, counted, is_fix=is_fix)
        return self._metrics(commit, counted, entry, is_fix=is_fix)

    def measure_only(self, commit: Commit, changes: Sequence[FileChange]) -> Metrics:
        """Return the metrics that `changes` would have as a new commit, and leave the index as it is.

        `commit` gives the parents, time, author and message. Its id is not used.
        """
        counted = list(filter(self._is_counted, changes))
        entry = self._index.look_up(commit, counted)
        return self._metrics(commit, counted, entry, is_fix=self.is_fix(commit))

    def index_only(
        self, commit: Commit, changes: Sequence[FileChange], moves: Sequence[SubtreeMove] = ()
    ) -> None:
        """Add a commit to the index without measuring it. The changes need no patches."""
        if commit.is_merge:
            self._index.add_merge(commit, moves)
        else:
            counted = list(filter(self._is_counted_without_patch, changes))
            self._add(commit, counted, is_fix=self.is_fix(commit))

    def index_fixes_only(self, commits: Sequence[Commit], fixes: Mapping[str, Sequence[FileChange]]) -> None:
        """Add `commits` to the index, but only the changes of the `fixes` among them. This reads no blob."""
        for commit in commits:
            if commit.is_merge:
                self._index.add_merge(commit, ())
            elif commit.id in fixes:
                self._add(commit, fixes[commit.id], is_fix=True)
            else:
                self._add(commit, [], is_fix=False)

    def _add(self, commit: Commit, changes: Sequence[FileChange], *, is_fix: bool) -> IndexEntry:
        is_indexed_fix = is_fix and not self._classic_only
        entry = self._index.add(commit, changes, is_fix=is_indexed_fix)
        if is_indexed_fix:
            source = None
            if any(change.changes_lines for change in changes):
                source = self.source_changes(changes)
            (position,) = self._index.graph.positions([commit.id])
            self._index.fixes.add(position, commit.id, source)
        return entry

    def _metrics(
        self, commit: Commit, changes: Sequence[FileChange], entry: IndexEntry, *, is_fix: bool
    ) -> Metrics:
        history = self._index.metrics(entry)
        files = list(map(self._changed_file, changes, history.files))
        classic = _classic_metrics(files, history, is_fix=is_fix)
        if self._classic_only:
            return classic

        source = []
        recent_fixes: set[int] = set()
        for file in files:
            if self.kind(file.change) is FileKind.SOURCE:
                source.append(file)
                recent_fixes.update(file.history.recent_fixes)
        new_code = _count_new_code(source)
        return classic._replace(
            source_nf=len(source),
            source_la=sum([file.added for file in source]),
            new_code=sum(new_code),
            fix_density=_fix_density(source, new_code),
            recent_fixes=len(recent_fixes),
            tidying=int(messages.is_tidying(commit.subject)),
        )

    def _is_counted(self, change: FileChange) -> bool:
        """Return whether the file counts in the metrics: it is text, and neither generated nor vendored."""
        if change.is_binary or self.kinds.of(change) is FileKind.IGNORED:
            return False
        if change.changes_lines:
            return True
        blob = change.blob or change.old_blob or ""
        if not self._files.has(blob):
            return not has_binary_name(change.path)
        return self._files.text(blob) is not None

    def _is_counted_without_patch(self, change: FileChange) -> bool:
        """Decide as `_is_counted` does. If there is no patch, the first version of a path decides for all."""
        if change.changes_lines or change.is_binary:
            return self._is_counted(change)
        if change.path not in self._counted_paths:
            self._counted_paths[change.path] = self._is_counted(change)
        return self._counted_paths[change.path]

    def _keeps_code(self, change: FileChange) -> bool:
        """Return whether a notebook's code is known to be unchanged."""
        if change.changes_lines or change.path != change.old_path:
            return False
        if not change.old_blob or not change.blob:
            return False
        return self._files.has(change.old_blob) and self._files.has(change.blob)

    def _changed_file(self, change: FileChange, history: FileMetrics) -> _ChangedFile:
        old_blob = change.old_blob
        if old_blob and not self._files.has(old_blob):
            # A partial clone lacks the old version, which was probably about as long as the new one.
            old_blob = change.blob
        length = self._length(old_blob)
        added, removed = change.line_counts()
        if change.blob and change.changes_lines:
            self._lengths[change.blob] = length + added - removed
        return _ChangedFile(change, length, added, removed, history)

    def _length(self, blob: str | None) -> int:
        if not blob or not self._files.has(blob):
            return 0
        if blob not in self._lengths:
            self._lengths[blob] = count_lines(self._files.content(blob))
        return self._lengths[blob]


def _classic_metrics(files: Sequence[_ChangedFile], history: HistoryMetrics, *, is_fix: bool) -> Metrics:
    areas = set()
    directories = set()
    for file in files:
        areas.add(area_of(file.change.path))
        directories.add(file.change.path.rpartition("/")[0])
    return Metrics(
        ns=len(areas),
        nd=len(directories),
        nf=len(files),
        entropy=_entropy([file.added + file.removed for file in files]),
        la=sum([file.added for file in files]),
        ld=sum([file.removed for file in files]),
        lt=_mean([file.length_before for file in files]),
        fix=int(is_fix),
        ndev=history.ndev,
        age=_mean([file.history.idle_days for file in files]),
        nuc=history.nuc,
        exp=history.exp,
        rexp=history.rexp,
        sexp=history.sexp,
    )


def _count_new_code(files: Sequence[_ChangedFile]) -> list[int]:
    """Count each file's added lines, except comments and lines that any of the files lost."""
    removed_lines = set()
    for file in files:
        for edit in file.change.edits:
            removed = b"".join(edit.removed).translate(None, _BLANKS)
            removed_lines.update(removed.split(b"\n"))

    counts = []
    for file in files:
        if file.change.large_patch:
            counts.append(file.added)  # Its lines were not read, so all of them count.
            continue
        syntax = syntax_of(file.change.path)
        added = [syntax.without_blocks(b"".join(edit.added)) for edit in file.change.edits]
        code = b"\n".join(syntax.code_line.findall(b"\n".join(added)))
        lines = code.translate(None, _BLANKS).splitlines()
        moved = sum(map(removed_lines.__contains__, lines))
        counts.append(len(lines) - moved)
    return counts


def _entropy(changed_lines: Sequence[int]) -> float:
    total = sum(changed_lines)
    return float(sum(lines / total * math.log2(total / lines) for lines in changed_lines if lines))


def _mean(values: Sequence[float]) -> float:
    if not values:
        return 0.0
    return sum(values) / len(values)


def _fix_density(files: Sequence[_ChangedFile], new_code: Sequence[int]) -> float:
    """Return the fixes per thousand lines, averaged over the files by their share of the new code."""
    if not files:
        return 0.0
    weights = []
    weighted_densities = []
    for file, new_lines in zip(files, new_code, strict=True):
        length = file.length_before + file.added - file.removed
        # The small constants smooth the values of short files, new files and files without new code.
        density = 1000 * (file.history.fixes + 0.3) / (length + 100)
        weight = new_lines + 0.1
        weights.append(weight)
        weighted_densities.append(weight * density)
    return sum(weighted_densities) / sum(weights)
