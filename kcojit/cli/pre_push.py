"""Score a push, as git describes it on standard input. The hook runs this.

Exits with 77 if a commit is above 'block_above', and otherwise with 0, whatever goes wrong.

example, for a push of the last commit:
  echo HEAD $(git rev-parse HEAD) refs/heads/main $(git rev-parse HEAD~) | kcojit pre-push
"""

import argparse
import atexit
import gc
import os
import sys

from kcojit.hook.push import (
    TimeLimitExceeded,
    check_push,
    describe_failure,
    parse_updates,
    pre_commit_updates,
)
from kcojit.terminal import warn

BLOCKED = 77  # No crash ends with this code. The launcher and .pre-commit-hooks.yaml know it too.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("remote", nargs="*", help="the remote's name and address, which git passes")
    parser.add_argument("--pre-commit", action="store_true", help="read the push from pre-commit's variables")


def run(arguments: argparse.Namespace) -> int:
    # The process ends in a moment. Collecting garbage, on the way and at exit, would add a tenth to it.
    gc.disable()
    atexit.register(gc.freeze)
    try:
        return _run(from_pre_commit=arguments.pre_commit)
    except (Exception, TimeLimitExceeded) as error:
        warn(f"push not scored: {describe_failure(error)}")
        return 0


def _run(*, from_pre_commit: bool) -> int:
    updates = pre_commit_updates(os.environ) if from_pre_commit else parse_updates(sys.stdin.buffer.read())
    verdict = check_push(updates, from_pre_commit=from_pre_commit, notify=warn)
    if verdict is None:
        return 0
    from kcojit.cli.push_verdict import print_verdict  # Only now, since it loads numpy.

    print_verdict(verdict)
    return BLOCKED if verdict.blocking else 0
