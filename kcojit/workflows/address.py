"""The address of kcojit's Action, as a workflow's `uses` names it."""

import importlib.metadata
import json
import re

from kcojit.errors import KcojitError
from kcojit.workflows.document import as_map, as_text
from kcojit.workflows.survey import Survey

_ADDRESS = re.compile(r"[A-Za-z0-9][\w.-]*(/[\w.-]+)+@\w[\w./+-]*", re.ASCII)
_GITHUB_URL = re.compile(
    r"\w[\w+]*://(?:[^/]*@)?(?:www\.|ssh\.)?github\.com(?::\d+)?/([^/]+/[^/]+?)(?:\.git)?/?"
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
        f"the Action's address is unknown, as kcojit was not installed from github.com. {_HINT}"
    )


def _installed_address() -> str:
    """Return the repository and the commit that pip, pipx or uv recorded, if they are on GitHub."""
    try:
        record = importlib.metadata.distribution("kcojit").read_text("direct_url.json")
        origin = as_map(json.loads(record or "{}"))
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return ""
    # On another host, the same owner and name could belong to a stranger on GitHub.
    url = _GITHUB_URL.fullmatch(as_text(origin.get("url")))
    commit = as_text(as_map(origin.get("vcs_info")).get("commit_id"))
    return f"{url[1]}@{commit}" if url else ""
