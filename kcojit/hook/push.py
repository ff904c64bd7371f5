"""What the hook does on a push, within its time limit."""

import faulthandler
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository
from kcojit.memory import OUT_OF_MEMORY, is_out_of_memory
from kcojit.settings import load_settings

if TYPE_CHECKING:
    from kcojit.hook.scoring import PushResult

ISOLATION = ("-E", "-P")  # The options with which the launcher starts Python.
_DATA_REFS = ("refs/kcojit/", "refs/notes/")


@dataclass(frozen=True)
class RefUpdate:
    local: str  # All zeros for a deletion.
    remote_ref: str
    remote: str  # All zeros for a new ref.

    @property
    def may_bring_code(self) -> bool:
        return bool(self.local.strip("0")) and not self.remote_ref.startswith(_DATA_REFS)


def parse_updates(stdin: bytes) -> list[RefUpdate]:
    """What git tells the hook. The first field is whatever the user typed, spaces included."""
    return [
        RefUpdate(*(word.decode(errors="replace") for word in line.split()[-3:]))
        for line in stdin.splitlines()
    ]


def pre_commit_updates(environment: Mapping[str, str]) -> list[RefUpdate]:
    """The one ref that pre-commit reveals. It gives no ids when the push includes the root commit."""
    local = environment.get("PRE_COMMIT_TO_REF") or environment.get("PRE_COMMIT_LOCAL_BRANCH", "")
    remote_ref = environment.get("PRE_COMMIT_REMOTE_BRANCH", "")
    return [RefUpdate(local, remote_ref, environment.get("PRE_COMMIT_FROM_REF", ""))]


def new_commits(repository: Repository, updates: Iterable[RefUpdate], model_ref: str) -> list[str]:
    """Each commit that no remote is known to have, once, newest first."""
    revisions = []
    for update in updates:
        if update.may_bring_code and update.remote_ref != model_ref:
            revisions.append(update.local)
        if update.remote.strip("0"):
            revisions.append(f"^{update.remote}")
    # Git peels tags, and passes over those of trees and blobs. A remote tip may never have been fetched.
    query = ("rev-list", "--date-order", "--ignore-missing", "--stdin", "--not", "--remotes")
    return repository.text(*query, stdin="".join(f"{line}\n" for line in revisions).encode()).split()


DEFAULT_SECONDS = 15
HISTORY_LIMIT = 1000  # The commits unknown to its model that the hook has time to read.
_GRACE_SECONDS = 3


class TimeLimitExceeded(BaseException):
    """Time is up. Like an interrupt, this passes every `except Exception` on its way out."""


def time_limit(repository: Repository) -> int:
    value = repository.config.get("kcojit.timeout", [str(DEFAULT_SECONDS)])[-1]
    if not (value.isdecimal() and 1 <= int(value) <= 3600):
        raise KcojitError(f"kcojit.timeout is '{value}' in git's configuration. Give 1 to 3600 seconds.")
    return int(value)


@contextmanager
def deadline(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise TimeLimitExceeded(seconds)

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    # Python handles no signal while native code is stuck. This ends the process, and the launcher warns.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
        faulthandler.cancel_dump_traceback_later()


if TYPE_CHECKING:
    pass

ENABLED_KEY = "hook.kcojit.enabled"
TURNED_OFF = f"turned off in git's configuration. To turn it on, run 'git config {ENABLED_KEY} true'."


def is_turned_off(repository: Repository) -> bool:
    """Whether git's configuration turns the hook off. Git itself applies that only to configured hooks."""
    if ENABLED_KEY not in repository.config:
        return False
    return repository.try_run("config", "--type=bool", ENABLED_KEY) == "false"


def check_push(
    updates: Sequence[RefUpdate], *, from_pre_commit: bool, notify: Callable[[str], None]
) -> "PushResult | None":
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
        from kcojit.hook.scoring import score_push_and_retrain

        return score_push_and_retrain(repository, settings, ids, notify)


def describe_failure(error: Exception | TimeLimitExceeded) -> str:
    """Why scoring failed, and what to do about it."""
    if isinstance(error, KcojitError):
        return str(error)
    if isinstance(error, TimeLimitExceeded):
        return f"it took over {error} s. Run 'kcojit train', or raise kcojit.timeout with 'git config'."
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {str(error).strip()[:200]}. Run 'kcojit status' and 'kcojit score'."


def _has_launcher(repository: Repository) -> bool:
    """Whether `kcojit install` serves this push too. It sees every ref, so it is the one to score."""
    from kcojit.hook.routes import find_route

    route = find_route(repository)
    return bool(route and route.launcher)
