"""The source files at several moments of a history, each labelled by the fixes that came next."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kcojit.arrays import Flags, Floats
from kcojit.git.objects import open_files
from kcojit.git.repository import Repository
from kcojit.history.kinds import Kinds
from kcojit.history.mining import History, Revision
from kcojit.history.paths import Kind
from kcojit.proneness.code import Blob, Code, CodeReader
from kcojit.proneness.process import Biography, Process

# Every file that a fix changes is faulty, or only the one in which it changes most lines.
Labelling = Literal["all files", "most modified"]

MEASURES = ("bytes", *Process._fields, *Code._fields)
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
    files: list[Biography]
    fixed: dict[Labelling, set[Biography]] = field(default_factory=lambda: defaultdict(set))

    def labels(self, labelling: Labelling) -> Flags:
        """Whether a fix changed each file before the next snapshot."""
        return np.array([file in self.fixed[labelling] for file in self.files], bool)


def take_snapshots(repository: Repository, history: History) -> list[Snapshot]:
    """Oldest first. The last is of the tip, and has no labels yet. Too short a history gives none."""
    revisions, lives = history.revisions, defaultdict[str, Biography](Biography)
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
        if is_file and kinds.may_be_source(path) and kinds.of_blob(path, id) is Kind.SOURCE:
            blobs.append(Blob(path, id, int(size)))
    return blobs
