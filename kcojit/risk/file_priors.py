"""Which files the next fixes will change (Elmishali, Stern and Kalech, 2016): the priors of a diagnosis."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import lizard
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from kcojit.arrays import Flags, Floats
from kcojit.functions import outline
from kcojit.git.blobs import Files, open_files
from kcojit.git.repository import Repository
from kcojit.history.file_kinds import Kinds
from kcojit.history.mining import Churn, History, Revision
from kcojit.history.paths import FileKind
from kcojit.risk.kco import KCO
from kcojit.wording import DAY

MAX_FILE_BYTES = 200_000
REREAD_AT = 0.3  # The share by which a file's size must change for its measures to be taken anew.


class Blob(NamedTuple):
    path: str
    id: str
    size: int


class CodeMetrics(NamedTuple):
    """All zero for a file that was not read."""

    code_lines: int = 0
    functions: int = 0
    complexity: int = 0  # Cyclomatic, summed over the functions.
    worst_complexity: int = 0
    longest_function: int = 0
    most_parameters: int = 0


class CodeReader:
    """Measures snapshots, oldest first. A file keeps its earlier measures until it is read again."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._known: dict[str, tuple[int, CodeMetrics]] = {}
        self._budget = 0

    def measure(self, blobs: Iterable[Blob], allowance: int) -> list[CodeMetrics]:
        """Spends `allowance` bytes, and what earlier snapshots left over, on the first files that need it."""
        self._budget += allowance
        return [self._measure(blob) for blob in blobs]

    def _measure(self, blob: Blob) -> CodeMetrics:
        size, code = self._known.get(blob.path, (0, CodeMetrics()))
        is_stale = abs(blob.size - size) > REREAD_AT * size
        if is_stale and blob.size <= min(self._budget, MAX_FILE_BYTES) and lizard.get_reader_for(blob.path):
            self._budget -= blob.size
            code = measure_code(blob.path, self._files.text(blob.id) or b"")
            self._known[blob.path] = blob.size, code
        return code


def measure_code(path: str, source: bytes) -> CodeMetrics:
    found = outline(path, source)
    functions = found.function_list
    return CodeMetrics(
        code_lines=found.nloc,
        functions=len(functions),
        complexity=sum(function.cyclomatic_complexity for function in functions),
        worst_complexity=max((function.cyclomatic_complexity for function in functions), default=0),
        longest_function=max((function.nloc for function in functions), default=0),
        most_parameters=max((function.parameter_count for function in functions), default=0),
    )


HALF_LIFE = 300  # In commits, so that a quiet project forgets no faster than a busy one.


class ProcessMetrics(NamedTuple):
    commits: int
    fixes: int
    authors: int
    added: int
    removed: int
    recent_commits: float
    recent_fixes: float
    age_days: float
    idle_days: float


@dataclass(eq=False)
class FileHistory:
    """One file's life so far, under any of its names."""

    commits: int = 0
    fixes: int = 0
    added: int = 0
    removed: int = 0
    authors: set[str] = field(default_factory=set)
    first_time: int = 0
    last_time: int = 0
    last_step: int = 0
    recent_commits: float = 0
    recent_fixes: float = 0

    def record(self, step: int, revision: Revision, churn: Churn) -> None:
        """`step` counts the project's revisions."""
        fading = self._fading(step)
        self.recent_commits = self.recent_commits * fading + 1
        self.recent_fixes = self.recent_fixes * fading + revision.is_fix
        self.commits += 1
        self.fixes += revision.is_fix
        self.added += churn.added
        self.removed += churn.removed
        self.authors.add(revision.commit.author)
        self.first_time = self.first_time or revision.commit.time
        self.last_time, self.last_step = revision.commit.time, step

    def measures(self, step: int, now: int) -> ProcessMetrics:
        fading = self._fading(step)
        return ProcessMetrics(
            *(self.commits, self.fixes, len(self.authors), self.added, self.removed),
            recent_commits=self.recent_commits * fading,
            recent_fixes=self.recent_fixes * fading,
            age_days=max(now - self.first_time, 0) / DAY,
            idle_days=max(now - self.last_time, 0) / DAY,
        )

    def _fading(self, step: int) -> float:
        return float(0.5 ** ((step - self.last_step) / HALF_LIFE))


# Every file that a fix changes is faulty, or only the one in which it changes most lines.
Labelling = Literal["all files", "most modified"]

MEASURES = ("bytes", *ProcessMetrics._fields, *CodeMetrics._fields)
MAX_FILES = 3_000  # In a snapshot: those changed most of late.
MIN_PERIODS, MAX_PERIODS = 3, 12
MIN_FIXES = 10  # In a period.
ENOUGH_ROWS = 6_000
# What lizard may read, so that its time keeps in step with that of mining.
FREE_BYTES, BYTES_PER_COMMIT = 600_000, 200


@dataclass(frozen=True)
class Snapshot:
    paths: list[str]
    measures: Floats  # A row for each path, and a column for each of MEASURES.
    files: list[FileHistory]
    fixed: dict[Labelling, set[FileHistory]] = field(default_factory=lambda: defaultdict(set))

    def labels(self, labelling: Labelling) -> Flags:
        """Whether a fix changed each file before the next snapshot."""
        return np.array([file in self.fixed[labelling] for file in self.files], bool)


