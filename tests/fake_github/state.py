"""A repository on the fake GitHub. Its objects are the very dicts that the API and events hand out."""

import io
import subprocess
import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime

from support import START, Repo


@dataclass(frozen=True)
class Account:
    login: str
    can_write: bool = True
    repositories: frozenset | None = None  # An installation sees only its own.

    @property
    def json(self):
        return {"login": self.login, "type": "Bot" if self.login.endswith("[bot]") else "User"}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """An artifact's bytes, from contents by name."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class FakeProject:
    def __init__(self, github, full_name, repo):
        self.github, self.full_name, self.repo = github, full_name, repo
        self.remote = Repo(github.folder / full_name)
        repo.git("clone", "--quiet", "--bare", ".", str(self.remote.path))
        self.remote.git("config", "uploadpack.allowFilter", "true")
        self.json = self._repository(full_name) | {"default_branch": "main", "has_issues": True}
        self.pulls, self.comments, self.runs, self.artifacts, self.issues = {}, {}, {}, {}, []
        self.indexed_runs = self.runs

    def push(self, *refspecs):
        self.repo.git("push", "--quiet", "--force", str(self.remote.path), *refspecs)

    def read(self, revision, path):
        done = subprocess.run(
            ["git", "show", f"{revision}:{path}"], cwd=self.remote.path, capture_output=True
        )
        return None if done.returncode else done.stdout

    def propose(self, head, *, branch="feature", fork=None, author="dev1", **fields):
        """Open a pull request for the commit `head`, from this repository or from the owner `fork`."""
        number = len(self.pulls) + 1
        home = self._repository(f"{fork}/shop") if fork else self.json
        self.pulls[number] = {
            "number": number,
            "title": "Add a feature",
            "state": "open",
            "draft": False,
            "user": Account(author).json,
            "head": {"ref": branch, "repo": home},
            "base": {"ref": "main", "sha": self.remote.git("rev-parse", "main"), "repo": self.json},
        } | fields
        self.comments[number] = []
        self.advance(self.pulls[number], head)
        return self.pulls[number]

    def advance(self, pull, head):
        """As on GitHub, `base.sha` stays behind, even if `head` builds on a newer commit of the base."""
        self.push(f"{head}:refs/pull/{pull['number']}/head")
        pull["head"]["sha"] = head

    def enqueue(self, pull, method="merge", *, behind="main"):
        """The merge group that puts `pull` on top of `behind`, which is the base or the entry ahead."""
        parent, head = self.repo.git("rev-parse", behind), pull["head"]["sha"]
        self.repo.git("switch", "--quiet", "--detach", parent)
        if method == "merge":
            self.repo.merge(head)
        elif method == "squash":
            self.repo.git("merge", "--squash", head)
            self.repo.commit(pull["title"])
        else:
            self.repo.git("cherry-pick", f"{parent}..{head}")
        ref = f"refs/heads/gh-readonly-queue/main/pr-{pull['number']}-{parent}"
        self.push(f"HEAD:{ref}")
        return {"base_sha": parent, "head_sha": self.repo.git("rev-parse", "HEAD"), "head_ref": ref}

    def stall_search_index(self):
        """From now on, filtered listings of runs show only what has happened so far."""
        self.indexed_runs = dict(self.runs)

    def comment(self, pull, body, login):
        comment = {"id": next(self.github.ids), "body": body, "user": Account(login).json}
        self.comments[pull["number"]].append(comment)
        return comment

    def bodies(self, pull):
        return [comment["body"] for comment in self.comments[pull["number"]]]

    def finish_run(self, pull=None, conclusion="failure", *, workflow=1, **fields):
        """A completed run for `pull`, or for a push to main. Give an earlier run's `id` for a re-run."""
        id = fields.get("id") or next(self.github.ids)
        head = (
            pull["head"]
            if pull
            else {"ref": "main", "sha": self.remote.git("rev-parse", "main"), "repo": self.json}
        )
        self.runs[id] = {
            "id": id,
            "run_attempt": 1,
            "workflow_id": workflow,
            "name": "CI",
            "event": "pull_request" if pull else "push",
            "status": "completed",
            "conclusion": conclusion,
            "html_url": f"{self.json['html_url']}/actions/runs/{id}",
            "head_sha": head["sha"],
            "head_branch": head["ref"],
            "head_repository": head["repo"],
            "pull_requests": [],
        } | fields
        return self.runs[id]

    def upload(self, run, name, content, **fields):
        id = next(self.github.ids)
        self.github.storage[f"/{id}"] = content
        self.artifacts[id] = {
            "id": id,
            "name": name,
            "size_in_bytes": len(content),
            "expired": False,
            "workflow_run": {"id": run["id"]},
        } | fields
        return self.artifacts[id]

    def close_issue(self, number, *labels, created=START, **fields):
        self.issues.append(
            {
                "number": number,
                "state": "closed",
                "labels": [{"name": label} for label in labels],
                "created_at": f"{datetime.fromtimestamp(created, UTC):%Y-%m-%dT%H:%M:%SZ}",
            }
            | fields
        )

    def _repository(self, full_name):
        return {
            "id": next(self.github.ids),
            "full_name": full_name,
            "owner": {"login": full_name.partition("/")[0]},
            "html_url": f"{self.github.url}/{full_name}",
        }
