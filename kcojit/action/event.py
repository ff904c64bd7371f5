"""Reading the workflow's event. It is validated, because people write one by hand for a local run."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypedDict

import msgspec

from kcojit.compression import SizeLimitError, read_bounded
from kcojit.errors import KcojitError
from kcojit.github import MAX_EVENT_BYTES

_HINT = "Point GITHUB_EVENT_PATH at a whole event, as GitHub sends it."

_CommitId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-fA-F]{4,64}\Z")]
_Text = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00\ud800-\udfff]*\Z")]


# These give the types of the fields that kcojit reads. A missing field is reported when it is needed.
class _User(TypedDict, total=False):
    login: _Text
    type: _Text


class _Repository(TypedDict, total=False):
    id: int
    full_name: _Text
    html_url: _Text
    default_branch: _Text | None
    has_issues: bool
    owner: _User | None


class _Head(TypedDict, total=False):
    sha: _CommitId
    ref: _Text
    repo: _Repository | None


class _Base(TypedDict, total=False):
    sha: _CommitId
    ref: _Text
    repo: _Repository


class _PullRequest(TypedDict, total=False):
    number: int
    title: _Text
    state: _Text
    draft: bool | None
    user: _User | None
    head: _Head
    base: _Base


class _MergeGroup(TypedDict, total=False):
    base_sha: _CommitId
    base_ref: _Text
    head_sha: _CommitId
    head_ref: _Text


class _Run(TypedDict, total=False):
    id: int
    run_attempt: int | None
    workflow_id: int
    name: _Text | None
    event: _Text
    conclusion: _Text | None
    html_url: _Text
    head_sha: _CommitId
    head_branch: _Text | None
    head_repository: _Repository | None


class _Event(TypedDict, total=False):
    repository: _Repository
    pull_request: _PullRequest
    merge_group: _MergeGroup
    workflow_run: _Run
    ref: _Text | None
    before: _CommitId
    deleted: bool
    forced: bool


class _Fields(dict[str, Any]):
    """A JSON object that reports a missing field as a user's error."""

    def __missing__(self, name: str) -> NoReturn:
        raise KcojitError(f"the event lacks the field '{name}'. {_HINT}")


def read_event(path: Path) -> Mapping[str, Any]:
    try:
        with path.open("rb") as file:
            content = read_bounded(file, MAX_EVENT_BYTES)
        event = json.loads(content, object_hook=_Fields)
    except SizeLimitError:
        raise KcojitError(f"{path} is over {MAX_EVENT_BYTES >> 20} MiB. {_HINT}") from None
    except ValueError as error:
        raise KcojitError(f"{path} is not JSON: {error}. {_HINT}") from error
    except RecursionError as error:
        raise KcojitError(f"{path} is nested too deeply. {_HINT}") from error
    if not isinstance(event, dict):
        raise KcojitError(f"{path} is not a JSON object. {_HINT}")
    try:
        msgspec.convert(event, _Event)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise KcojitError(f"{path} has a field of the wrong type: {error}. {_HINT}") from error
    return event
