"""Score a push, as git describes it on standard input. The hook runs this.

Exits with 77 if a commit is above 'block_above', and otherwise with 0, even after an error.

example, for a push of the last commit:
  echo HEAD $(git rev-parse HEAD) refs/heads/main $(git rev-parse HEAD~) | kcojit pre-push
"""

import argparse
import atexit
import gc
import os
import sys

from kcojit.hook import push
from kcojit.settings import FILE_NAME
from kcojit.terminal import columns, wants_colour, warn
from kcojit.wording import count, percent

BLOCKED = 77  # No crash exits with this code. The launcher and .pre-commit-hooks.yaml also use it.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("remote", nargs="*", help="the remote's name and address, which git passes")
    parser.add_argument("--pre-commit", action="store_true", help="read the push from pre-commit's variables")


def run(arguments: argparse.Namespace) -> int:
    # The process is short-lived. Garbage collection, during it and at exit, would make it 10% slower.
    gc.disable()
    atexit.register(gc.freeze)
    try:
        return _run(from_pre_commit=arguments.pre_commit)
    except (Exception, push.TimeLimitExceeded) as error:
        warn(f"push not scored: {push.describe_failure(error)}")
        return 0


def _run(*, from_pre_commit: bool) -> int:
    if from_pre_commit:
        updates = push.pre_commit_updates(os.environ)
    else:
        updates = push.parse_updates(sys.stdin.buffer.read())
    result = push.check_push(updates, from_pre_commit=from_pre_commit, notify=warn)
    if result is None:
        return 0

    _print_scores(result)
    if result.blocking:
        warn(_why_stopped(result))
        return BLOCKED
    return 0


def _print_scores(result: push.PushResult) -> None:
    from kcojit.report.scores import push_text  # This imports numpy, which a push without scores avoids.

    scores = result.scores
    text = push_text(
        scores, result.pushed, result.undone, colour=wants_colour(sys.stdout), width=columns(sys.stdout)
    )
    print(text, flush=True)
    for note in [*scores.stored.problems, *scores.notes]:
        warn(note)


def _why_stopped(result: push.PushResult) -> str:
    worst = max(result.blocking, key=lambda score: score.probability)
    others = len(result.blocking) - 1
    subject = f"{worst.id[:7]} ({percent(worst.probability)})"
    if others:
        subject += f" and {count(others, 'other commit')} are"
    else:
        subject += " is"
    return (
        f"push stopped: {subject} above 'block_above: {result.block_above:g}' in {FILE_NAME}. "
        "To push anyway, use 'KCOJIT_ALLOW=1 git push', or --no-verify to skip every hook."
    )
