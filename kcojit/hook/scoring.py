"""Scoring a push, and retraining the model in the background.

The log is also the lock. The trainer inherits it as its standard error, so the lock lasts exactly as long as
the trainer does, however that ends.
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from kcojit.git.repository import Repository
from kcojit.hook.push import HISTORY_LIMIT, ISOLATION
from kcojit.risk.scoring import Score, Scores, score_commits
from kcojit.risk.store import LoadedModel, has_published, load_newest, local_path
from kcojit.settings import Settings
from kcojit.wording import DAY

MAX_INTERVAL_DAYS = 14
_COMMITS_PER_DAY_OF_INTERVAL = 5_000
_RETRIES_PER_INTERVAL = 4


def log_path(repository: Repository) -> Path:
    return repository.state_dir / "retrain.log"


def is_enabled(repository: Repository, settings: Settings) -> bool:
    """Whether pushes retrain here. A shallow or partial clone lacks the history for it."""
    if not settings.retrain or repository.shallow_boundary or repository.is_partial:
        return False
    is_wanted = repository.try_run("config", "--type=bool", "--default=true", "kcojit.retrain") == "true"
    return is_wanted and not has_published(repository)


def interval_days(stored: LoadedModel) -> int:
    """How old the model may get. A large history costs more to learn from, and a day changes it less."""
    if stored.model is None:
        return 1
    days = stored.model.info.commits // _COMMITS_PER_DAY_OF_INTERVAL
    return min(max(days, 1), MAX_INTERVAL_DAYS)


def retrain_if_due(
    repository: Repository, settings: Settings, stored: LoadedModel, *, is_urgent: bool = False
) -> bool:
    """Start `kcojit train` in the background if the model is missing or old. Return whether it started.

    An urgent training waits only a day, however large the history is.
    """
    interval = DAY if is_urgent else interval_days(stored) * DAY
    if stored.model and _is_within(interval, stored.model.info.trained_at):
        return False
    if not is_enabled(repository, settings):
        return False
    last_start = _modified(log_path(repository))
    if _last_run_saved_nothing(repository) and _is_within(interval / _RETRIES_PER_INTERVAL, last_start):
        return False
    try:
        return _start_trainer(repository)
    except OSError:  # The push matters more, and 'kcojit status' shows an ageing model.
        return False


def _start_trainer(repository: Repository) -> bool:
    path = log_path(repository)
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as log:
        if not _lock(log):
            return False
        log.truncate(0)
        os.utime(path)
        subprocess.Popen(
            ["nice", "-n", "19", sys.executable, *ISOLATION, "-m", "kcojit", "train"],
            cwd=repository.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        )
    return True


def is_running(repository: Repository) -> bool:
    with suppress(OSError), log_path(repository).open("rb") as log:
        return not _lock(log)
    return False


def last_failure(repository: Repository) -> str | None:
    """The last words of a retraining that ended without a model, unless one has been trained since."""
    if is_running(repository) or not _last_run_saved_nothing(repository):
        return None
    words = log_path(repository).read_text(errors="replace").strip()
    return words.rpartition("\n")[2].removeprefix("kcojit: ") or "it was interrupted"


def _last_run_saved_nothing(repository: Repository) -> bool:
    return _modified(log_path(repository)) > _modified(local_path(repository))


def _modified(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else 0


def _is_within(seconds: float, moment: float) -> bool:
    return abs(time.time() - moment) < seconds  # A clock may have run ahead.


def _lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


MAX_COMMITS = 200  # A first push holds all of history.

_TRAINING = "training a new model in the background. To turn that off, run 'git config kcojit.retrain false'."


@dataclass(frozen=True)
class PushResult:
    scores: Scores
    pushed: int  # How many commits the push brings, scored or not.
    block_above: float | None  # None if nothing can stop this push.

    @property
    def blocking(self) -> list[Score]:
        """The commits that stop the push."""
        if self.block_above is None:
            return []
        return [score for score in self.scores.commits if score.probability > self.block_above]


def score_push_and_retrain(
    repository: Repository, settings: Settings, ids: Sequence[str], notify: Callable[[str], None]
) -> PushResult:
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
        return PushResult(scores, len(ids), block_above=None)
    return PushResult(scores, len(ids), settings.block_above)


def score_push(repository: Repository, ids: Sequence[str], stored: LoadedModel) -> Scores:
    """Score the newest of `ids`, reading no more history than the hook has time for."""
    return score_commits(repository, ids[:MAX_COMMITS], stored, history_limit=HISTORY_LIMIT)
