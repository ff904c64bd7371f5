"""The address of kcojit's Action, as a workflow's `uses` names it."""

import importlib.metadata
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from kcojit.errors import KcojitError
from kcojit.git.commits import find_commit, remotes
from kcojit.git.repository import GitError, Repository
from kcojit.workflows.document import as_map, as_text
from kcojit.workflows.survey import Survey

_ADDRESS = re.compile(r"[A-Za-z0-9][\w.-]*(/[\w.-]+)+@\w[\w./+-]*", re.ASCII)
_GITHUB_URL = re.compile(
    r"(?:\w[\w+]*://(?:[^/]*@)?(?:www\.|ssh\.)?github\.com(?::\d+)?/|[\w-]+@github\.com:)"
    r"([^/]+/[^/]+?)(?:\.git)?/?"
)
_HINT = "Pass --action OWNER/REPO@REF: the GitHub repository that holds kcojit, and a tag, branch or commit."


def find_address(given: str | None, survey: Survey) -> str:
    """Return the given address, or the one that the workflows use, or the one kcojit was installed from."""
    if given is not None:
        if not _ADDRESS.fullmatch(given):
            raise KcojitError(f"'{given}' is not the address of an Action. {_HINT}")
        return given

    candidates = [step.text("uses") for step in survey.own_steps]
    for address in (*candidates, _installed_address()):
        if _ADDRESS.fullmatch(address):
            return address
    raise KcojitError(
        f"the Action's address is unknown, as kcojit was not installed from a commit on github.com. {_HINT}"
    )


def _installed_address() -> str:
    """Return the repository and the commit that pip, pipx or uv installed, if they are on GitHub."""
    try:
        record = importlib.metadata.distribution("kcojit").read_text("direct_url.json")
        origin = as_map(json.loads(record or "{}"))
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return ""
    url = as_text(origin.get("url"))
    commit = as_text(as_map(origin.get("vcs_info")).get("commit_id"))
    if url.startswith("file:"):
        return _address_of_clone(Path(unquote(urlsplit(url).path)), commit or "HEAD")
    return _address_at(url, commit)


def _address_of_clone(folder: Path, revision: str) -> str:
    """Return the address of a local clone's commit on the first GitHub remote that has it."""
    if not os.path.lexists(folder / ".git"):  # A wheel, or a folder within another project's repository.
        return ""
    try:
        clone = Repository.discover(folder)
    except GitError:
        return ""
    commit = find_commit(clone, revision)
    if commit is None:
        return ""
    for remote in remotes(clone):
        url = clone.config.get(f"remote.{remote}.url", [""])[0]
        address = _address_at(url, commit)
        if address and clone.try_run("for-each-ref", "--contains", commit, f"refs/remotes/{remote}"):
            return address
    return ""


def _address_at(url: str, commit: str) -> str:
    # On another host, the same owner and name could belong to a stranger on GitHub.
    repository = _GITHUB_URL.fullmatch(url)
    if repository is None:
        return ""
    return f"{repository[1]}@{commit}"
