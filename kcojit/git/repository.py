"""Finding a repository and running git in it. All of kcojit runs git through this module."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO

from kcojit.errors import KcojitError

NETWORK_TIMEOUT = 120
DEEPEN = "Run 'git fetch --unshallow', or give actions/checkout 'fetch-depth: 0'."
REFETCH = "Run 'git fetch --refetch --no-filter', or clone without --filter and sparse-checkout."

# An empty list of protocols stops lazy fetches in versions of git without GIT_NO_LAZY_FETCH.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}
ONLINE = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}

_PIPE_BYTES = 1 << 18
_DROPPED_VARIABLES = (
    # Hooks inherit these five, which are valid only in the folder where git was started.
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",  # It overrides the number of context lines.
)
_DIFF_DRIVERS = "bash cpp csharp css elixir golang html java kotlin markdown objc perl php python ruby rust"
# Even plumbing commands would take these settings from the user's configuration.
_PINNED_CONFIG = (
    f"core.attributesFile={os.devnull}",
    "core.bigFileThreshold=100m",
    "core.fsmonitor=",
    "core.warnAmbiguousRefs=false",
    "i18n.logOutputEncoding=UTF-8",
    f"mailmap.file={os.devnull}",
    "mailmap.blob=HEAD:.mailmap",
    # The search for the function above each hunk can be a quarter of a diff's work.
    *(f"diff.{driver}.xfuncname=^" for driver in _DIFF_DRIVERS.split()),
)
_MISSING_OBJECT_ERRORS = (b"promisor", b"unable to read", b"bad object", b"corrupt")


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
        """Find the repository that contains `start`. If `trusted`, another user may own it."""
        git = ["git"]
        if trusted:
            git += ["-c", "safe.directory=*"]  # Git checks the owner only during this search.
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
        git_dir, common_dir, *path_to_root = os.fsdecode(found.stdout).split("\n")[:-1]
        if git_dir == query[1]:  # Git prints back an option that it does not know.
            raise GitError("this git is too old. Install git 2.31 or later.")
        if path_to_root:
            root = (start / path_to_root[0]).resolve()
        elif Path(git_dir).name == ".git":
            # Git names no work tree from inside `.git`, but its settings and attributes apply there too.
            root = Path(git_dir).parent
        else:
            root = Path(git_dir)
        return cls(root, Path(git_dir), Path(common_dir))

    @property
    def state_dir(self) -> Path:
        """The folder in which kcojit keeps the files of this clone, such as its model."""
        return self.common_dir / "kcojit"

    @cached_property
    def config(self) -> dict[str, list[str]]:
        """All values of each git setting, read once. Section and variable names are in lower case."""
        values: dict[str, list[str]] = {}
        for entry in os.fsdecode(self.run("config", "--list", "-z")).split("\0")[:-1]:
            key, has_value, value = entry.partition("\n")
            if not has_value:
                value = "true"  # That is how git reads a name without an equals sign.
            values.setdefault(key, []).append(value)
        return values

    @cached_property
    def shallow_boundary(self) -> frozenset[str]:
        """The commits whose parents a shallow clone lacks. A full clone has none."""
        listing = self.common_dir / "shallow"
        if not listing.exists():
            return frozenset()
        listed = listing.read_text().split()
        # A clone that is exactly deep enough lists its root commits too.
        return frozenset(id for id in listed if b"\nparent " in self._commit_header(id))

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.config)

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Run git and return its output. It never uses the network, not even in a partial clone."""
        done = self._run_process(arguments, stdin, OFFLINE | dict(env or {}))
        if done.returncode:
            raise self._error(arguments, done.returncode, done.stderr)
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Run git and return its output as text, without the last line feed."""
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def try_run(self, *arguments: str) -> str | None:
        """Run git and return its output as text, or None if it fails."""
        done = self._run_process(arguments, b"", OFFLINE)
        if done.returncode:
            return None
        return os.fsdecode(done.stdout).removesuffix("\n")

    def run_online(
        self, *arguments: str, timeout: float = NETWORK_TIMEOUT, env: Mapping[str, str] | None = None
    ) -> str:
        """Run a command that talks to a remote, with a time limit and no password prompt."""
        hint = "Check the remote's address and your access to it."
        try:
            done = self._run_process(arguments, b"", ONLINE | dict(env or {}), timeout)
        except subprocess.TimeoutExpired as error:
            raise GitError(f"git {arguments[0]} got no answer in {timeout:g} seconds. {hint}") from error
        if done.returncode:
            raise GitError(f"git {arguments[0]} failed: {error_line(done.stderr)}. {hint}")
        return os.fsdecode(done.stdout)

    @contextmanager
    def stream(
        self, *arguments: str, stdin: bytes = b"", separator: bytes = b""
    ) -> Iterator[Iterator[bytes]]:
        """Yield git's output while it runs, by line or split at `separator`.

        If git fails, the iterator raises GitError at its end.
        """
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            with self._spawn(arguments, source) as (process, errors):

                def check_at_end() -> Iterator[bytes]:
                    if process.wait():
                        errors.seek(0)
                        raise self._error(arguments, process.returncode, errors.read())
                    yield from ()

                assert process.stdout is not None
                if separator:
                    blocks = iter(partial(os.read, process.stdout.fileno(), _PIPE_BYTES), b"")
                    yield split_blocks(chain(blocks, check_at_end()), separator)
                else:
                    yield chain(process.stdout, check_at_end())

    @contextmanager
    def open_pipe(self, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Yield the pipes to and from a git command that answers one request at a time."""
        with self._spawn(arguments, subprocess.PIPE) as (process, _):
            assert process.stdin is not None
            assert process.stdout is not None
            yield process.stdin, process.stdout

    def missing_objects(self, detail: str) -> GitError:
        """Return the error for an object that git cannot read, with the hint that fits this clone."""
        if self.is_partial:
            return GitError(f"this partial clone lacks file contents that kcojit needs. {REFETCH}")
        return GitError(f"{detail}. Check the repository with 'git fsck'.")

    @contextmanager
    def _spawn(
        self, arguments: tuple[str, ...], stdin: IO[bytes] | int
    ) -> Iterator[tuple["subprocess.Popen[bytes]", IO[bytes]]]:
        is_interactive = stdin == subprocess.PIPE
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command_line(self.git_dir, arguments),
                cwd=self.root,
                env=environment(OFFLINE | {"GIT_FLUSH": str(int(is_interactive))}),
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

    def _run_process(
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
        return self._run_process(("cat-file", "commit", id), b"", OFFLINE).stdout.partition(b"\n\n")[0]

    def _error(self, arguments: tuple[str, ...], code: int, stderr: bytes) -> GitError:
        if code < 0:
            return GitError(f"git was ended by signal {-code}. Check the free memory, and try again.")
        detail = f"git failed: {error_line(stderr)}"
        if any(words in stderr for words in _MISSING_OBJECT_ERRORS):
            return self.missing_objects(detail)
        return GitError(f"{detail}. Run 'git {' '.join(arguments)}' to see why.")


def command_line(git_dir: Path, arguments: Sequence[str]) -> list[str]:
    command = ["git", f"--git-dir={git_dir}"]
    for setting in _PINNED_CONFIG:
        command += ["-c", setting]
    return [*command, *arguments]


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    variables = dict(os.environ)
    for name in _DROPPED_VARIABLES:
        variables.pop(name, None)
    variables.update(extra)
    return variables


def as_text(raw: bytes) -> str:
    """Decode text that git stored, which may not be valid UTF-8."""
    return raw.decode(errors="replace")


def as_lines(requests: Iterable[str]) -> bytes:
    """Encode the input for git's `--stdin` option."""
    return "".join(f"{request}\n" for request in requests).encode()


def error_line(stderr: bytes) -> str:
    """Return the line of git's error output that says why it failed."""
    lines = as_text(stderr).strip().splitlines() or ["no reason given"]
    reason = lines[0]
    for line in lines:
        if line.startswith(("fatal:", "error:", " ! ")):
            reason = line
            break
    reason = reason.removeprefix("fatal:").removeprefix("error:")
    return " ".join(reason.split()).rstrip(".")


def split_blocks(blocks: Iterator[bytes], separator: bytes) -> Iterator[bytes]:
    """Yield the parts of `b"".join(blocks).split(separator)`, without holding them all in memory."""
    pending = bytearray()
    for block in blocks:
        searched = max(len(pending) - len(separator), 0)
        pending += block
        end = pending.rfind(separator, searched)
        if end >= 0:
            yield from bytes(pending[:end]).split(separator)
            del pending[: end + len(separator)]
    yield bytes(pending)
