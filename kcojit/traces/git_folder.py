"""Finding a repository and its commit without git, which may be missing or may refuse another user's files.

No environment variable counts here. This imports only the standard library.
"""

import os
import re
from pathlib import Path

from kcojit.git.repository import Repository

_MAX_SYMBOLIC_REFS = 5
_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


def enclosing_repository(start: Path) -> Repository | None:
    """Return the repository whose work tree holds this folder."""
    for root in (start, *start.parents):
        git_dir = root / ".git"
        if (link := _text_of(git_dir)).startswith("gitdir: "):  # A linked worktree or a submodule.
            git_dir = (root / link.removeprefix("gitdir: ")).resolve()
        if _text_of(git_dir / "HEAD"):
            return Repository(root, git_dir, (git_dir / _text_of(git_dir / "commondir")).resolve())
        if link.startswith("gitdir: "):  # Its git folder is elsewhere, as outside a container.
            return Repository(root, git_dir, git_dir)
    return None


def read_head(repository: Repository) -> str | None:
    """Return the commit that is checked out. None if there is none, or the refs are in a reftable."""
    value = _text_of(repository.git_dir / "HEAD")
    for _ in range(_MAX_SYMBOLIC_REFS):
        if not value.startswith("ref: "):
            break
        name = value.removeprefix("ref: ")
        value = _text_of(repository.common_dir / name) or _packed_ref(repository, name)
    return value if _COMMIT.fullmatch(value) else None


def _packed_ref(repository: Repository, name: str) -> str:
    for line in _text_of(repository.common_dir / "packed-refs").split("\n"):
        commit, _, ref = line.partition(" ")
        if ref == name:
            return commit
    return ""


def _text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except (OSError, ValueError):
        return ""
