"""A private clone of the job's repository, holding only what a command asks for.

The workspace may be shallow, sparse, empty, without credentials or owned by another user, and later steps
need it unchanged. So the clone only reads its objects, as git alternates.
"""

import base64
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from kcojit.action.job import ActionJob
from kcojit.git.commits import find_commit
from kcojit.git.repository import GitError, Repository
from kcojit.retry import RetryPolicy
from kcojit.settings import FILE_NAME, Settings, parse_settings

WHOLE_HISTORY = 2**31 - 1  # The depth that git treats as unlimited.
_ALTERNATES = "objects/info/alternates"
_FETCH_TIMEOUT = 3600
_RETRY = RetryPolicy(first_delay=5, max_attempts=2)
_FETCH_OPTIONS = ("--quiet", "--no-tags", "--recurse-submodules=no", "--no-auto-gc", "--no-write-fetch-head")


@dataclass(frozen=True)
class Clone:
    _repository: Repository
    remote: str = field(repr=False)
    credentials: dict[str, str] = field(repr=False)  # Variables for git, so no file or argument has them.

    @property
    def repository(self) -> Repository:
        """A new `Repository`, since each one caches its shallow boundary."""
        return replace(self._repository)

    def fetch(self, *refspecs: str, depth: int | None = None) -> None:
        options = list(_FETCH_OPTIONS)
        # With the workspace's objects, a depth would only hide history that is here already.
        if depth and not (self.repository.git_dir / _ALTERNATES).exists():
            options.append(f"--depth={depth}")
        arguments = ("fetch", *options, "--", self.remote, *refspecs)
        for attempt in itertools.count(1):
            try:
                self.repository.run_online(*arguments, timeout=_FETCH_TIMEOUT, env=self.credentials)
            except GitError:  # Git does not say whether an error is temporary.
                if not _RETRY.allows_retry(attempt):
                    raise
                time.sleep(_RETRY.delay(attempt))
            else:
                return

    def fetch_commits(self, *ids: str, depth: int) -> None:
        repository = self.repository
        if repository.shallow_boundary or not all(find_commit(repository, id) for id in ids):
            self.fetch(*_refspecs(ids, depth), depth=depth)

    def fetch_branch(self, ref: str, *ids: str, depth: int) -> str:
        """Fetch the remote's `ref` together with the commits `ids`, and return the commit at `ref`."""
        self.fetch(f"+{ref}:refs/fetched/tip", *_refspecs(ids, depth), depth=depth)
        return self.repository.text("rev-parse", "refs/fetched/tip^{commit}")

    def has_ref(self, ref: str) -> bool:
        """Whether the remote has `ref`."""
        listing = self.repository.run_online("ls-remote", "--", self.remote, ref, env=self.credentials)
        return ref in listing.split()

    def set_head(self, commit: str) -> None:
        """Let git read `.mailmap` and `.gitattributes` as in a checkout of `commit`, but write no file."""
        self.repository.run("update-ref", "--no-deref", "HEAD", commit)
        self.repository.run("-c", "core.protectNTFS=false", "read-tree", commit)

    def settings_at(self, commit: str) -> Settings:
        if self.repository.try_run("cat-file", "-t", f"{commit}:{FILE_NAME}") != "blob":
            return Settings()
        return parse_settings(self.repository.run("cat-file", "blob", f"{commit}:{FILE_NAME}"))


@contextmanager
def private_clone(job: ActionJob) -> Iterator[Clone]:
    if not shutil.which("git"):
        raise GitError("git is not on the PATH. Install git 2.31 or later in this job's container.")
    workspace = _workspace(job)
    with tempfile.TemporaryDirectory(dir=job.scratch, ignore_cleanup_errors=True) as folder:
        is_sha256 = len(job.variables.get("GITHUB_SHA", "")) == 64
        hashing = "sha256" if is_sha256 else "sha1"
        # A git that is too old ignores a variable, but not an option. `discover` then reports its version.
        environment = os.environ | {"GIT_DEFAULT_HASH": hashing}
        subprocess.run(["git", "init", "--quiet", "--template=", folder], env=environment, check=True)
        repository = Repository.discover(Path(folder))
        if workspace and not workspace.shallow_boundary and not workspace.is_partial:
            borrow_objects(repository.git_dir, workspace)
        yield Clone(repository, _remote(job, workspace), _credentials(job))


def borrow_objects(git_dir: Path, workspace: Repository) -> None:
    """Let the clone in `git_dir` read the workspace's objects."""
    objects = workspace.common_dir / "objects"
    path = git_dir / _ALTERNATES
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.fsencode(objects.as_posix()))


def _workspace(job: ActionJob) -> Repository | None:
    folder = Path(job["GITHUB_WORKSPACE"])
    if not (folder / ".git").exists():
        return None
    try:
        return Repository.discover(folder, trusted=True)
    except GitError:
        return None


def _refspecs(ids: tuple[str, ...], depth: int) -> list[str]:
    # Each depth has its own refs, since git does not deepen a ref that is up to date if another one is new.
    return [f"{id}:refs/fetched/{depth}/{id}" for id in ids]


def _remote(job: ActionJob, workspace: Repository | None) -> str:
    """Return the URL to fetch from: the workspace's mirror if it has one, or else GitHub."""
    if workspace:
        origin = workspace.config.get("remote.origin.url", [""])[-1]
        github_host = urlsplit(job.repository_url).hostname or ""
        # An origin on GitHub itself is not used, because it may be a fork or need SSH.
        if origin and github_host not in origin:
            return origin
    return job.repository_url


def _credentials(job: ActionJob) -> dict[str, str]:
    if not job.inputs.token:
        return {}
    key = f"http.{job['GITHUB_SERVER_URL'].rstrip('/')}/.extraheader"
    basic = base64.b64encode(f"x-access-token:{job.inputs.token}".encode()).decode()
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    # The empty value drops any header in the runner's own configuration: GitHub refuses two.
    variables = {"GIT_CONFIG_COUNT": str(first + 2)}
    for index, value in enumerate(("", f"Authorization: basic {basic}"), first):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
    return variables
