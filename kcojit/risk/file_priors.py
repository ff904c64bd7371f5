"""Predicting which files the next fixes will change (Elmishali, Stern and Kalech, 2016).

The history is cut into periods. A random forest learns from a snapshot of the files at the start of each
period, labelled by the fixes in that period. Its predictions for the tip are the priors of a diagnosis.
"""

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

# A fix marks as faulty every file that it changes, or only the file in which it changes most lines.
Labelling = Literal["all files", "most modified"]

MAX_FILES = 3_000  # A snapshot keeps the files that changed most in recent commits.
MAX_FILE_BYTES = 200_000
MAX_ROWS_PER_TREE = 3_000
MIN_PERIODS = 3
MAX_PERIODS = 12
MIN_FIXES = 10  # In a period.
MIN_PER_CLASS = 10
ENOUGH_ROWS = 6_000
HALF_LIFE = 300  # In commits, so that a quiet project forgets no faster than a busy one.
MAX_SIZE_CHANGE = 0.3  # A file is measured again when its size has changed by this share.
# These limit what lizard reads, so that its time stays in proportion to that of mining.
FREE_BYTES = 600_000
BYTES_PER_COMMIT = 200

_TREES = 60
_LANDMARKS = 200


class Blob(NamedTuple):
    path: str
    id: str
    size: int


class CodeMetrics(NamedTuple):
    """The size and complexity of a file's code. All are 0 for a file that was not read."""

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
        """Spend `allowance` bytes, and what earlier snapshots left over, on the first files that need it."""
        self._budget += allowance
        return [self._measure(blob) for blob in blobs]

    def _measure(self, blob: Blob) -> CodeMetrics:
        size, code = self._known.get(blob.path, (0, CodeMetrics()))
        is_stale = abs(blob.size - size) > MAX_SIZE_CHANGE * size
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


MEASURES = ("bytes", *ProcessMetrics._fields, *CodeMetrics._fields)


@dataclass(eq=False)
class FileHistory:
    """The changes to one file so far, under any of its names."""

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
        """Add a change to the file. `step` is the index of the revision in the history."""
        decay = self._decay(step)
        self.recent_commits = self.recent_commits * decay + 1
        self.recent_fixes = self.recent_fixes * decay + revision.is_fix
        self.commits += 1
        self.fixes += revision.is_fix
        self.added += churn.added
        self.removed += churn.removed
        self.authors.add(revision.commit.author)
        self.first_time = self.first_time or revision.commit.time
        self.last_time = revision.commit.time
        self.last_step = step

    def measures(self, step: int, now: int) -> ProcessMetrics:
        decay = self._decay(step)
        return ProcessMetrics(
            commits=self.commits,
            fixes=self.fixes,
            authors=len(self.authors),
            added=self.added,
            removed=self.removed,
            recent_commits=self.recent_commits * decay,
            recent_fixes=self.recent_fixes * decay,
            age_days=max(now - self.first_time, 0) / DAY,
            idle_days=max(now - self.last_time, 0) / DAY,
        )

    def _decay(self, step: int) -> float:
        return float(0.5 ** ((step - self.last_step) / HALF_LIFE))


@dataclass(frozen=True)
class Snapshot:
    paths: list[str]
    measures: Floats  # (n_paths, len(MEASURES))
    files: list[FileHistory]
    fixed: dict[Labelling, set[FileHistory]] = field(default_factory=lambda: defaultdict(set))

    def labels(self, labelling: Labelling) -> Flags:
        """Return the (n_paths,) labels: whether a fix changed each file before the next snapshot."""
        return np.array([file in self.fixed[labelling] for file in self.files], bool)


