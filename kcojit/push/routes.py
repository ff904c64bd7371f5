"""The ways from `git push` to kcojit, and which of them is open now."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kcojit.git.repository import Repository
from kcojit.push import lefthook
from kcojit.push.files import text_of
from kcojit.push.launcher import HOOK_LINE, is_launcher, shared_launcher, sourced_script
from kcojit.push.managers import manager_of, runs_legacy_hook

Manager = Literal["git configuration", "hook file", "husky", "lefthook", "pre-commit", "prek"]

_PRE_COMMIT_SETTINGS = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
_PRE_COMMIT_ENTRY = re.compile(r"""^[^#\n]*\bid *[:=] *['"]?kcojit\b""", re.MULTILINE)


@dataclass(frozen=True)
class Route:
    through: Manager
    file: Path  # Where kcojit is named.
    launcher: Path | None  # None when pre-commit runs kcojit from an environment of its own.


def hooks_folder(repository: Repository) -> Path:
    """Where git looks for hook files, given `core.hooksPath`, worktrees and symbolic links."""
    return (repository.root / repository.text("rev-parse", "--git-path", "hooks")).resolve()


def hook_slot(folder: Path) -> Path:
    """The hook file, or the one that pre-commit and prek run first, with the whole standard input."""
    hook = folder / "pre-push"
    return folder / "pre-push.legacy" if runs_legacy_hook(hook) else hook


def husky_script(folder: Path) -> Path | None:
    """The script that runs if `folder` is the one that husky generates."""
    return folder.parent / "pre-push" if folder.name == "_" and (folder / "h").is_file() else None


def is_run_from_config(repository: Repository) -> bool:
    """Whether git knows kcojit's hook from its configuration, turned on or off."""
    listed = _configured_hooks(repository)
    return "kcojit" in listed or "disabled\tkcojit" in listed


def find_route(repository: Repository) -> Route | None:
    """How the next push from this work tree reaches kcojit, if it does."""
    shared = shared_launcher(repository)
    if is_run_from_config(repository):
        return Route("git configuration", repository.common_dir / "config", shared) if _runs(shared) else None
    if route := _route_through_file(repository):
        return route
    if "prek-managed-pre-push" in _configured_hooks(repository):
        return _route_through_entry(repository, "prek")
    return None


def _configured_hooks(repository: Repository) -> list[str]:
    """Git before 2.54 ignores hooks in its configuration, and cannot list them."""
    listed = repository.ask("-c", "help.autocorrect=0", "hook", "list", "pre-push") or ""
    return listed.splitlines()


def _route_through_file(repository: Repository) -> Route | None:
    shared = shared_launcher(repository)
    folder = hooks_folder(repository)
    hook, slot = folder / "pre-push", hook_slot(folder)
    if not _runs(hook):
        return None
    through: Manager = "hook file"
    if slot != hook:
        through = "prek" if manager_of(hook) == "prek" else "pre-commit"
    if _runs(slot) and is_launcher(slot):
        return Route(through, slot, slot)
    if _runs(shared) and sourced_script(repository).is_file():
        if _runs(slot) and has_line(slot):
            return Route(through, slot, shared)
        if (script := husky_script(folder)) and has_line(script):
            return Route("husky", script, shared)
        if lefthook.wrote(hook) and lefthook.runs_us(repository.root):
            return Route("lefthook", lefthook.personal_settings(repository.root), shared)
    if runs_legacy_hook(hook):
        return _route_through_entry(repository, through)
    return None


def _route_through_entry(repository: Repository, manager: Manager) -> Route | None:
    """The route through kcojit's entry in the settings of pre-commit or prek, if there is one."""
    for name in _PRE_COMMIT_SETTINGS:
        if _PRE_COMMIT_ENTRY.search(text_of(repository.root / name)):
            return Route(manager, repository.root / name, None)
    return None


def has_line(script: Path) -> bool:
    return HOOK_LINE in map(str.strip, text_of(script).splitlines())


def _runs(path: Path) -> bool:
    return os.access(path, os.X_OK)
