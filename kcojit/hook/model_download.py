"""The published model in a partial clone, where `git fetch` brings a new model's commit without its data.

The hook never waits for the network. It scores with the last published model whose data is here, and runs
this module in the background to download the new one.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.files import write_atomically
from kcojit.git.repository import Repository
from kcojit.hook.background import allows_jobs, start_job
from kcojit.risk.model import Model
from kcojit.risk.model_file import FILE_NAME, decode
from kcojit.risk.store import FETCHED_REF, LoadedModel, has_published, load_newest

# Nobody is there to answer a credential helper's or ssh's dialog.
_NO_PROMPTS = {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}


def load_available(repository: Repository) -> LoadedModel:
    """Load the newest model whose data is in this clone, and remember it if it is a published one."""
    stored = load_newest(repository)
    if not repository.is_partial:
        return stored
    if stored.source == "published":
        _remember(repository)
        return stored
    if not _lacks_data(repository):
        return stored

    previous = _load_remembered(repository)
    if previous is None:
        return stored
    if stored.model and stored.model.info.trained_at > previous.info.trained_at:
        return stored
    return replace(stored, model=previous, source="published")


def load_and_download(repository: Repository, notify: Callable[[str], None]) -> LoadedModel:
    """Load the newest available model, and start downloading the published one if its data is missing."""
    stored = load_available(repository)
    if not stored.problems or not _lacks_data(repository) or not allows_jobs(repository):
        return stored

    log = _log_path(repository)
    has_failed_before = log.exists() and log.stat().st_size > 0
    if not start_job(repository, log, __name__) or has_failed_before:
        return stored  # One of its problems gives the command that downloads the model by hand.
    notify("downloading the new published model in the background.")
    other_problems = [problem for problem in stored.problems if FETCHED_REF not in problem]
    return replace(stored, problems=other_problems)


def remove_files(repository: Repository) -> None:
    _remembered_path(repository).unlink(missing_ok=True)
    _log_path(repository).unlink(missing_ok=True)


def _download(repository: Repository) -> None:
    # Git downloads the objects in order to list them.
    repository.run_online("rev-list", "--objects", FETCHED_REF, "--", env=_NO_PROMPTS)
    load_available(repository)


def _lacks_data(repository: Repository) -> bool:
    if not has_published(repository):
        return False
    return repository.try_run("cat-file", "-e", f"{FETCHED_REF}:{FILE_NAME}") is None


def _remember(repository: Repository) -> None:
    """Save the id of the published model's blob. `git gc` keeps what a partial clone has downloaded."""
    path = _remembered_path(repository)
    with suppress(KcojitError, OSError):  # The clone may be read-only.
        blob = repository.run("rev-parse", f"{FETCHED_REF}:{FILE_NAME}")
        if not path.exists() or path.read_bytes() != blob:
            write_atomically(path, blob)


def _load_remembered(repository: Repository) -> Model | None:
    try:
        blob = _remembered_path(repository).read_text().strip()
        return decode(repository.run("cat-file", "blob", blob))
    except (KcojitError, OSError, ValueError):
        return None


def _remembered_path(repository: Repository) -> Path:
    return repository.state_dir / "last-published-model"


def _log_path(repository: Repository) -> Path:
    return repository.state_dir / "download.log"


if __name__ == "__main__":
    try:
        _download(Repository.discover(Path.cwd()))
    except KcojitError as error:
        raise SystemExit(str(error)) from error
