"""Printing the scores of a push, and why it is stopped."""

import sys

from kcojit.hook.scoring import PushResult
from kcojit.report.scores import push_text
from kcojit.settings import FILE_NAME
from kcojit.terminal import columns, wants_colour, warn
from kcojit.wording import count, percent


def print_verdict(verdict: PushResult) -> None:
    scores = verdict.scores
    text = push_text(scores, verdict.pushed, colour=wants_colour(sys.stdout), width=columns(sys.stdout))
    print(text, flush=True)
    for note in [*scores.stored.problems, *scores.notes]:
        warn(note)
    if verdict.blocking:
        warn(_why_stopped(verdict))


def _why_stopped(verdict: PushResult) -> str:
    worst = max(verdict.blocking, key=lambda score: score.probability)
    others = len(verdict.blocking) - 1
    subject = f"{worst.id[:7]} ({percent(worst.probability)})"
    if others:
        subject += f" and {count(others, 'other commit')} are"
    else:
        subject += " is"
    return (
        f"push stopped: {subject} above 'block_above: {verdict.block_above:g}' in {FILE_NAME}. "
        "To push anyway, use 'KCOJIT_ALLOW=1 git push', or --no-verify to skip every hook."
    )
