"""Opening a route from `git push` to kcojit, beside whatever else uses the hook."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository
from kcojit.push import interpreter, launcher, lefthook, twin
from kcojit.push.blocks import add_block, remove_block
from kcojit.push.files import text_of
from kcojit.push.launcher import CONFIG_COMMAND, HOOK_LINE, is_launcher
from kcojit.push.managers import runs_legacy_hook
from kcojit.push.removing import exclude_file, withdraw
from kcojit.push.routes import (
    Route,
    find_route,
    has_line,
    hook_slot,
    hooks_folder,
    husky_script,
    is_run_from_config,
)

_SHELL_SHEBANG = re.compile(r"#!.*[/ ](ba|da|k|z)?sh\b")
_OWN_PATH = re.compile(r"\$\{?(0|BASH_SOURCE)")


def install_hook(repository: Repository) -> Iterator[str]:
    """Install or refresh the hook. Yields what the user should know."""
    if fault := interpreter.fault_of(sys.executable):
        raise KcojitError(
            f"the hook would not work: {fault}. Install kcojit with pip or pipx, and try again."
        )
    launcher.write_shared_scripts(repository)
    # This outlives any hook manager. Older versions of git, also inside graphical clients, need a file too.
    repository.run("config", "--replace-all", "hook.kcojit.command", CONFIG_COMMAND)
    repository.run("config", "--replace-all", "hook.kcojit.event", "pre-push")

    folder = hooks_folder(repository)
    is_private = folder.is_relative_to(repository.common_dir)
    slot = hook_slot(folder) if is_private and not lefthook.wrote(folder / "pre-push") else None
    yield from withdraw(folder if is_private else repository.common_dir / "hooks", sparing=slot)
    if slot:
        yield from _take_slot(slot)
    if not is_run_from_config(repository):
        yield from _join_from_work_tree(repository, folder)
    if runs_legacy_hook(folder / "pre-push") and (is_private or _is_project_folder(repository, folder)):
        # Version 0.2.0 added its line to prek's own file, where it would now score a second time.
        remove_block(folder / "pre-push")


def confirm_route(repository: Repository) -> Route:
    """The open route. Without one, the failure says what only the user can do."""
    if route := find_route(repository):
        return route
    folder = hooks_folder(repository)
    hook = folder / "pre-push"
    if hook.exists() and not os.access(hook, os.X_OK):
        cause, cure = f"git ignores {hook}", "Make it executable."
    elif lefthook.wrote(hook):
        settings = lefthook.personal_settings(repository.root)
        cause = "lefthook owns it"
        cure = f"Add this under pre-push.commands in {settings}: {lefthook.command(repository.root)}"
    elif folder.name == "_" and not hook.exists():
        cause, cure = f"husky has not filled {folder}", "Run 'npx husky'."
    else:
        cause = f"git runs {hook} (see core.hooksPath), which kcojit must not change"
        cure = f"Use git 2.54 or later, or start an executable shell script there with this line: {HOOK_LINE}"
    raise KcojitError(f"the hook is not active, and 'kcojit install' must run again: {cause}. {cure}")


def _take_slot(slot: Path) -> Iterator[str]:
    # A script that looks at its own path works best where it is.
    if (
        _is_shell_script(slot)
        and not is_launcher(slot)
        and (_OWN_PATH.search(text_of(slot)) or has_line(slot))
    ):
        yield from _add_line(slot)
    else:
        yield from twin.occupy(slot)


def _join_from_work_tree(repository: Repository, folder: Path) -> Iterator[str]:
    """Use the hook managers of this checkout, also those that are not installed yet."""
    root, hook = repository.root, hook_slot(folder)
    is_ours = _is_project_folder(repository, folder)
    personal = []
    if is_ours and (script := husky_script(folder)):
        yield from _add_line(script)
    elif is_ours and _is_shell_script(hook) and not is_launcher(hook) and not lefthook.wrote(hook):
        yield from _add_line(hook)
    elif is_ours and folder.name != "_" and (is_launcher(hook) or not os.path.lexists(hook)):
        launcher.write_launcher(hook)
        personal.append(hook)
    elif (root / ".husky").is_dir():
        yield from _add_line(root / ".husky/pre-push")
    if lefthook.wrote(hook) or lefthook.wants_pre_push(root):
        lefthook.join(root)
        personal.append(lefthook.personal_settings(root))
    if personal:
        add_block(exclude_file(repository), "\n".join(f"/{path.relative_to(root)}" for path in personal))


def _is_project_folder(repository: Repository, folder: Path) -> bool:
    """Whether `folder` is in the work tree and serves no other repository."""
    setting = repository.ask("config", "--show-scope", "core.hooksPath") or "local"
    in_work_tree = folder.is_relative_to(repository.root) and not folder.is_relative_to(repository.common_dir)
    return in_work_tree and setting.startswith(("local", "worktree"))


def _is_shell_script(path: Path) -> bool:
    return not path.is_symlink() and os.access(path, os.X_OK) and bool(_SHELL_SHEBANG.match(text_of(path)))


def _add_line(script: Path) -> Iterator[str]:
    if not has_line(script):
        add_block(script, HOOK_LINE, mode_if_new=0o777)
        yield f"added a line to {script}. It does nothing in a clone without kcojit."