def take_snapshots(repository: Repository, history: History) -> list[Snapshot]:
    """Return snapshots, oldest first, or none for a short history. The last is the tip's, without labels."""
    revisions = history.revisions
    histories: dict[str, FileHistory] = defaultdict(FileHistory)
    snapshots: list[Snapshot] = []
    with open_files(repository) as files:
        kinds = Kinds(files)
        reader = CodeReader(files)
        ends = _period_ends(revisions, len(_source_blobs(repository, history.tip, kinds)))
        if not ends:
            return []
        budget = FREE_BYTES + BYTES_PER_COMMIT * len(history.rows)

        def snapshot(commit: str, step: int) -> Snapshot:
            now = revisions[step].commit.time
            blobs = _source_blobs(repository, commit, kinds)
            past = {blob: histories[blob.path].measures(step, now) for blob in blobs}
            blobs = sorted(blobs, key=lambda blob: -past[blob].recent_commits)[:MAX_FILES]
            # The first snapshot has every file to read, and the others only what has changed.
            allowance = budget // 2
            if snapshots:
                allowance //= len(ends)
            code = reader.measure(blobs, allowance)
            rows = [(blob.size, *past[blob], *own) for blob, own in zip(blobs, code, strict=True)]
            paths = [blob.path for blob in blobs]
            measures = np.array(rows, float).reshape(-1, len(MEASURES))
            return Snapshot(paths, measures, [histories[path] for path in paths])

        for step, revision in enumerate(revisions):
            for churn in revision.files:
                histories[churn.path] = histories[churn.old_path]
                histories[churn.path].record(step, revision, churn)
            if revision.is_fix and snapshots:
                most_modified = max(revision.files, key=lambda churn: churn.added + churn.removed)
                snapshots[-1].fixed["most modified"].add(histories[most_modified.path])
                snapshots[-1].fixed["all files"].update(histories[churn.path] for churn in revision.files)
            if step == ends[-1]:
                snapshots.append(snapshot(history.tip, step))
            elif step in ends:
                snapshots.append(snapshot(revision.commit.id, step))
    return snapshots


def file_priors(snapshots: Sequence[Snapshot], labelling: Labelling = "most modified") -> dict[str, float]:
    """Return a probability for each file of the last snapshot, learned from the others, highest first."""
    training_set = balanced(snapshots[:-1], labelling)
    if training_set is None:
        return {}
    tip = snapshots[-1]
    probabilities = fit_forest(*training_set).predict_proba(inputs(tip))[:, 1]
    priors = zip(tip.paths, probabilities.round(4).tolist(), strict=True)
    return dict(sorted(priors, key=lambda pair: (-pair[1], pair[0])))


def inputs(snapshot: Snapshot) -> Floats:
    """Return the (n_paths, len(MEASURES)) inputs, on a log scale so that huge files do not dominate KCO."""
    return np.log1p(snapshot.measures)


def balanced(snapshots: Sequence[Snapshot], labelling: Labelling) -> tuple[Floats, Flags] | None:
    """Return balanced inputs and labels, or None if there are too few faulty files or too few others."""
    if not snapshots:
        return None
    labels = np.concatenate([snapshot.labels(labelling) for snapshot in snapshots])
    if min(labels.sum(), (~labels).sum()) < MIN_PER_CLASS:
        return None
    rows = np.concatenate([inputs(snapshot) for snapshot in snapshots])
    return KCO(n_landmarks=_LANDMARKS).fit_resample(rows, labels)


def fit_forest(rows: Floats, labels: Flags) -> RandomForestClassifier:
    max_samples = min(len(rows), MAX_ROWS_PER_TREE)
    forest = RandomForestClassifier(_TREES, min_samples_leaf=5, max_samples=max_samples, random_state=0)
    return forest.fit(rows, labels)


def _period_ends(revisions: Sequence[Revision], files: int) -> list[int]:
    """Return the steps that split the newest fixes into equal periods, of about one fix per two files."""
    fixes = [step for step, revision in enumerate(revisions) if revision.is_fix]
    files = min(files, MAX_FILES)
    size = min(max(files // 2, MIN_FIXES), len(fixes) // (MIN_PERIODS + 1))
    if size < MIN_FIXES or not files:
        return []
    periods = min(len(fixes) // size - 1, max(ENOUGH_ROWS // files, MIN_PERIODS), MAX_PERIODS)
    ends = [fixes[-1 - size * back] for back in range(periods, 0, -1)]
    return [*ends, len(revisions) - 1]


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
