"""Listing the files of a work tree, and telling a developer's new files from those that tools leave."""

from functools import cache
from pathlib import Path

from kcojit.git.repository import Repository

CACHE_FOLDERS = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}

_PACKAGE_FOLDERS = {"node_modules", ".tox", ".nox", ".pnpm-store"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def list_files(repository: Repository, *options: str) -> list[str]:
    return repository.text("ls-files", "-z", *options).split("\0")[:-1]


def untracked_files(repository: Repository) -> list[str]:
    """Return the files that git would add, without nested repositories, installed packages and caches."""

    @cache
    def is_own_work(folder: Path) -> bool:
        if folder == repository.root:
            return True
        if folder.name in CACHE_FOLDERS or folder.suffix == ".egg-info" or is_environment(folder):
            return False
        return is_own_work(folder.parent)

    paths = list_files(repository, "--others", "--exclude-standard")
    return [path for path in paths if not path.endswith("/") and is_own_work((repository.root / path).parent)]


def is_environment(folder: Path) -> bool:
    """Return whether the folder holds installed packages."""
    return folder.name in _PACKAGE_FOLDERS or any((folder / mark).exists() for mark in _ENVIRONMENT_MARKS)
