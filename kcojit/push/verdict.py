"""Scoring the commits of a push, and deciding whether it may go on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kcojit.git.repository import Repository
from kcojit.push.background import retrain_if_due
from kcojit.push.deadline import HISTORY_LIMIT
from kcojit.risk.scoring import Score, Scores, score_commits
from kcojit.risk.store import Stored, load_newest
from kcojit.settings import Settings

MAX_COMMITS = 200  # A first push holds all of history.

_TRAINING = "training a new model in the background. To turn that off, run 'git config kcojit.retrain false'."


@dataclass(frozen=True)
class Verdict:
    scores: Scores
    pushed: int  # How many commits the push brings, scored or not.
    block_above: float | None  # None if nothing can stop this push.

    @property
    def blocking(self) -> list[Score]:
        """The commits that stop the push."""
        if self.block_above is None:
            return []
        return [score for score in self.scores.commits if score.probability > self.block_above]


def judge_push(
    repository: Repository, settings: Settings, ids: Sequence[str], notify: Callable[[str], None]
) -> Verdict:
    """Score `ids`, which are newest first. `notify` is told if a background training starts."""
    stored = load_newest(repository)
    # This comes first, since a new model also fixes scoring that runs out of time.
    is_training = retrain_if_due(repository, settings, stored)
    if is_training:
        notify(_TRAINING)
    scores = score_push(repository, ids, stored)
    is_too_far_behind = stored.model is not None and scores.stored.model is None
    if is_too_far_behind and not is_training and retrain_if_due(repository, settings, stored, is_urgent=True):
        notify(_TRAINING)

    # Unlike --no-verify, this override still runs the other hooks, such as the upload of Git LFS.
    if os.environ.get("KCOJIT_ALLOW") == "1":
        return Verdict(scores, len(ids), block_above=None)
    return Verdict(scores, len(ids), settings.block_above)


def score_push(repository: Repository, ids: Sequence[str], stored: Stored) -> Scores:
    """Score the newest of `ids`, reading no more history than the hook has time for."""
    return score_commits(repository, ids[:MAX_COMMITS], stored, history_limit=HISTORY_LIMIT)
