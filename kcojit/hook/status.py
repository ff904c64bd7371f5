"""What state the hook and the model are in, and what would fix it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kcojit.errors import KcojitError
from kcojit.git.commits import find_commit, find_frontier, remotes, unpushed_commits
from kcojit.git.repository import Repository
from kcojit.hook import launcher, scoring
from kcojit.hook.install import is_installed
from kcojit.hook.launcher import interpreter_of, is_launcher
from kcojit.hook.push import (
    HISTORY_LIMIT,
    TURNED_OFF,
    TimeLimitExceeded,
    deadline,
    describe_failure,
    is_turned_off,
    time_limit,
)
from kcojit.hook.routes import Route, find_route, hooks_folder, husky_script, manager_of, runs_legacy_hook
from kcojit.hook.scoring import score_push
from kcojit.risk import store
from kcojit.risk.model import Model
from kcojit.risk.scoring import CATCH_UP, Scorer
from kcojit.risk.store import LoadedModel, load_newest
from kcojit.settings import FILE_NAME, Settings, load_settings
from kcojit.wording import DAY, duration

Retraining = Literal["running", "on", "off"]

_STALE_DAYS = {"published": 3, "local": 30}
_MISNAMED_SETTINGS = (".kcojit.yaml", "kcojit.yml")


@dataclass(frozen=True)
class Status:
    route: Route | None  # None unless the next push will reach kcojit.
    is_turned_off: bool
    stored: LoadedModel
    retraining: Retraining
    block_above: float | None
    problems: list[str]  # What is broken. Each line has its fix.
    advice: list[str]  # What is only missing or old.


def read_status(repository: Repository) -> Status:
    problems, advice = [], []
    try:
        settings = load_settings(repository.root)
    except KcojitError as error:
        settings = Settings()
        problems.append(str(error))
    try:
        time_limit(repository)
    except KcojitError as error:
        problems.append(str(error))
    advice += [
        f"{name} is not read. Put its settings in {FILE_NAME}."
        for name in _MISNAMED_SETTINGS
        if (repository.root / name).is_file()
    ]

    route = find_route(repository)
    is_off = is_turned_off(repository)
    if is_off:
        advice.append(f"the hook is {TURNED_OFF}")
        route = None
    elif (
        route
        and route.launcher
        and (fault := launcher.interpreter_error(interpreter_of(route.launcher) or ""))
    ):
        problems.append(f"the hook is broken: {fault}. Run 'kcojit install' from a working installation.")
        route = None
    elif not route and is_installed(repository):
        problems.append(f"the hook does not run: {_why_not_run(repository)}. Run 'kcojit install' again.")
    elif not route:
        advice.append("the hook is not installed. Run 'kcojit install'.")

    # Bad settings stop the hook before it scores, and are reported above.
    if route and not problems and (failure := _scoring_failure(repository)):
        problems.append(f"the hook cannot score: {failure}")

    stored = load_newest(repository)
    problems += stored.problems
    retrains = route is not None and scoring.is_enabled(repository, settings)
    if retrains and (failure := scoring.last_failure(repository)):
        problems.append(
            f"the background retraining failed: {failure.rstrip('.')}. Run 'kcojit train' to retry."
        )
    retraining: Retraining = "running" if scoring.is_running(repository) else "on" if retrains else "off"
    if retraining != "running":
        advice += _model_advice(repository, stored)
    advice += _delivery_advice(repository, settings)
    return Status(route, is_off, stored, retraining, settings.block_above, problems, advice)


def _scoring_failure(repository: Repository) -> str | None:
    """Score HEAD as the hook would, within its time limit, and return why that failed, if it did."""
    head = find_commit(repository, "HEAD")
    if head is None or head in repository.shallow_boundary:
        return None  # There is nothing to try, and the advice on the model says why.
    try:
        with deadline(time_limit(repository)):
            stored = load_newest(repository)
            if repository.is_partial and not unpushed_commits(repository):
                # The clone may lack what HEAD changed, which the next push will not need.
                Scorer(repository, stored, [head], HISTORY_LIMIT)
            else:
                score_push(repository, [head], stored)
    except (Exception, TimeLimitExceeded) as error:
        return describe_failure(error)
    return None


def _why_not_run(repository: Repository) -> str:
    folder = hooks_folder(repository)
    hook = folder / "pre-push"
    if husky_script(folder):
        return "husky has taken its place"
    if runs_legacy_hook(hook):
        return f"{manager_of(hook)} runs {hook}.legacy, which was replaced, removed or made non-executable"
    if not is_launcher(hook) and (manager := manager_of(hook)):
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
        lag = f"over {HISTORY_LIMIT:,} commits behind"
        yield f"the model is {lag}, so the hook uses the built-in one. {CATCH_UP}"
    days = (time.time() - stored.model.info.trained_at) / DAY if stored.model else 0
    if stored.model and days > _STALE_DAYS[stored.source]:
        hint = (
            "Run a plain 'git fetch' ('git pull REMOTE BRANCH' skips it), then check the nightly job."
            if stored.source == "published"
            else "Run 'kcojit train'."
        )
        yield f"the {stored.source} model is {duration(days)} old. {hint}"


def _is_far_behind(repository: Repository, model: Model) -> bool:
    if not (head := find_commit(repository, "HEAD")):
        return False
    return find_frontier(repository, [head], model.history_index.graph.__contains__, HISTORY_LIMIT) is None


def _delivery_advice(repository: Repository, settings: Settings) -> Iterator[str]:
    model_remotes = store.model_remotes(repository)
    is_delivered = [store.refspec_for(settings.model_ref)] in model_remotes.values()
    if len(model_remotes) > 1:
        names = " and ".join(model_remotes)
        yield f"{names} each fetch the model, so pruning can delete it. Run 'kcojit install' to keep one."
    elif not is_delivered and remotes(repository) and is_installed(repository):
        yield "'git fetch' would not bring a published model. Run 'kcojit install' again."
