"""Keeping a local model fresh, where no nightly job publishes one.

The log is also the lock. The trainer inherits it as its standard error, so the lock lasts exactly as long as
the trainer does, however that ends.
"""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from kcojit.durations import DAY
from kcojit.git.repository import Repository
from kcojit.push.interpreter import ISOLATION
from kcojit.risk.store import Stored, has_published, local_path
from kcojit.settings import Settings

MAX_INTERVAL_DAYS = 14
_COMMITS_PER_DAY_OF_INTERVAL = 5_000
_RETRIES_PER_INTERVAL = 4


def log_path(repository: Repository) -> Path:
    return repository.state_dir / "retrain.log"


def is_enabled(repository: Repository, settings: Settings) -> bool:
    """Whether pushes retrain here. A shallow or partial clone lacks the history for it."""
    if not settings.retrain or repository.shallow_boundary or repository.is_partial:
        return False
    is_wanted = repository.ask("config", "--type=bool", "--default=true", "kcojit.retrain") == "true"
    return is_wanted and not has_published(repository)


def interval_days(stored: Stored) -> int:
    """How old the model may get. A large history costs more to learn from, and a day changes it less."""
    if stored.model is None:
        return 1
    days = stored.model.card.commits // _COMMITS_PER_DAY_OF_INTERVAL
    return min(max(days, 1), MAX_INTERVAL_DAYS)


def retrain_if_due(
    repository: Repository, settings: Settings, stored: Stored, *, is_urgent: bool = False
) -> bool:
    """Start `kcojit train` in the background if the model is missing or old. Return whether it started.

    An urgent training waits only a day, however large the history is.
    """
    interval = DAY if is_urgent else interval_days(stored) * DAY
    if stored.model and _is_within(interval, stored.model.card.trained_at):
        return False
    if not is_enabled(repository, settings):
        return False
    last_start = _modified(log_path(repository))
    if _is_fruitless(repository) and _is_within(interval / _RETRIES_PER_INTERVAL, last_start):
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
    if is_running(repository) or not _is_fruitless(repository):
        return None
    words = log_path(repository).read_text(errors="replace").strip()
    return words.rpartition("\n")[2].removeprefix("kcojit: ") or "it was interrupted"


def _is_fruitless(repository: Repository) -> bool:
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
