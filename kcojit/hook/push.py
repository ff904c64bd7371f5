"""What the hook does on a push: find the new commits, score them in time, and decide whether to block.

Many pushes have nothing to score, so the modules that need numpy are imported only when they are used.
"""

import faulthandler
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from kcojit.errors import OUT_OF_MEMORY, KcojitError, is_out_of_memory
from kcojit.git.repository import Repository, as_text
from kcojit.settings import Settings, load_settings

if TYPE_CHECKING:
    from kcojit.review.undone_fixes import UndoneFix
    from kcojit.risk.scoring import Score, Scorer, Scores
    from kcojit.risk.store import LoadedModel

MAX_COMMITS = 200  # A first push holds the whole history.
MAX_UNSEEN_COMMITS = 1000  # The hook has time to read so many commits that its model does not know.
MAX_REVIEWED_COMMITS = 50  # The newest, which are searched for undone fixes.
MAX_REVIEW_SECONDS = 3
DEFAULT_TIMEOUT = 15
MAX_TIMEOUT = 3600

ENABLED_KEY = "hook.kcojit.enabled"
TURNED_OFF = f"turned off in git's configuration. To turn it on, run 'git config {ENABLED_KEY} true'."

_GRACE_SECONDS = 3
_DATA_REFS = ("refs/kcojit/", "refs/notes/")
_TRAINING = "training a new model in the background. To turn that off, run 'git config kcojit.retrain false'."


class TimeLimitExceeded(BaseException):
    """The hook ran out of time. Like KeyboardInterrupt, this is not caught by `except Exception`."""


@dataclass(frozen=True)
class RefUpdate:
    """One ref that a push creates, moves or deletes."""

    local: str  # All zeros for a deletion.
    remote_ref: str
    remote: str  # All zeros for a new ref.

    @property
    def may_bring_code(self) -> bool:
        is_deletion = not self.local.strip("0")
        return not is_deletion and not self.remote_ref.startswith(_DATA_REFS)


@dataclass(frozen=True)
class PushResult:
    """The scores of a push."""

    scores: "Scores"
    pushed: int  # The number of new commits, including those that were not scored.
    block_above: float | None  # None if this push cannot be blocked.
    undone: Mapping[str, Sequence["UndoneFix"]] = field(default_factory=dict)  # By the id of the commit.

    @property
    def blocking(self) -> list["Score"]:
        """The commits that stop the push."""
        if self.block_above is None:
            return []
        return [score for score in self.scores.commits if score.probability > self.block_above]


def parse_updates(stdin: bytes) -> list[RefUpdate]:
    """Parse the lines that git gives a pre-push hook."""
    updates = []
    for line in stdin.splitlines():
        # The first field is whatever the user typed, so it may have spaces.
        local, remote_ref, remote = map(as_text, line.split()[-3:])
        updates.append(RefUpdate(local, remote_ref, remote))
    return updates


def pre_commit_updates(environment: Mapping[str, str]) -> list[RefUpdate]:
    """Return the one ref that pre-commit passes on. It gives no ids if the push has the root commit."""
    local = environment.get("PRE_COMMIT_TO_REF") or environment.get("PRE_COMMIT_LOCAL_BRANCH", "")
    remote_ref = environment.get("PRE_COMMIT_REMOTE_BRANCH", "")
    remote = environment.get("PRE_COMMIT_FROM_REF", "")
    return [RefUpdate(local, remote_ref, remote)]


def check_push(
    updates: Sequence[RefUpdate], *, from_pre_commit: bool, notify: Callable[[str], None]
) -> PushResult | None:
    """Score a push from the current folder within the time limit, or return None if it needs no scores."""
    if not any(update.may_bring_code for update in updates):
        return None
    with deadline(DEFAULT_TIMEOUT):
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
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Starting numpy's threads takes longer than scoring.
        return score_push_and_retrain(repository, settings, ids, notify)


def new_commits(repository: Repository, updates: Iterable[RefUpdate], model_ref: str) -> list[str]:
    """Return the pushed commits that no remote is known to have, newest first."""
    revisions = ""
    for update in updates:
        if update.may_bring_code and update.remote_ref != model_ref:
            revisions += f"{update.local}\n"
        if update.remote.strip("0"):
            revisions += f"^{update.remote}\n"
    # Git peels tags, and ignores those of trees and blobs. A remote's tip may never have been fetched.
    query = ("rev-list", "--date-order", "--ignore-missing", "--stdin", "--not", "--remotes")
    return repository.text(*query, stdin=revisions.encode()).split()


