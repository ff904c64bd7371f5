"""The types of the event's fields. They are checked, because people write an event by hand for a local run.

A missing field is reported only when it is needed.
"""

from pathlib import Path
from typing import Annotated, TypedDict

import msgspec

from kcojit.action.event import HINT
from kcojit.errors import KcojitError

_CommitId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-fA-F]{4,64}\Z")]
_Text = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00\ud800-\udfff]*\Z")]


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


def check_types(event: object, path: Path) -> None:
    try:
        msgspec.convert(event, _Event)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise KcojitError(f"{path} has a field of the wrong type: {error}. {HINT}") from error
