"""The published model in a partial clone, where `git fetch` brings a new model's commit without its data.

The hook never waits for the network. It scores with the last published model whose data is here, and runs
this module in the background to download the new one.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository
from kcojit.hook.background import allows_jobs, start_job
from kcojit.risk.store import (
    FETCHED_REF,
    LoadedModel,
    download_published_data,
    lacks_published_data,
    load_available,
    remembered_path,
)

# Nobody is there to answer a credential helper's or ssh's dialog.
_NO_PROMPTS = {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}


def load_and_download(repository: Repository, notify: Callable[[str], None]) -> LoadedModel:
    """Load the newest available model, and start downloading the published one if its data is missing."""
    stored = load_available(repository)
    if not stored.problems or not lacks_published_data(repository) or not allows_jobs(repository):
        return stored

    log = _log_path(repository)
    has_failed_before = log.exists() and log.stat().st_size > 0
    if not start_job(repository, log, __name__) or has_failed_before:
        return stored  # One of its problems gives the command that downloads the model by hand.
    notify("downloading the new published model in the background.")
    other_problems = [problem for problem in stored.problems if FETCHED_REF not in problem]
    return replace(stored, problems=other_problems)


def remove_files(repository: Repository) -> None:
    remembered_path(repository).unlink(missing_ok=True)
    _log_path(repository).unlink(missing_ok=True)


def _download(repository: Repository) -> None:
    download_published_data(repository, _NO_PROMPTS)
    load_available(repository)  # This remembers it, for the pushes after the next fetch.


def _log_path(repository: Repository) -> Path:
    return repository.state_dir / "download.log"


if __name__ == "__main__":
    try:
        _download(Repository.discover(Path.cwd()))
    except KcojitError as error:
        raise SystemExit(str(error)) from error
