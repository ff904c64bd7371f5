"""One repository on GitHub, and every request that kcojit makes about it."""

from collections.abc import Iterator
from urllib.parse import quote

from kcojit.github.client import PAGE_SIZE, Client
from kcojit.github.faults import unless_missing
from kcojit.github.records import Artifact, ChangedFile, Comment, Comparison, Json, PullRequest, Run

_RAW = "application/vnd.github.raw+json"


class Project:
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
        """At most 3,000, with the line numbers of the pull request's head."""
        return map(ChangedFile.from_json, self.client.pages(f"{self._path}/pulls/{number}/files"))

    def compare(self, base: str, head: str) -> Comparison:
        """What `head` changes since it left `base`."""
        path = f"{self._path}/compare/{quote(base)}...{quote(head)}"
        return Comparison.from_json(self.client.get(path, per_page=1))

    def parents(self, commit: str) -> list[str]:
        data = self.client.get(f"{self._path}/commits/{quote(commit)}", per_page=1)
        return [parent["sha"] for parent in data["parents"]]

    def first_parents(self, commit: str) -> dict[str, str]:
        """The first parent of each of the newest hundred commits in the history of `commit`."""
        history = self.client.get(f"{self._path}/commits", sha=commit, per_page=PAGE_SIZE)
        return {each["sha"]: each["parents"][0]["sha"] for each in history if each["parents"]}

    def comments(self, number: int) -> Iterator[Comment]:
        return map(Comment.from_json, self.client.pages(f"{self._path}/issues/{number}/comments"))

    def create_comment(self, number: int, body: str) -> None:
        self.client.send("POST", f"{self._path}/issues/{number}/comments", {"body": body})

    def update_comment(self, id: int, body: str) -> None:
        self.client.send("PATCH", f"{self._path}/issues/comments/{id}", {"body": body})

    def delete_comment(self, id: int) -> None:
        self.client.send("DELETE", f"{self._path}/issues/comments/{id}")

    def closed_issues(self) -> Iterator[Json]:
        """Newest first. Pull requests are among them."""
        return self.client.pages(f"{self._path}/issues", state="closed")

    def runs(self, workflow_id: int, **filters: str | int) -> Iterator[Run]:
        """Newest first, each at its last attempt."""
        path = f"{self._path}/actions/workflows/{workflow_id}/runs"
        return map(Run.from_json, self.client.pages(path, "workflow_runs", **filters))

    def artifacts(self, run_id: int) -> Iterator[Artifact]:
        listing = self.client.pages(f"{self._path}/actions/runs/{run_id}/artifacts", "artifacts")
        return map(Artifact.from_json, listing)

    def download_artifact(self, id: int, limit: int) -> bytes:
        return self.client.download(f"{self._path}/actions/artifacts/{id}/zip", limit)

    def find_ref(self, ref: str) -> str | None:
        """The commit at a full ref name. Only this listing is documented to cover every namespace."""
        matches = self.client.get(f"{self._path}/git/matching-refs/{quote(ref.removeprefix('refs/'))}")
        return next((match["object"]["sha"] for match in matches if match["ref"] == ref), None)

    def file(self, path: str, revision: str, limit: int) -> bytes | None:
        with unless_missing():
            return self.client.download(f"{self._path}/contents/{quote(path)}", limit, _RAW, ref=revision)
        return None
