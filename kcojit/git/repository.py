"""A repository, and the one way in which git is run on it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO

from kcojit.errors import KcojitError


def as_text(raw: bytes) -> str:
    """Words that git stored, which need not be UTF-8."""
    return raw.decode(errors="replace")


def split_blocks(blocks: Iterator[bytes], separator: bytes) -> Iterator[bytes]:
    """As `b"".join(blocks).split(separator)`, without holding it all."""
    pending = bytearray()
    for block in blocks:
        searched = max(len(pending) - len(separator), 0)
        pending += block
        if (end := pending.rfind(separator, searched)) >= 0:
            yield from bytes(pending[:end]).split(separator)
            del pending[: end + len(separator)]
    yield bytes(pending)


def error_line(stderr: bytes) -> str:
    """The one line that tells why git failed."""
    lines = as_text(stderr).strip().splitlines() or ["no reason given"]
    telling = next((line for line in lines if line.startswith(("fatal:", "error:", " ! "))), lines[0])
    return " ".join(telling.removeprefix("fatal:").removeprefix("error:").split()).rstrip(".")


# An empty list of protocols stops lazy fetches in versions of git without GIT_NO_LAZY_FETCH.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}
ONLINE = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}

_DROPPED_VARIABLES = {
    # Hooks inherit these, which hold only in the folder where git was started.
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"),
    "GIT_DIFF_OPTS",  # It overrides the diff's context size.
}
_DIFF_DRIVERS = "bash cpp csharp css elixir golang html java kotlin markdown objc perl php python ruby rust"
# What even plumbing takes from a user's configuration.
_PINNED_CONFIG = (
    f"core.attributesFile={os.devnull}",
    "core.bigFileThreshold=100m",
    "core.fsmonitor=",
    "core.warnAmbiguousRefs=false",
    "i18n.logOutputEncoding=UTF-8",
    f"mailmap.file={os.devnull}",
    "mailmap.blob=HEAD:.mailmap",
    # To search for the function above each hunk can be a quarter of a diff's work.
    *(f"diff.{driver}.xfuncname=^" for driver in _DIFF_DRIVERS.split()),
)


def command_line(git_dir: Path, arguments: Sequence[str]) -> list[str]:
    pinned = [word for setting in _PINNED_CONFIG for word in ("-c", setting)]
    return ["git", f"--git-dir={git_dir}", *pinned, *arguments]


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES} | dict(extra)


NETWORK_TIMEOUT = 120
DEEPEN = "Run 'git fetch --unshallow', or give actions/checkout 'fetch-depth: 0'."
REFETCH = "Run 'git fetch --refetch --no-filter', or clone without --filter and sparse-checkout."

_PIPE_BYTES = 1 << 18


class GitError(KcojitError):
    """Git failed."""


class NotARepositoryError(GitError):
    """The folder is not inside a git repository."""


@dataclass(frozen=True)
class Repository:
    root: Path  # The work tree, or the git directory of a bare repository.
    git_dir: Path
    common_dir: Path  # Shared by linked worktrees.

    @classmethod
    def discover(cls, start: Path, *, trusted: bool = False) -> "Repository":
        """`trusted` opens a repository that another user owns. Git checks that only while it searches."""
        git = ["git", "-c", "safe.directory=*"] if trusted else ["git"]
        query = ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-cdup"]
        try:
            found = subprocess.run([*git, *query], cwd=start, env=os.environ | OFFLINE, capture_output=True)
        except FileNotFoundError as error:
            raise GitError("git is not on the PATH. Install git 2.31 or later.") from error
        if b"not a git repository" in found.stderr:
            raise NotARepositoryError(
                f"{start.resolve()} is not in a git repository. Run kcojit inside one, or pass -C PATH."
            )
        if found.returncode:
            raise GitError(f"git cannot open the repository: {' '.join(as_text(found.stderr).split())}")
        git_dir, common_dir, *way_up = os.fsdecode(found.stdout).split("\n")[:-1]
        if git_dir == query[1]:
            raise GitError("this git is too old. Install git 2.31 or later.")
        # Git names no work tree from inside `.git`, but its settings and attributes count there too.
        home = Path(git_dir).parent if Path(git_dir).name == ".git" else Path(git_dir)
        root = (start / way_up[0]).resolve() if way_up else home
        return cls(root, Path(git_dir), Path(common_dir))

    @property
    def state_dir(self) -> Path:
        """Where kcojit keeps what belongs to this clone alone."""
        return self.common_dir / "kcojit"

    @cached_property
    def config(self) -> dict[str, list[str]]:
        """Every value of every key, as first read. Git lowers the case of section and variable names."""
        values: dict[str, list[str]] = {}
        for entry in os.fsdecode(self.run("config", "--list", "-z")).split("\0")[:-1]:
            key, has_value, value = entry.partition("\n")
            values.setdefault(key, []).append(value if has_value else "true")
        return values

    @cached_property
    def shallow_boundary(self) -> frozenset[str]:
        """The commits whose parents a shallow clone lacks; none in a full one."""
        listing = self.common_dir / "shallow"
        cut_points = listing.read_text().split() if listing.exists() else []
        # A clone that is exactly deep enough lists its root commits too.
        return frozenset(id for id in cut_points if b"\nparent " in self._commit_header(id))

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.config)

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """What git prints. It never reaches the network, not even for a partial clone's objects."""
        done = self._complete(arguments, stdin, OFFLINE | dict(env or {}))
        if done.returncode:
            raise self._failure(arguments, done.returncode, done.stderr)
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def try_run(self, *arguments: str) -> str | None:
        """What git prints, or None for a query that it answers by failing."""
        done = self._complete(arguments, b"", OFFLINE)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def run_online(
        self, *arguments: str, timeout: float = NETWORK_TIMEOUT, env: Mapping[str, str] | None = None
    ) -> str:
        """Run a command that talks to a remote, with a time limit and no password prompt."""
        hint = "Check the remote's address and your access to it."
        try:
            done = self._complete(arguments, b"", ONLINE | dict(env or {}), timeout)
        except subprocess.TimeoutExpired as error:
            raise GitError(f"git {arguments[0]} got no answer in {timeout:g} seconds. {hint}") from error
        if done.returncode:
            raise GitError(f"git {arguments[0]} failed: {error_line(done.stderr)}. {hint}")
        return os.fsdecode(done.stdout)

    @contextmanager
    def stream(
        self, *arguments: str, stdin: bytes = b"", separator: bytes = b""
    ) -> Iterator[Iterator[bytes]]:
        """Git's output while it runs, by line or cut at `separator`. Its end raises if git failed."""
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            with self._spawn(arguments, source) as (process, errors):

                def check_at_end() -> Iterator[bytes]:
                    if process.wait():
                        errors.seek(0)
                        raise self._failure(arguments, process.returncode, errors.read())
                    yield from ()

                assert process.stdout is not None
                if separator:
                    blocks = iter(partial(os.read, process.stdout.fileno(), _PIPE_BYTES), b"")
                    yield split_blocks(chain(blocks, check_at_end()), separator)
                else:
                    yield chain(process.stdout, check_at_end())

    @contextmanager
    def open_pipe(self, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The pipes to and from a git command that answers one request at a time."""
        with self._spawn(arguments, subprocess.PIPE) as (process, _):
            assert process.stdin is not None
            assert process.stdout is not None
            yield process.stdin, process.stdout

    def missing_objects(self, detail: str) -> GitError:
        if self.is_partial:
            return GitError(f"this partial clone lacks file contents that kcojit needs. {REFETCH}")
        return GitError(f"{detail}. Check the repository with 'git fsck'.")

    @contextmanager
    def _spawn(
        self, arguments: tuple[str, ...], stdin: IO[bytes] | int
    ) -> Iterator[tuple["subprocess.Popen[bytes]", IO[bytes]]]:
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command_line(self.git_dir, arguments),
                cwd=self.root,
                env=environment(OFFLINE | {"GIT_FLUSH": "1" if stdin == subprocess.PIPE else "0"}),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=1 << 16,
                pipesize=_PIPE_BYTES,
            ) as process,
        ):
            try:
                yield process, errors
            finally:
                process.kill()

    def _complete(
        self, arguments: tuple[str, ...], stdin: bytes, env: Mapping[str, str], timeout: float | None = None
    ) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(
            command_line(self.git_dir, arguments),
            cwd=self.root,
            env=environment(env),
            input=stdin,
            capture_output=True,
            timeout=timeout,
        )

    def _commit_header(self, id: str) -> bytes:
        return self._complete(("cat-file", "commit", id), b"", OFFLINE).stdout.partition(b"\n\n")[0]

    def _failure(self, arguments: tuple[str, ...], code: int, stderr: bytes) -> GitError:
        if code < 0:
            return GitError(f"git was ended by signal {-code}. Check the free memory, and try again.")
        detail = f"git failed: {error_line(stderr)}"
        if any(sign in stderr for sign in (b"promisor", b"unable to read", b"bad object", b"corrupt")):
            return self.missing_objects(detail)
        return GitError(f"{detail}. Run 'git {' '.join(arguments)}' to see why.")
