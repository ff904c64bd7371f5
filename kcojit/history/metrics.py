"""The change metrics of a commit, for training and for scoring."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

from kcojit.git.blobs import Files
from kcojit.git.changes import FileChange
from kcojit.git.commits import Commit
from kcojit.history.comments import syntax_of
from kcojit.history.file_kinds import Kinds
from kcojit.history.index import FileMetrics, HistoryIndex, area_of
from kcojit.history.lines import count_lines
from kcojit.history.messages import is_fix, is_tidying
from kcojit.history.paths import FileKind, has_binary_name
from kcojit.history.walk import SubtreeMove

_BLANKS = b" \t\r"


def new_code_lines(changes: Sequence[FileChange]) -> list[int]:
    """For each file, the added lines that are neither comments nor moved or re-indented from any of them."""
    removed = b"\n".join([b"".join(edit.removed) for change in changes for edit in change.edits])
    departed = set(removed.translate(None, _BLANKS).split(b"\n"))
    counts = []
    for change in changes:
        syntax = syntax_of(change.path)
        added = b"\n".join([syntax.without_blocks(b"".join(edit.added)) for edit in change.edits])
        code = b"\n".join(syntax.code_line.findall(added)).translate(None, _BLANKS).splitlines()
        counts.append(len(code) - sum(map(departed.__contains__, code)))
    return counts


class Metrics(NamedTuple):
    """The fourteen change metrics of Kamei et al. (IEEE TSE 2013), then our own, on source files alone."""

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
    source_nf: int = 0
    source_la: int = 0
    new_code: int = 0
    fix_density: float = 0
    recent_fixes: int = 0
    tidying: int = 0

    def classic(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in CLASSIC_METRICS}


CLASSIC_METRICS = Metrics._fields[:14]


class _Touch(NamedTuple):
    change: FileChange
    kind: FileKind
    length_before: int
    added: int
    removed: int


class MetricsCalculator:
    """Measures commits, parents first, and enters them in its ledger."""

    def __init__(self, history_index: HistoryIndex, files: Files) -> None:
        self._history_index = history_index
        self._files = files
        self._lengths: dict[str | None, int] = {}
        self._counted_paths: dict[str, bool] = {}
        self.kinds = Kinds(files)

    def kind(self, change: FileChange) -> FileKind:
        kind = self.kinds.of(change)
        if kind is FileKind.SOURCE and change.has_notebook and self._keeps_code(change):
            return FileKind.SUPPORT  # Only outputs or prose changed.
        return kind

    def measure(
        self, commit: Commit, changes: Sequence[FileChange], moves: Sequence[SubtreeMove] = ()
    ) -> Metrics:
        """A merge has no metrics of its own: its commits do."""
        if commit.is_merge:
            self._history_index.enter(commit, [], is_fix=False, moves=moves)
            return Metrics()
        counted = [change for change in changes if self._counts(change)]
        touches = [self._touch(change) for change in counted]
        fixes = is_fix(commit.message, self._history_index.fix_patterns)
        past = self._history_index.past(self._history_index.enter(commit, counted, is_fix=fixes))
        source = [pair for pair in zip(touches, past.files, strict=True) if pair[0].kind is FileKind.SOURCE]
        new_code = new_code_lines([touch.change for touch, _ in source])
        return Metrics(
            ns=len({area_of(change.path) for change in counted}),
            nd=len({change.path.rpartition("/")[0] for change in counted}),
            nf=len(touches),
            entropy=_entropy([touch.added + touch.removed for touch in touches]),
            la=sum([touch.added for touch in touches]),
            ld=sum([touch.removed for touch in touches]),
            lt=_mean([touch.length_before for touch in touches]),
            fix=int(fixes),
            ndev=past.ndev,
            age=_mean([file.idle_days for file in past.files]),
            nuc=past.nuc,
            exp=past.exp,
            rexp=past.rexp,
            sexp=past.sexp,
            source_nf=len(source),
            source_la=sum([touch.added for touch, _ in source]),
            new_code=sum(new_code),
            fix_density=_fix_density(source, new_code),
            recent_fixes=len({fix for _, file in source for fix in file.recent_fixes}),
            tidying=int(is_tidying(commit.subject)),
        )

    def index_only(
        self, commit: Commit, changes: Sequence[FileChange], moves: Sequence[SubtreeMove] = ()
    ) -> None:
        """Enter a commit without measuring it, for which the changes need no edits."""
        counted = [change for change in changes if self._counts_unread(change)]
        fixes = is_fix(commit.message, self._history_index.fix_patterns)
        self._history_index.enter(commit, counted, is_fix=fixes, moves=moves)

    def _counts(self, change: FileChange) -> bool:
        if change.is_binary or self.kinds.of(change) is FileKind.IGNORED:
            return False
        if change.hunks:
            return True
        blob = change.blob or change.old_blob or ""
        if not self._files.has(blob):
            return not has_binary_name(change.path)
        return self._files.text(blob) is not None

    def _counts_unread(self, change: FileChange) -> bool:
        """Without a patch to tell, a path is as binary or generated as its first version."""
        if change.hunks or change.is_binary:
            return self._counts(change)
        if change.path not in self._counted_paths:
            self._counted_paths[change.path] = self._counts(change)
        return self._counted_paths[change.path]

    def _keeps_code(self, change: FileChange) -> bool:
        if change.hunks or not change.old_blob or not change.blob or change.path != change.old_path:
            return False
        return self._files.has(change.old_blob) and self._files.has(change.blob)

    def _touch(self, change: FileChange) -> _Touch:
        # Where a partial clone lacks the old version, the new one tells about how long it was.
        old_blob = change.old_blob
        if old_blob and not self._files.has(old_blob):
            old_blob = change.blob
        length = self._length(old_blob)
        added, removed = change.line_counts()
        if change.hunks:
            self._lengths[change.blob] = length + added - removed
        return _Touch(change, self.kind(change), length, added, removed)

    def _length(self, blob: str | None) -> int:
        if not blob or not self._files.has(blob):
            return 0
        if blob not in self._lengths:
            self._lengths[blob] = count_lines(self._files.content(blob))
        return self._lengths[blob]


def _entropy(changed_lines: list[int]) -> float:
    total = sum(changed_lines)
    return float(sum(lines / total * math.log2(total / lines) for lines in changed_lines if lines))


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else 0.0


def _fix_density(files: list[tuple[_Touch, FileMetrics]], new_code: list[int]) -> float:
    """Fixes per thousand lines in the files that receive the new code, smoothed for small and new ones."""
    weights = [lines + 0.1 for lines in new_code]
    densities = [
        1000 * (past.fixes + 0.3) / (touch.length_before + touch.added - touch.removed + 100)
        for touch, past in files
    ]
    return sum(map(operator.mul, weights, densities)) / sum(weights) if files else 0.0
