"""Real bugs with their traces, and what their projects' histories said before each was fixed."""

import gzip
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.result import Diagnosis
from kcojit.git.commits import resolve_commit
from kcojit.git.diffs import Changes, Diff, Edit, FileDiff
from kcojit.git.repository import Repository
from kcojit.history.metrics import Metrics
from kcojit.history.mining import History, mine
from kcojit.risk.file_priors import file_priors, take_snapshots
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import as_columns
from kcojit.traces.reading import parse_trace
from kcojit.traces.trace import Trace

Hits = tuple[bool, bool]  # Whether the file, and the function, came first.


class ScoredCommit(NamedTuple):
    lines: int
    risk: float
    is_buggy: bool


@dataclass(frozen=True)
class Case:
    trace: Trace
    diff: Diff
    files: set[str]  # The faulty ones.
    functions: set[str]  # As "path::name".
    priors: dict[str, float]

    @property
    def innocent_diff(self) -> Diff:
        """The diff without the faulty functions, as when a change only exposes an old fault."""
        line_index, changes = LineIndex(self.trace), dict[str, set[int]]()
        keys = line_index.ids_of(self.diff.changed_lines())
        for line, number in zip(line_index.line_of(keys).tolist(), line_index.function_of(keys), strict=True):
            path, name, _, _ = line_index.functions[number]
            if f"{path}::{name}" not in self.functions:
                changes.setdefault(path, set()).add(line)
        return diff_of(changes)

    def hits(self, found: Diagnosis) -> Hits:
        return (
            is_first(((file.path, file.probability) for file in found.files), self.files),
            is_first(((f"{at.path}::{at.name}", at.probability) for at in found.functions), self.functions),
        )


class Project(NamedTuple):
    name: str
    cases: list[Case]
    commits: list[ScoredCommit]  # Those that add source, in order.


def diff_of(changes: Changes) -> Diff:
    """Make a diff from line numbers alone."""
    files = {}
    for path, lines in changes.items():
        files[path] = FileDiff(path, path, [Edit(line - 1, [b""], line - 1, [b""]) for line in sorted(lines)])
    return Diff(files, "the diff")


def is_first(scores: Iterable[tuple[str, float]], faulty: set[str]) -> bool:
    """Being tied with an innocent does not count."""
    best = {True: 0.0, False: 0.0}
    for name, score in scores:
        best[name in faulty] = max(best[name in faulty], score)
    return best[True] > best[False] * (1 + 1e-9)


def load_project(folder: Path, clones: Path) -> Project:
    contents = [path.read_bytes() for path in sorted(folder.glob("*.json.gz"))]
    truths = [json.loads(gzip.decompress(content)) for content in contents]
    buggy = [truth["buggy_commit"] for truth in truths]
    priors, commits = _learn(Repository.discover(clones / folder.name), buggy)
    cases = [
        Case(
            parse_trace(content, folder.name),
            diff_of({path: set(lines) for path, lines in truth["changed"].items()}),
            set(truth["faulty"]),
            set(truth["faulty_functions"]),
            priors[truth["buggy_commit"]],
        )
        for content, truth in zip(contents, truths, strict=True)
    ]
    return Project(folder.name, cases, commits)


def _learn(
    repository: Repository, buggy: Sequence[str]
) -> tuple[dict[str, dict[str, float]], list[ScoredCommit]]:
    history = mine(repository, resolve_commit(repository, "HEAD"))
    priors = {tip: file_priors(take_snapshots(repository, _as_of(repository, history, tip))) for tip in buggy}
    rows = [row for row in history.rows if row.metrics.source_la]
    risks = builtin_scorer([])[0].probabilities(as_columns(Metrics._fields, [row.metrics for row in rows]))
    return priors, [
        ScoredCommit(row.metrics.source_la, risk, row.fixed_at is not None)
        for row, risk in zip(rows, risks.tolist(), strict=True)
    ]


def _as_of(repository: Repository, history: History, tip: str) -> History:
    """Only the ancestors of `tip`, as `kcojit train TIP` would see them."""
    known = set(repository.text("rev-list", tip).split())
    rows = [row for row in history.rows if row.id in known]
    revisions = [revision for revision in history.revisions if revision.commit.id in known]
    return replace(history, tip=tip, rows=rows, revisions=revisions)
