"""Scoring a branch as the one change that a squash merge would land."""

import uuid
from collections import Counter
from dataclasses import dataclass, replace

from kcojit.errors import KcojitError
from kcojit.git.blobs import open_files
from kcojit.git.changes import FileChange
from kcojit.git.commits import read_commits, read_history
from kcojit.git.partial_clone import add_available_lines, read_available
from kcojit.git.repository import DEEPEN, Repository
from kcojit.history.metrics import MetricsCalculator
from kcojit.history.paths import FileKind
from kcojit.risk.scoring import Score, Scorer, Scores
from kcojit.risk.store import LoadedModel


@dataclass(frozen=True)
class FileRisk:
    path: str
    added: int
    removed: int
    probability: float  # Of a commit that changed this file alone.
    why: str  # The strongest reason besides the line counts; may be empty.


@dataclass(frozen=True)
class BranchScore:
    score: Score
    files: list[FileRisk]  # Source files, the most deserving of review first.
    commits: Scores  # Newest first.


def score_branch(
    repository: Repository, base: str, head: str, title: str, stored: LoadedModel
) -> BranchScore:
    """Score what `head` adds to `base`, both full ids, as a whole and commit by commit."""
    fork = repository.try_run("merge-base", base, head)
    if fork is None:
        raise KcojitError(f"{head[:7]} shares no history with {base[:7]} in this clone. {DEEPEN}")
    commits = read_history(repository, [head], excluding=[base])
    (tip,) = read_commits(repository, [head])
    authors = Counter(commit.author for commit in commits if not commit.is_merge) or Counter([tip.author])
    squashed = tip._replace(parents=(fork,), author=authors.most_common(1)[0][0], message=title)
    ids = [commit.id for commit in reversed(commits)]
    scorer = Scorer(repository, stored, [head, *ids])

    with open_files(repository) as files:
        (found,) = read_available(repository, files, [(head, fork)], "lines")
        if not found.has_names:
            raise repository.missing_objects(f"git cannot read commit {head[:12]}")
        changes = found.changes
        if not found.has_lines:
            add_available_lines(changes, files)
        calculator = MetricsCalculator(scorer.history_index, files)

        def score(part: list[FileChange], besides: tuple[str, ...] = ()) -> Score:
            # An id of its own keeps this imagined commit apart from every real one in the ledger.
            commit = squashed._replace(id=uuid.uuid4().hex)
            return scorer.judge(commit, calculator.measure(commit, part), besides=besides)

        whole = replace(score(changes), id=head)
        by_file = {
            change.path: score([change], besides=("source_la", "ld"))
            for change in changes
            if calculator.kind(change) is FileKind.SOURCE
        }
    ranked = sorted(by_file, key=lambda path: (-by_file[path].probability, -by_file[path].metrics.la, path))
    return BranchScore(
        whole,
        [_file_risk(path, by_file[path]) for path in ranked if by_file[path].metrics.source_nf],
        scorer.score(ids),
    )


def _file_risk(path: str, score: Score) -> FileRisk:
    return FileRisk(
        path, score.metrics.la, score.metrics.ld, score.probability, next(iter(score.reasons), "")
    )
