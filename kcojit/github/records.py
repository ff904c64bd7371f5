"""The little that kcojit needs of GitHub's objects. The API, webhooks and event files share their shapes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

Json = Mapping[str, Any]

_MAX_COMPARED_FILES = 300  # GitHub lists no more.


@dataclass(frozen=True)
class Run:
    """One attempt of a workflow run. Its fields are plain values, so a job queue can store it as JSON."""

    id: int
    attempt: int
    workflow_id: int
    workflow: str
    event: str
    conclusion: str | None
    url: str
    head_sha: str
    head_branch: str | None
    head_owner: str | None  # None, like the id, once a fork is deleted.
    head_repository_id: int | None

    @classmethod
    def from_json(cls, data: Json) -> Self:
        head_repository = data.get("head_repository") or {}
        return cls(
            id=data["id"],
            attempt=data.get("run_attempt") or 1,
            workflow_id=data["workflow_id"],
            workflow=data.get("name") or "workflow",
            event=data["event"],
            conclusion=data["conclusion"],
            url=data["html_url"],
            head_sha=data["head_sha"],
            head_branch=data["head_branch"],
            head_owner=(head_repository.get("owner") or {}).get("login"),
            head_repository_id=head_repository.get("id"),
        )

    @property
    def has_failed(self) -> bool:
        return self.conclusion in ("failure", "timed_out")

    @property
    def has_verdict(self) -> bool:
        """False while it runs, and if it was cancelled, skipped or never started."""
        return self.has_failed or self.conclusion == "success"

    @property
    def is_queued(self) -> bool:
        return self.event == "merge_group"

    @property
    def source(self) -> tuple[int | None, str | None]:
        """The repository and the branch whose commit it tested."""
        return self.head_repository_id, self.head_branch

    @property
    def order(self) -> tuple[int, int]:
        return self.id, self.attempt


@dataclass(frozen=True)
class PullRequest:
    number: int
    title: str
    is_open: bool
    is_draft: bool
    is_by_bot: bool
    head_sha: str
    head_branch: str
    head_repository_id: int | None
    base_branch: str
    base_repository_id: int
    repository_url: str  # Of the base repository, for people.

    @classmethod
    def from_json(cls, data: Json) -> Self:
        head, base = data["head"], data["base"]
        return cls(
            number=data["number"],
            title=data["title"],
            is_open=data["state"] == "open",
            is_draft=bool(data.get("draft")),
            is_by_bot=_is_bot(data["user"]),
            head_sha=head["sha"],
            head_branch=head["ref"],
            head_repository_id=(head["repo"] or {}).get("id"),
            base_branch=base["ref"],
            base_repository_id=base["repo"]["id"],
            repository_url=base["repo"]["html_url"],
        )

    @property
    def source(self) -> tuple[int | None, str]:
        """The repository and the branch that it proposes."""
        return self.head_repository_id, self.head_branch

    @property
    def is_from_fork(self) -> bool:
        return self.head_repository_id != self.base_repository_id


class ChangedFile(NamedTuple):
    path: str
    old_path: str
    status: str
    patch: bytes | None  # GitHub gives none for a large change, a binary file or a plain rename.

    @classmethod
    def from_json(cls, data: Json) -> Self:
        path = data["filename"]
        patch = data["patch"].encode(errors="replace") if data.get("patch") else None
        return cls(path, data.get("previous_filename") or path, data["status"], patch)


@dataclass(frozen=True)
class Comparison:
    merge_base: str
    files: list[ChangedFile]

    @classmethod
    def from_json(cls, data: Json) -> Self:
        files = [ChangedFile.from_json(file) for file in data.get("files", ())]
        return cls(data["merge_base_commit"]["sha"], files)

    @property
    def is_complete(self) -> bool:
        return len(self.files) < _MAX_COMPARED_FILES


@dataclass(frozen=True)
class Comment:
    id: int
    body: str
    login: str
    is_by_bot: bool

    @classmethod
    def from_json(cls, data: Json) -> Self:
        user = data["user"]
        return cls(data["id"], data.get("body") or "", user["login"] if user else "", _is_bot(user))


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size: int
    is_expired: bool

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(data["id"], data["name"], data["size_in_bytes"], data["expired"])


def _is_bot(user: Json | None) -> bool:
    return user is not None and user.get("type") == "Bot"