def score_push_and_retrain(
    repository: Repository, settings: Settings, ids: Sequence[str], notify: Callable[[str], None]
) -> PushResult:
    """Score `ids`, which are newest first. `notify` is told about any work that starts in the background."""
    from kcojit.hook.background import retrain_if_due
    from kcojit.risk.store import load_newest

    if repository.is_partial:
        from kcojit.hook.model_download import load_and_download

        stored = load_and_download(repository, notify)
    else:
        stored = load_newest(repository)

    # Training starts first, because a new model also helps when scoring runs out of time.
    is_training = retrain_if_due(repository, settings, stored)
    if is_training:
        notify(_TRAINING)
    scorer = _scorer(repository, ids, stored)
    scores = scorer.score(ids[:MAX_COMMITS])
    is_too_far_behind = stored.model is not None and scores.stored.model is None
    if is_too_far_behind and not is_training and retrain_if_due(repository, settings, stored, is_urgent=True):
        notify(_TRAINING)

    undone = _find_undone_fixes(repository, scorer)

    # Unlike --no-verify, this override still runs the other hooks, such as the upload of Git LFS.
    if os.environ.get("KCOJIT_ALLOW") == "1":
        return PushResult(scores, len(ids), None, undone)
    return PushResult(scores, len(ids), settings.block_above, undone)


def score_push(repository: Repository, ids: Sequence[str], stored: "LoadedModel") -> "Scores":
    """Score the newest of `ids`, reading no more history than the hook has time for."""
    return _scorer(repository, ids, stored).score(ids[:MAX_COMMITS])


def is_turned_off(repository: Repository) -> bool:
    """Return whether git's configuration turns the hook off. Git itself does not apply that to hook files."""
    if ENABLED_KEY not in repository.config:
        return False
    return repository.try_run("config", "--type=bool", ENABLED_KEY) == "false"


def time_limit(repository: Repository) -> int:
    """Return the seconds that scoring may take."""
    value = repository.config.get("kcojit.timeout", [str(DEFAULT_TIMEOUT)])[-1]
    if not value.isdecimal() or not 1 <= int(value) <= MAX_TIMEOUT:
        raise KcojitError(
            f"kcojit.timeout is '{value}' in git's configuration. Give 1 to {MAX_TIMEOUT} seconds."
        )
    return int(value)


@contextmanager
def deadline(seconds: int) -> Iterator[None]:
    """Raise TimeLimitExceeded inside the block once it has run for this long."""

    def on_alarm(*_: object) -> NoReturn:
        raise TimeLimitExceeded(seconds)

    previous_handler = signal.signal(signal.SIGALRM, on_alarm)
    signal.alarm(seconds)
    # Python handles no signal while native code is stuck. This ends the process, and the launcher warns.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous_handler)
        faulthandler.cancel_dump_traceback_later()


def describe_failure(error: Exception | TimeLimitExceeded) -> str:
    """Return why scoring failed, and what to do about it."""
    if isinstance(error, KcojitError):
        return str(error)
    if isinstance(error, TimeLimitExceeded):
        return f"it took over {error} s. Run 'kcojit train', or raise kcojit.timeout with 'git config'."
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {str(error).strip()[:200]}. Run 'kcojit status' and 'kcojit score'."


def _scorer(repository: Repository, ids: Sequence[str], stored: "LoadedModel") -> "Scorer":
    from kcojit.risk.scoring import Scorer

    reviewed = set(ids[:MAX_REVIEWED_COMMITS])
    return Scorer(repository, stored, ids[:MAX_COMMITS], MAX_UNSEEN_COMMITS, keep_changes_of=reviewed)


def _find_undone_fixes(repository: Repository, scorer: "Scorer") -> dict[str, list["UndoneFix"]]:
    """Return the fixes that each commit undoes. If time runs out, the scores are still shown."""
    from kcojit.review.fix_candidates import find_candidates

    undone = {}
    end = time.monotonic() + MAX_REVIEW_SECONDS
    with suppress(TimeLimitExceeded, KcojitError):
        for commit, changes in reversed(scorer.source_changes.items()):
            if time.monotonic() > end:
                break
            candidates = find_candidates(scorer.history_index, commit, changes)
            if candidates:
                from kcojit.review.undone_fixes import find_undone_fixes

                undone[commit.id] = find_undone_fixes(repository, changes, candidates, [commit.message])
    return undone


def _has_launcher(repository: Repository) -> bool:
    """Return whether the launcher also runs for this push. It sees every ref, so it should score."""
    from kcojit.hook.routes import find_route

    route = find_route(repository)
    return route is not None and route.launcher is not None
