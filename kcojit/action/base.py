"""The base that experiments compare the workspace with. This imports only the standard library.

The workspace usually holds one commit. So `action.yml` fetches the history into a private clone, and the
experiments use that clone's git directory together with the workspace's files.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kcojit.action.clone import borrow_objects, private_clone
from kcojit.action.event import read_event
from kcojit.action.job import ActionJob
from kcojit.action.log import log
from kcojit.errors import KcojitError
from kcojit.git.commits import find_commit
from kcojit.git.repository import GitError, Repository
from kcojit.traces.working_dir import WorkingDir

_DEPTH_WITHOUT_TOKEN = 1000
_MODEL_REFSPEC = "+refs/kcojit/*:refs/kcojit/*"
_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_REF = re.compile(r"[^\x00-\x20\x7f:*\ud800-\udfff]+")


class Revisions(NamedTuple):
    """The refs and commits that an event names."""

    base_name: str
    bases: list[str]  # Candidates. The event's base may lag behind the branch.
    heads: list[str]
    pull_head: str = ""

    @property
    def refspecs(self) -> list[str]:
        refspecs = [_MODEL_REFSPEC]
        for number, revision in enumerate([*self.bases, *self.heads]):
            refspecs.append(f"+{revision}:refs/fetched/{number}")
        return refspecs


def read_revisions(job: ActionJob) -> Revisions:
    event = _read_event(job)
    heads = _commits(job.variables.get("GITHUB_SHA", ""))

    pull_head = _ref_field(event, "pull_request", "head", "sha")
    if is_commit_id(pull_head):
        branch = _ref_field(event, "pull_request", "base", "ref")
        bases = [f"refs/heads/{branch}", *_commits(_ref_field(event, "pull_request", "base", "sha"))]
        return Revisions(branch, bases, [*heads, pull_head], pull_head)

    # A group's base is the entry ahead of it in the queue, if there is one.
    queue_base = _ref_field(event, "merge_group", "base_sha")
    if is_commit_id(queue_base):
        return Revisions(queue_base[:7], [queue_base], heads)

    # Any other branch is compared with the default branch, since its earlier pushes are part of its change.
    default = _ref_field(event, "repository", "default_branch")
    is_default = not default or _ref_field(event, "ref") == f"refs/heads/{default}"
    before = _ref_field(event, "before")
    if is_commit_id(before) and (is_default or job.variables.get("GITHUB_REF_PROTECTED") == "true"):
        return Revisions(before[:7], [before], heads)
    return Revisions(default, [f"refs/heads/{default}" if default else "HEAD"], heads)


@contextmanager
def workspace_with_history(job: ActionJob, revisions: Revisions) -> Iterator[Repository | None]:
    """Yield the checkout of the current folder, with a private git directory. Its own is only read."""
    working_dir = WorkingDir.current()
    workspace, commit = working_dir.work_tree, working_dir.commit
    if workspace is None or commit is None or not shutil.which("git"):
        yield None
        return

    with ExitStack() as stack:
        folder = job.variables.get("KCOJIT_INPUT_CLONE")
        if folder:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            git_dir = Path(folder, ".git")
        else:
            log("the base could not be fetched with the token. Trying the workspace's remote without it.")
            clone = stack.enter_context(private_clone(job))
            with suppress(GitError):  # The workspace may have the history itself.
                clone.fetch(*revisions.refspecs, depth=_DEPTH_WITHOUT_TOKEN)
            git_dir = clone.repository.git_dir
        yield _attach(git_dir, workspace, commit)


def find_fork(repository: Repository, revisions: Revisions) -> str | None:
    """Return the nearest commit at which HEAD forked from one of the event's bases, if the clone has one."""
    candidates = []
    for number, base in enumerate(revisions.bases):
        candidates += [f"refs/fetched/{number}", *_commits(base)]
    for merge in ("HEAD", *revisions.heads):  # GitHub's test merge of a pull request.
        if find_commit(repository, f"{merge}^2") == revisions.pull_head:
            candidates.append(f"{merge}^1")

    distances = {}
    for candidate in candidates:
        fork = repository.try_run("merge-base", candidate, "HEAD")
        if fork:
            distances[fork] = int(repository.text("rev-list", "--count", f"{fork}..HEAD", "--"))
    # On a re-run after the merge, the base branch contains HEAD.
    return min(distances, key=lambda fork: (distances[fork] == 0, distances[fork]), default=None)


def is_commit_id(text: str) -> bool:
    """Whether `text` is a commit's full id. A new branch's previous tip is all zeros."""
    return bool(_COMMIT.fullmatch(text) and text.strip("0"))


def _attach(git_dir: Path, workspace: Repository, commit: str) -> Repository:
    """Make `git_dir` describe the workspace's files."""
    borrow_objects(git_dir, workspace)  # The job may have made the tested commit itself.
    # In a job, an untracked file is a report or a build output, and never part of the change.
    (git_dir / "info").mkdir(exist_ok=True)
    (git_dir / "info/exclude").write_text("*\n")
    # This index knows which files a sparse checkout lacks, and that those which LFS replaced are unchanged.
    for index in (workspace.git_dir / "index", *workspace.git_dir.glob("sharedindex.*")):
        shutil.copy2(index, git_dir / index.name)

    repository = Repository(workspace.root, git_dir, git_dir)
    repository.run("update-ref", "--no-deref", "HEAD", commit)
    repository.try_run("update-index", "-q", "--refresh")
    return repository


def _read_event(job: ActionJob) -> object:
    """Return the event, if it is readable. `ActionJob.event` also checks its types, which needs packages."""
    try:
        return read_event(Path(job["GITHUB_EVENT_PATH"]))
    except (KcojitError, OSError):
        return None


def _ref_field(value: object, *names: str) -> str:
    """Return a nested field that can be part of a refspec, or else an empty string."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) and _REF.fullmatch(value) else ""


def _commits(text: str) -> list[str]:
    """Return `text` in a list if it is a commit's id."""
    return [text] if is_commit_id(text) else []
