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
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository
from kcojit.push.deadline import DEFAULT_SECONDS, Overdue, deadline, time_limit
from kcojit.push.updates import new_commits, parse_updates, pre_commit_updates
from kcojit.report.terminal import warn
from kcojit.settings import load_settings

BLOCKED = 77  # No crash ends with this code. The launcher and .pre-commit-hooks.yaml know it too.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("remote", nargs="*", help="the remote's name and address, which git passes")
    parser.add_argument("--pre-commit", action="store_true", help="read the push from pre-commit's variables")


def run(arguments: argparse.Namespace) -> int:
    # The process ends in a moment. Collecting garbage, on the way and at exit, would add a tenth to it.
    gc.disable()
    atexit.register(gc.freeze)
    try:
        return 0 if _may_proceed(from_pre_commit=arguments.pre_commit) else BLOCKED
    except KcojitError as error:
        cause = str(error)
    except Overdue as overdue:
        cause = f"it took over {overdue} s. Run 'kcojit train', or raise kcojit.timeout with 'git config'."
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip()[:200]}. Run 'kcojit status' and 'kcojit score'."
    warn(f"push not scored: {cause}")
    return 0


def _may_proceed(*, from_pre_commit: bool) -> bool:
    updates = pre_commit_updates(os.environ) if from_pre_commit else parse_updates(sys.stdin.buffer.read())
    if not any(update.may_bring_code for update in updates):
        return True
    with deadline(DEFAULT_SECONDS):
        repository = Repository.discover(Path.cwd())
        seconds = time_limit(repository)
    with deadline(seconds):
        if from_pre_commit and _has_launcher(repository):
            return True
        settings = load_settings(repository.root)
        ids = new_commits(repository, updates, settings.model_ref)
        if not ids:
            return True
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Starting numpy's threads costs more than scoring does.
        from kcojit.cli.push_verdict import judge_push  # Only now, since it loads numpy.

        return judge_push(repository, settings, ids)


def _has_launcher(repository: Repository) -> bool:
    """Whether `kcojit install` serves this push too. It sees every ref, so it is the one to score."""
    from kcojit.push.routes import find_route

    route = find_route(repository)
    return bool(route and route.launcher)
