"""Scoring a branch as the one change that a squash merge would land."""

import uuid
from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated

from msgspec import Meta

from kcojit.errors import KcojitError
from kcojit.git.blobs import open_files
from kcojit.git.changes import FileChange
from kcojit.git.commits import read_commits, read_history
from kcojit.git.partial_clone import add_available_lines, read_available
from kcojit.git.repository import DEEPEN, Repository
from kcojit.history.metrics import MetricsCalculator
from kcojit.history.paths import FileKind
from kcojit.risk.model import Count, Probability
from kcojit.risk.scoring import Score, Scorer, Scores
from kcojit.risk.store import LoadedModel

# The limits are checked when a fork's risk result is read.
MAX_PATH_LENGTH = 4096
MAX_SENTENCE_LENGTH = 300
Sentence = Annotated[str, Meta(max_length=MAX_SENTENCE_LENGTH)]


@dataclass(frozen=True)
class FileRisk:
    path: Annotated[str, Meta(max_length=MAX_PATH_LENGTH)]
    added: Count
    removed: Count
    probability: Probability  # Of a commit that changed this file alone.
    why: Sentence  # The strongest reason besides the line counts; may be empty.


@dataclass(frozen=True)
class BranchScore:
    score: Score
    files: list[FileRisk]  # Source files, riskiest first.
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
    authors = Counter(commit.author for commit in commits if not commit.is_merge)
    author = max(authors, key=authors.__getitem__, default=tip.author)
    squashed = tip._replace(parents=(fork,), author=author, message=title)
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
            # A random id keeps this made-up commit apart from the real ones in the history index.
            commit = squashed._replace(id=uuid.uuid4().hex)
            return scorer.score_metrics(commit, calculator.measure(commit, part), besides=besides)

        whole = replace(score(changes), id=head)
        by_path = {}
        for change in changes:
            if calculator.kind(change) is FileKind.SOURCE:
                by_path[change.path] = score([change], besides=("source_la", "ld"))
    return BranchScore(whole, _rank_files(by_path), scorer.score(ids))


def _rank_files(by_path: dict[str, Score]) -> list[FileRisk]:
    files = []
    for path, score in by_path.items():
        if score.metrics.source_nf:
            reason = next(iter(score.reasons), "")
            files.append(FileRisk(path, score.metrics.la, score.metrics.ld, score.probability, reason))
    return sorted(files, key=lambda file: (-file.probability, -file.added, file.path))