def take_snapshots(repository: Repository, history: History) -> list[Snapshot]:
    """Oldest first. The last is of the tip, and has no labels yet. Too short a history gives none."""
    revisions, lives = history.revisions, defaultdict[str, FileHistory](FileHistory)
    snapshots: list[Snapshot] = []
    with open_files(repository) as files:
        kinds, reader = Kinds(files), CodeReader(files)
        ends = _period_ends(revisions, len(_source_blobs(repository, history.tip, kinds)))
        budget = FREE_BYTES + BYTES_PER_COMMIT * len(history.rows)

        def snapshot(commit: str, step: int) -> Snapshot:
            now, blobs = revisions[step].commit.time, _source_blobs(repository, commit, kinds)
            past = {blob: lives[blob.path].measures(step, now) for blob in blobs}
            blobs = sorted(blobs, key=lambda blob: -past[blob].recent_commits)[:MAX_FILES]
            # The first snapshot has every file to read, and the others only what has changed.
            code = reader.measure(blobs, budget // (2 * len(ends) if snapshots else 2))
            rows = [(blob.size, *past[blob], *own) for blob, own in zip(blobs, code, strict=True)]
            paths = [blob.path for blob in blobs]
            measures = np.array(rows, float).reshape(-1, len(MEASURES))
            return Snapshot(paths, measures, [lives[path] for path in paths])

        for step, revision in enumerate(revisions if ends else ()):
            for churn in revision.files:
                lives[churn.path] = lives[churn.old_path]
                lives[churn.path].record(step, revision, churn)
            if revision.is_fix and snapshots:
                most = max(revision.files, key=lambda churn: churn.added + churn.removed)
                snapshots[-1].fixed["most modified"].add(lives[most.path])
                snapshots[-1].fixed["all files"].update(lives[churn.path] for churn in revision.files)
            if step in ends:
                snapshots.append(snapshot(history.tip if step == ends[-1] else revision.commit.id, step))
    return snapshots


def _period_ends(revisions: Sequence[Revision], files: int) -> list[int]:
    """The steps that part the newest fixes into equal periods, each with about a fix for every two files."""
    fixes = [step for step, revision in enumerate(revisions) if revision.is_fix]
    files = min(files, MAX_FILES)
    size = min(max(files // 2, MIN_FIXES), len(fixes) // (MIN_PERIODS + 1))
    if size < MIN_FIXES or not files:
        return []
    periods = min(len(fixes) // size - 1, max(ENOUGH_ROWS // files, MIN_PERIODS), MAX_PERIODS)
    return [*(fixes[-1 - size * back] for back in range(periods, 0, -1)), len(revisions) - 1]


def _source_blobs(repository: Repository, commit: str, kinds: Kinds) -> list[Blob]:
    listing = repository.run("ls-tree", "-r", "-z", "--long", "--full-tree", commit)
    blobs = []
    for entry in listing.decode(errors="surrogateescape").split("\0")[:-1]:
        summary, _, path = entry.partition("\t")
        mode, _, id, size = summary.split()
        is_file = mode.startswith("100") and size.isdigit()
        if is_file and kinds.may_be_source(path) and kinds.of_blob(path, id) is FileKind.SOURCE:
            blobs.append(Blob(path, id, int(size)))
    return blobs


MIN_PER_CLASS = 10
_TREES = 60
_ROWS_PER_TREE = 3_000
_LANDMARKS = 200


def file_priors(snapshots: Sequence[Snapshot], labelling: Labelling = "most modified") -> dict[str, float]:
    """The chance of each file of the last snapshot, learned from the others. The likeliest come first."""
    if not (training_set := balanced(snapshots[:-1], labelling)):
        return {}
    chances = fit_forest(*training_set).predict_proba(inputs(snapshots[-1]))[:, 1].round(4).tolist()
    return dict(sorted(zip(snapshots[-1].paths, chances, strict=True), key=lambda pair: (-pair[1], pair[0])))


def inputs(snapshot: Snapshot) -> Floats:
    """On a log scale, or the few huge files would decide KCO's distances."""
    return np.log1p(snapshot.measures)


def balanced(snapshots: Sequence[Snapshot], labelling: Labelling) -> tuple[Floats, Flags] | None:
    """Rows and labels to learn from, unless there are too few faulty files or too few healthy ones."""
    labels = np.array([label for snapshot in snapshots for label in snapshot.labels(labelling)], bool)
    if min(labels.sum(), (~labels).sum()) < MIN_PER_CLASS:
        return None
    return KCO(n_landmarks=_LANDMARKS).fit_resample(np.concatenate([*map(inputs, snapshots)]), labels)


def fit_forest(rows: Floats, labels: Flags) -> RandomForestClassifier:
    most = min(len(rows), _ROWS_PER_TREE)
    return RandomForestClassifier(_TREES, min_samples_leaf=5, max_samples=most, random_state=0).fit(
        rows, labels
    )
