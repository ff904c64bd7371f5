"""The commits of a local branch: what each contributes to its diff, and how risky each is."""

from collections.abc import Sequence

from kcojit.diagnosis.authorship import MAX_COMMITS, Contribution, Edits, attribute
from kcojit.errors import KcojitError
from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import read_history
from kcojit.git.repository import Repository
from kcojit.risk.scoring import score_commits
from kcojit.risk.store import Stored

_HISTORY_LIMIT = 500  # Commits that the model has not seen. A diagnosis should not wait for more.


def contributions(repository: Repository, fork: str, tip: str, stored: Stored) -> list[Contribution]:
    """Oldest first, and numbered as at `tip`. Too long a branch, or one cut short by the clone, has none."""
    history = read_history(repository, [tip], excluding=[fork], limit=MAX_COMMITS + 1)
    if len(history) > MAX_COMMITS or any(commit.id in repository.shallow_boundary for commit in history):
        return []
    commits = [commit for commit in history if not commit.is_merge]
    ids = [commit.id for commit in commits]
    # In two runs of git, which would go on taking `fork` for the parent of `tip`.
    (whole,) = map(_edits, read_changes(repository, [(tip, fork)]))
    parts = [*map(_edits, read_changes(repository, [(id, None) for id in ids]))]
    risks = _risks(repository, ids, stored)
    return [
        Contribution(commit.id, commit.subject, changes, risks.get(commit.id))
        for commit, changes in zip(commits, attribute(whole, parts), strict=True)
    ]


def _edits(changes: Sequence[FileChange]) -> Edits:
    return {change.path: change.edits for change in changes}


def _risks(repository: Repository, ids: Sequence[str], stored: Stored) -> dict[str, float]:
    """Risks only tell commits apart, so a lone commit needs none."""
    if len(ids) < 2:
        return {}
    try:
        scores = score_commits(repository, ids, stored, history_limit=_HISTORY_LIMIT)
    except KcojitError:
        return {}  # A partial clone may lack the history. The tests still speak.
    return {score.id: score.probability for score in scores.commits}
