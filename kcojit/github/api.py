"""One repository on GitHub: its objects, and every request that kcojit makes about it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from kcojit.github.client import PAGE_SIZE, Client, ignore_not_found

Json = Mapping[str, Any]

_MAX_COMPARED_FILES = 300  # GitHub lists no more.
_RAW = "application/vnd.github.raw+json"


@dataclass(frozen=True)
class WorkflowRun:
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
        head_owner = head_repository.get("owner") or {}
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
            head_owner=head_owner.get("login"),
            head_repository_id=head_repository.get("id"),
        )

    @property
    def has_failed(self) -> bool:
        return self.conclusion in ("failure", "timed_out")

    @property
    def has_result(self) -> bool:
        """Whether the run passed or failed. A cancelled, skipped or unfinished run has no result."""
        return self.has_failed or self.conclusion == "success"

    @property
    def is_queued(self) -> bool:
        """Whether the run tested an entry of a merge queue."""
        return self.event == "merge_group"

    @property
    def source(self) -> tuple[int | None, str | None]:
        """The repository id and the branch of the tested commit."""
        return self.head_repository_id, self.head_branch

    @property
    def order(self) -> tuple[int, int]:
        """A key that sorts older runs first."""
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
    repository_url: str  # The web page of the base repository.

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
        """The repository id and the branch that the changes come from."""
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
        patch = None
        if data.get("patch"):
            patch = data["patch"].encode(errors="replace")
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
        user = data["user"] or {"login": ""}  # The account may have been deleted.
        return cls(data["id"], data.get("body") or "", user["login"], _is_bot(user))


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size: int
    is_expired: bool

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(data["id"], data["name"], data["size_in_bytes"], data["expired"])


class RepoApi:
    """The requests about one repository. Listings fetch their pages lazily."""

    def __init__(self, client: Client, full_name: str) -> None:
        self.client = client
        self._path = f"/repos/{full_name}"

    def pull(self, number: int) -> PullRequest:
        return PullRequest.from_json(self.client.get(f"{self._path}/pulls/{number}"))

    def open_pulls(self, **filters: str) -> Iterator[PullRequest]:
        return map(PullRequest.from_json, self.client.pages(f"{self._path}/pulls", state="open", **filters))

    def pull_commits(self, number: int) -> Iterator[Json]:
        return self.client.pages(f"{self._path}/pulls/{number}/commits")

    def pull_files(self, number: int) -> Iterator[ChangedFile]:
        """List up to 3,000 changed files, with the line numbers of the pull request's head."""
        return map(ChangedFile.from_json, self.client.pages(f"{self._path}/pulls/{number}/files"))

    def compare(self, base: str, head: str) -> Comparison:
        """Return the changes in `head` since its merge base with `base`."""
        path = f"{self._path}/compare/{quote(base)}...{quote(head)}"
        return Comparison.from_json(self.client.get(path, per_page=1))

    def parents(self, commit: str) -> list[str]:
        data = self.client.get(f"{self._path}/commits/{quote(commit)}", per_page=1)
        return [parent["sha"] for parent in data["parents"]]

    def first_parents(self, commit: str) -> dict[str, str]:
        """Map each of the newest 100 commits in the history of `commit` to its first parent."""
        history = self.client.get(f"{self._path}/commits", sha=commit, per_page=PAGE_SIZE)
        first_parents = {}
        for entry in history:
            if entry["parents"]:
                first_parents[entry["sha"]] = entry["parents"][0]["sha"]
        return first_parents

    def comments(self, number: int) -> Iterator[Comment]:
        return map(Comment.from_json, self.client.pages(f"{self._path}/issues/{number}/comments"))

    def create_comment(self, number: int, body: str) -> None:
        self.client.send("POST", f"{self._path}/issues/{number}/comments", {"body": body})

    def update_comment(self, id: int, body: str) -> None:
        self.client.send("PATCH", f"{self._path}/issues/comments/{id}", {"body": body})

    def delete_comment(self, id: int) -> None:
        self.client.send("DELETE", f"{self._path}/issues/comments/{id}")

    def closed_issues(self) -> Iterator[Json]:
        """List the closed issues and pull requests, newest first."""
        return self.client.pages(f"{self._path}/issues", state="closed")

    def runs(self, workflow_id: int, **filters: str | int) -> Iterator[WorkflowRun]:
        """List the last attempt of each run of a workflow, newest first."""
        path = f"{self._path}/actions/workflows/{workflow_id}/runs"
        return map(WorkflowRun.from_json, self.client.pages(path, "workflow_runs", **filters))

    def artifacts(self, run_id: int) -> Iterator[Artifact]:
        listing = self.client.pages(f"{self._path}/actions/runs/{run_id}/artifacts", "artifacts")
        return map(Artifact.from_json, listing)

    def download_artifact(self, id: int, limit: int) -> bytes:
        return self.client.download(f"{self._path}/actions/artifacts/{id}/zip", limit)

    def find_ref(self, ref: str) -> str | None:
        """Return the commit at a full ref name, or None if there is no such ref."""
        name = quote(ref.removeprefix("refs/"))
        # Only this listing is documented to cover every namespace.
        for match in self.client.get(f"{self._path}/git/matching-refs/{name}"):
            if match["ref"] == ref:
                return str(match["object"]["sha"])
        return None

    def file(self, path: str, revision: str, limit: int) -> bytes | None:
        """Download a file of at most `limit` bytes, or return None if it does not exist."""
        with ignore_not_found():
            return self.client.download(f"{self._path}/contents/{quote(path)}", limit, _RAW, ref=revision)
        return None


def _is_bot(user: Json | None) -> bool:
    return user is not None and user.get("type") == "Bot"
