"""Scoring a push, and deciding whether it may go on."""

import os
import sys

from kcojit.git.repository import Repository
from kcojit.push.background import retrain_if_due
from kcojit.push.deadline import HISTORY_LIMIT
from kcojit.report.scores import push_text
from kcojit.report.terminal import columns, wants_colour, warn
from kcojit.risk.scoring import score_commits
from kcojit.risk.store import load_newest
from kcojit.settings import FILE_NAME, Settings
from kcojit.wording import count, percent

MAX_COMMITS = 200  # A first push holds all of history.


def judge_push(repository: Repository, settings: Settings, ids: list[str]) -> bool:
    """Print the scores of `ids`, which are newest first. False if the user's threshold stops the push."""
    stored = load_newest(repository)
    retrain_if_due(repository, settings, stored)
    scores = score_commits(repository, ids[:MAX_COMMITS], stored, history_limit=HISTORY_LIMIT)
    print(push_text(scores, len(ids), colour=wants_colour(sys.stdout), width=columns(sys.stdout)), flush=True)
    for note in [*stored.problems, *scores.notes]:
        warn(note)

    # Unlike --no-verify, this override still runs the other hooks, such as the upload of Git LFS.
    limit = None if os.environ.get("KCOJIT_ALLOW") == "1" else settings.block_above
    if limit is None or not (over := [score for score in scores.commits if score.probability > limit]):
        return True
    worst = max(over, key=lambda score: score.probability)
    others = f" and {count(len(over) - 1, 'other commit')} are" if over[1:] else " is"
    warn(
        f"push stopped: {worst.id[:7]} ({percent(worst.probability)}){others} above 'block_above: {limit:g}' "
        f"in {FILE_NAME}. To push anyway, use 'KCOJIT_ALLOW=1 git push', or --no-verify to skip every hook."
    )
    return False
