"""The cases that the diagnosis is fitted and measured on: real bugs, and red pull requests."""

import gzip
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from kcojit.diagnosis.checkout import diff_since, read_stale_uses
from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.priors import Weights
from kcojit.diagnosis.result import Diagnosis, Suspect
from kcojit.git.commits import resolve_commit
from kcojit.git.diffs import Changes, Diff, Edit, FileDiff
from kcojit.git.repository import Repository
from kcojit.history.metrics import Metrics
from kcojit.history.mining import History, mine
from kcojit.risk.file_priors import file_priors, take_snapshots
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.predictor import as_columns
from kcojit.risk.store import LoadedModel
from kcojit.traces.reading import load_traces, parse_trace
from kcojit.traces.reruns import StaleUse
from kcojit.traces.trace import Function, Trace

BUG = "bug"

Hits = tuple[bool, bool]  # Whether the file, and the function, came first.


class ScoredCommit(NamedTuple):
    lines: int
    risk: float
    is_buggy: bool


@dataclass(frozen=True)
class Case:
    project: str
    kind: str  # BUG, or the letter of a red pull request.
    trace: Trace
    diff: Diff | None
    files: set[str]  # The faulty ones.
    functions: set[str]  # The faulty ones, as `name_of` writes them.
    priors: dict[str, float] = field(default_factory=dict)
    stale_uses: Sequence[StaleUse] = ()
    corpus: str = ""
    commit: str | None = None  # The guilty one.

    def diagnose(self, weights: Weights) -> Diagnosis:
        return diagnose(self.trace, self.diff, self.priors, weights, stale_uses=self.stale_uses)

    def hits(self, found: Diagnosis) -> Hits:
        files = [(file.path, file.probability) for file in found.files]
        functions = [(name_of(function), function.probability) for function in found.functions]
        return is_first(files, self.files), is_first(functions, self.functions)

    def without_fault_in_diff(self) -> "Case":
        """Take the faulty functions out of the diff, as when a change only exposes an old fault."""
        assert self.diff
        index = LineIndex(self.trace)
        ids = index.ids_of(self.diff.changed_lines())
        changes: Changes = {}
        for line, number in zip(index.line_of(ids).tolist(), index.function_of(ids), strict=True):
            function = index.functions[number]
            if name_of(function) not in self.functions:
                changes.setdefault(function.path, set()).add(line)
        return replace(self, diff=diff_of(changes))


def name_of(function: Function | Suspect) -> str:
    return f"{function.path}::{function.name}".replace(".<locals>", "")


def diff_of(changes: Changes) -> Diff:
    """Make a diff from line numbers alone. Every line is taken to be code."""
    files = {}
    for path, lines in changes.items():
        edits = [Edit(line - 1, [b"old"], line - 1, [b"new"]) for line in sorted(lines)]
        files[path] = FileDiff(path, path, edits)
    return Diff(files, "the diff")


def is_first(scores: Iterable[tuple[str, float]], faulty: set[str]) -> bool:
    """Return whether something faulty has the highest score. A tie with something innocent does not count."""
    best = {True: 0.0, False: 0.0}
    for name, score in scores:
        best[name in faulty] = max(best[name in faulty], score)
    return best[True] > best[False] * (1 + 1e-9)


def load_red_pull_request(folder: Path, clones: Path) -> Case:
    """Read a case that `red_prs.py --ranking-only --keep` recorded. The clone's work tree does not matter."""
    truth = json.loads((folder / "truth.json").read_bytes())
    project = truth["repo"].partition("/")[2]
    branch = truth["branch"]
    repository = Repository.discover(clones / project)
    trace = load_traces([folder / "ranking-traces"], on_other_file=lambda path: None)
    head = branch["commits"][-1]
    diff = diff_since(repository, trace, branch["base"], head, LoadedModel(None, "none"))
    return Case(
        project,
        truth["kind"],
        trace,
        diff,
        files={place["path"] for place in truth["truth"]},
        functions={f"{place['path']}::{place['function']}" for place in truth["truth"]},
        stale_uses=read_stale_uses(repository, trace, diff, head),
        corpus=truth["corpus"],
        commit=branch["guilty"],
    )


def load_bugs(folder: Path, clones: Path, cache: Path) -> tuple[list[Case], list[ScoredCommit]]:
    """Return one project's bugs, and those of its commits that add source, in order."""
    contents = [path.read_bytes() for path in sorted(folder.glob("*.json.gz"))]
    truths = [json.loads(gzip.decompress(content)) for content in contents]
    cached = cache / f"{folder.name}.json"
    if not cached.exists():
        repository = Repository.discover(clones / folder.name)
        cached.write_text(json.dumps(_learn(repository, [truth["buggy_commit"] for truth in truths])))
    learned = json.loads(cached.read_text())

    cases = []
    for content, truth in zip(contents, truths, strict=True):
        case = Case(
            folder.name.partition("+")[2],
            BUG,
            parse_trace(content, folder.name),
            diff_of({path: set(lines) for path, lines in truth["changed"].items()}),
            files=set(truth["faulty"]),
            functions={name.replace(".<locals>", "") for name in truth["faulty_functions"]},
            priors=learned["priors"][truth["buggy_commit"]],
        )
        cases.append(case)
    return cases, [ScoredCommit(*commit) for commit in learned["commits"]]


def _learn(repository: Repository, buggy_commits: Sequence[str]) -> dict[str, Any]:
    """Return the file priors at each of the commits, and the built-in model's score of every commit."""
    history = mine(repository, resolve_commit(repository, "HEAD"))
    priors = {}
    for tip in buggy_commits:
        priors[tip] = file_priors(take_snapshots(repository, _as_of(repository, history, tip)))

    rows = [row for row in history.rows if row.metrics.source_la]
    risks = builtin_scorer([])[0].probabilities(as_columns(Metrics._fields, [row.metrics for row in rows]))
    commits = []
    for row, risk in zip(rows, risks.tolist(), strict=True):
        commits.append(ScoredCommit(row.metrics.source_la, risk, row.fixed_at is not None))
    return {"priors": priors, "commits": commits}


def _as_of(repository: Repository, history: History, tip: str) -> History:
    """Keep only the ancestors of `tip`, as `kcojit train TIP` would see them."""
    known = set(repository.text("rev-list", tip).split())
    rows = [row for row in history.rows if row.id in known]
    revisions = [revision for revision in history.revisions if revision.commit.id in known]
    return replace(history, tip=tip, rows=rows, revisions=revisions)
