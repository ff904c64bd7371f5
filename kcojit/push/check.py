"""What the hook does on a push. A push with nothing to score does not load numpy."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository
from kcojit.memory import OUT_OF_MEMORY, is_out_of_memory
from kcojit.push.deadline import DEFAULT_SECONDS, Overdue, deadline, time_limit
from kcojit.push.updates import Update, new_commits
from kcojit.settings import load_settings

if TYPE_CHECKING:
    from kcojit.push.verdict import Verdict

ENABLED_KEY = "hook.kcojit.enabled"
TURNED_OFF = f"turned off in git's configuration. To turn it on, run 'git config {ENABLED_KEY} true'."


def is_turned_off(repository: Repository) -> bool:
    """Whether git's configuration turns the hook off. Git itself applies that only to configured hooks."""
    if ENABLED_KEY not in repository.config:
        return False
    return repository.ask("config", "--type=bool", ENABLED_KEY) == "false"


def check_push(
    updates: Sequence[Update], *, from_pre_commit: bool, notify: Callable[[str], None]
) -> "Verdict | None":
    """Score a push from the current folder within the time limit, or return None if it needs no scores."""
    if not any(update.may_bring_code for update in updates):
        return None
    with deadline(DEFAULT_SECONDS):
        repository = Repository.discover(Path.cwd())
        if is_turned_off(repository):
            return None
        seconds = time_limit(repository)
    with deadline(seconds):
        if from_pre_commit and _has_launcher(repository):
            return None
        settings = load_settings(repository.root)
        ids = new_commits(repository, updates, settings.model_ref)
        if not ids:
            return None
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Starting numpy's threads costs more than scoring does.
        from kcojit.push.verdict import judge_push

        return judge_push(repository, settings, ids, notify)


def describe_failure(error: Exception | Overdue) -> str:
    """Why scoring failed, and what to do about it."""
    if isinstance(error, KcojitError):
        return str(error)
    if isinstance(error, Overdue):
        return f"it took over {error} s. Run 'kcojit train', or raise kcojit.timeout with 'git config'."
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {str(error).strip()[:200]}. Run 'kcojit status' and 'kcojit score'."


def _has_launcher(repository: Repository) -> bool:
    """Whether `kcojit install` serves this push too. It sees every ref, so it is the one to score."""
    from kcojit.push.routes import find_route

    route = find_route(repository)
    return bool(route and route.launcher)
