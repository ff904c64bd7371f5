"""Work that a push starts and does not wait for, above all retraining the model.

A job's log is also its lock. The job inherits the log as its standard error, so the lock is held exactly as
long as the job runs, however it ends.
"""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from kcojit.git.repository import Repository
from kcojit.hook import PYTHON_OPTIONS
from kcojit.risk.store import LoadedModel, has_published, local_path
from kcojit.settings import Settings
from kcojit.wording import DAY

MAX_INTERVAL_DAYS = 14

_COMMITS_PER_DAY_OF_INTERVAL = 5_000
_RETRIES_PER_INTERVAL = 4


def retrain_if_due(
    repository: Repository, settings: Settings, stored: LoadedModel, *, is_urgent: bool = False
) -> bool:
    """Start `kcojit train` in the background if the model is missing or old. Return whether it started.

    With `is_urgent`, a model is old after one day, however large the history is.
    """
    interval = DAY if is_urgent else interval_days(stored) * DAY
    if stored.model and _is_within(interval, stored.model.info.trained_at):
        return False
    if not is_enabled(repository, settings):
        return False
    log = log_path(repository)
    if _last_run_saved_nothing(repository) and _is_within(interval / _RETRIES_PER_INTERVAL, _modified(log)):
        return False
    return start_job(repository, log, "kcojit", "train")


def start_job(repository: Repository, log: Path, module: str, *arguments: str) -> bool:
    """Run a Python module at the lowest priority, unless its log is locked. Return whether it started."""
    try:
        log.parent.mkdir(exist_ok=True)
        with log.open("ab") as file:
            if not _try_lock(file):
                return False
            file.truncate(0)
            os.utime(log)
            subprocess.Popen(
                ["nice", "-n", "19", sys.executable, *PYTHON_OPTIONS, "-m", module, *arguments],
                cwd=repository.root,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=file,
                start_new_session=True,
            )
    except OSError:  # The push must go on. 'kcojit status' reports a model that is old or missing.
        return False
    return True


def allows_jobs(repository: Repository) -> bool:
    """Return whether the user's git configuration allows work in the background."""
    return repository.try_run("config", "--type=bool", "--default=true", "kcojit.retrain") == "true"


def is_enabled(repository: Repository, settings: Settings) -> bool:
    """Return whether pushes retrain here. A shallow or partial clone lacks the history for it."""
    if not settings.retrain or repository.shallow_boundary or repository.is_partial:
        return False
    return allows_jobs(repository) and not has_published(repository)


def interval_days(stored: LoadedModel) -> int:
    """Return how old the model may get. A large history takes longer to train on, and changes more slowly."""
    if stored.model is None:
        return 1
    days = stored.model.info.commits // _COMMITS_PER_DAY_OF_INTERVAL
    return min(max(days, 1), MAX_INTERVAL_DAYS)


def log_path(repository: Repository) -> Path:
    return repository.state_dir / "retrain.log"


def is_running(repository: Repository) -> bool:
    """Return whether a retraining is running now."""
    with suppress(OSError), log_path(repository).open("rb") as log:
        return not _try_lock(log)
    return False


def last_failure(repository: Repository) -> str | None:
    """Return the error of the last retraining, unless a model has been trained since it started."""
    if is_running(repository) or not _last_run_saved_nothing(repository):
        return None
    log = log_path(repository).read_text(errors="replace")
    last_line = log.strip().rpartition("\n")[2]
    return last_line.removeprefix("kcojit: ") or "it was interrupted"


def _last_run_saved_nothing(repository: Repository) -> bool:
    return _modified(log_path(repository)) > _modified(local_path(repository))


def _modified(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else 0


def _is_within(seconds: float, timestamp: float) -> bool:
    return abs(time.time() - timestamp) < seconds  # The timestamp may be from a clock that was ahead.


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
