"""Checking the hook and the model, and saying how to fix each problem."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kcojit.errors import KcojitError
from kcojit.git.commits import find_commit, find_frontier, remotes, unpushed_commits
from kcojit.git.repository import Repository
from kcojit.hook import background, launcher
from kcojit.hook.install import is_installed
from kcojit.hook.launcher import interpreter_of, is_launcher
from kcojit.hook.push import (
    MAX_UNSEEN_COMMITS,
    TURNED_OFF,
    TimeLimitExceeded,
    deadline,
    describe_failure,
    is_turned_off,
    score_push,
    time_limit,
)
from kcojit.hook.routes import Route, find_route, hooks_folder, husky_script, manager_of, runs_legacy_hook
from kcojit.risk import store
from kcojit.risk.model import Model
from kcojit.risk.scoring import CATCH_UP, Scorer
from kcojit.risk.store import LoadedModel, load_available
from kcojit.settings import FILE_NAME, Settings, load_settings
from kcojit.wording import DAY, duration

Retraining = Literal["running", "on", "off"]

_STALE_DAYS = {"published": 3, "local": 30}
_STALE_HINTS = {
    "published": "Run a plain 'git fetch' ('git pull REMOTE BRANCH' skips it), then check the nightly job.",
    "local": "Run 'kcojit train'.",
}
_MISNAMED_SETTINGS = (".kcojit.yaml", "kcojit.yml")


@dataclass(frozen=True)
class Status:
    """The state of the hook and the model in one clone."""

    route: Route | None  # None unless the next push will reach kcojit.
    is_turned_off: bool
    stored: LoadedModel
    retraining: Retraining
    block_above: float | None
    problems: list[str]  # What is broken. Each line has its fix.
    advice: list[str]  # What is only missing or old.


def read_status(repository: Repository) -> Status:
    """Check the settings, the hook and the model."""
    problems = []
    advice = []
    try:
        settings = load_settings(repository.root)
    except KcojitError as error:
        settings = Settings()
        problems.append(str(error))
    try:
        time_limit(repository)
    except KcojitError as error:
        problems.append(str(error))
    for name in _MISNAMED_SETTINGS:
        if (repository.root / name).is_file():
            advice.append(f"{name} is not read. Put its settings in {FILE_NAME}.")

    is_off = is_turned_off(repository)
    if is_off:
        route = None
        advice.append(f"the hook is {TURNED_OFF}")
    else:
        route = _working_route(repository, problems, advice)

    # Invalid settings stop the hook before it scores, and are reported above.
    if route and not problems:
        problems += _scoring_problems(repository)

    stored = load_available(repository)
    problems += stored.problems

    retraining: Retraining = "off"
    if route and background.is_enabled(repository, settings):
        retraining = "on"
        problems += _retraining_problems(repository)
    if background.is_running(repository):
        retraining = "running"
    else:
        advice += _model_advice(repository, stored)
    advice += _refspec_advice(repository, settings)
    return Status(route, is_off, stored, retraining, settings.block_above, problems, advice)


def _working_route(repository: Repository, problems: list[str], advice: list[str]) -> Route | None:
    """Return the route to kcojit if it works. Otherwise add the reason to `problems` or to `advice`."""
    route = find_route(repository)
    if route is None:
        if is_installed(repository):
            problems.append(f"the hook does not run: {_why_not_run(repository)}. Run 'kcojit install' again.")
        else:
            advice.append("the hook is not installed. Run 'kcojit install'.")
        return None
    if route.launcher:
        error = launcher.interpreter_error(interpreter_of(route.launcher) or "")
        if error:
            problems.append(f"the hook is broken: {error}. Run 'kcojit install' from a working installation.")
            return None
    return route


def _retraining_problems(repository: Repository) -> Iterator[str]:
    failure = background.last_failure(repository)
    if failure:
        yield f"the background retraining failed: {failure.rstrip('.')}. Run 'kcojit train' to retry."


def _scoring_problems(repository: Repository) -> Iterator[str]:
    """Score HEAD as the hook would, within its time limit, and yield the error if that fails."""
    head = find_commit(repository, "HEAD")
    if head is None or head in repository.shallow_boundary:
        return  # There is nothing to score, and the advice on the model says why.
    try:
        with deadline(time_limit(repository)):
            stored = load_available(repository)
            if repository.is_partial and not unpushed_commits(repository):
                # The clone may lack what HEAD changed, which the next push will not need.
                Scorer(repository, stored, [head], MAX_UNSEEN_COMMITS)
            else:
                score_push(repository, [head], stored)
    except (Exception, TimeLimitExceeded) as error:
        yield f"the hook cannot score: {describe_failure(error)}"


def _why_not_run(repository: Repository) -> str:
    folder = hooks_folder(repository)
    hook = folder / "pre-push"
    manager = manager_of(hook)
    if husky_script(folder):
        return "husky has taken its place"
    if runs_legacy_hook(hook):
        return f"{manager} runs {hook}.legacy, which was replaced, removed or made non-executable"
    if manager and not is_launcher(hook):
        return f"{manager} has taken its place"
    if "core.hookspath" in repository.config:
        return f"core.hooksPath sends git to {folder}"
    return f"{hook} was replaced, removed or made non-executable"


def _model_advice(repository: Repository, stored: LoadedModel) -> Iterator[str]:
    if repository.shallow_boundary:
        yield "this clone is shallow, so it cannot train or score exactly. Run 'git fetch --unshallow'."
    elif stored.model is None and not stored.problems:
        hint = "Run" if find_commit(repository, "HEAD") else "Make a commit, then run"
        yield f"no model is trained on this history. {hint} 'kcojit train'."
    elif stored.model and _is_far_behind(repository, stored.model):
        lag = f"over {MAX_UNSEEN_COMMITS:,} commits behind"
        yield f"the model is {lag}, so the hook uses the built-in one. {CATCH_UP}"

    if stored.model is None:
        return
    days = (time.time() - stored.model.info.trained_at) / DAY
    if days > _STALE_DAYS[stored.source]:
        yield f"the {stored.source} model is {duration(days)} old. {_STALE_HINTS[stored.source]}"


def _is_far_behind(repository: Repository, model: Model) -> bool:
    head = find_commit(repository, "HEAD")
    if head is None:
        return False
    is_known = model.history_index.graph.__contains__
    return find_frontier(repository, [head], is_known, MAX_UNSEEN_COMMITS) is None


def _refspec_advice(repository: Repository, settings: Settings) -> Iterator[str]:
    refspecs = store.model_remotes(repository)
    is_delivered = [store.refspec_for(settings.model_ref)] in refspecs.values()
    if len(refspecs) > 1:
        names = " and ".join(refspecs)
        yield f"{names} each fetch the model, so pruning can delete it. Run 'kcojit install' to keep one."
    elif not is_delivered and remotes(repository) and is_installed(repository):
        yield "'git fetch' would not bring a published model. Run 'kcojit install' again."
