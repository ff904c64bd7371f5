"""Installing and removing the hook, beside whatever else uses it.

The earlier hook waits in a backup of the hooks folder, where the launcher runs it. Each change to the hooks
folder is one rename, so whenever we are killed, the next push still runs that hook.
"""

import fcntl
import filecmp
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from kcojit.errors import KcojitError
from kcojit.git.repository import GitError, Repository
from kcojit.hook import launcher, routes
from kcojit.hook.launcher import (
    CONFIG_COMMAND,
    HOOK_LINE,
    add_block,
    has_block,
    is_launcher,
    remove_block,
    shared_launcher,
    sourced_script,
    text_of,
    write_launcher,
)
from kcojit.hook.routes import (
    OVERCOMMIT_SIGNATURE,
    Route,
    find_route,
    has_line,
    hooks_folder,
    husky_script,
    is_run_from_config,
    launcher_path,
    manager_of,
    runs_legacy_hook,
)


@contextmanager
def installation_lock(repository: Repository) -> Iterator[None]:
    """Wait until no other process holds the lock. A process that is killed releases it too."""
    path = repository.common_dir / "kcojit.lock"
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # The last holder deletes the file, and a lock on a deleted file excludes nobody.
            if not _is_at(file, path):
                continue
            try:
                yield
            finally:
                path.unlink()
            return


def _is_at(file: IO[bytes], path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


# Overcommit moves a hook that is not its own into old-hooks/, over the user's hook that it saved there.
_OVERCOMMIT_FOOTER = f"# Overcommit may overwrite this file: {OVERCOMMIT_SIGNATURE}\n"


def earlier_hook(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.kcojit") / "pre-push"


def _replace_hook(slot: Path) -> Iterator[str]:
    """Put the launcher at `slot`. Yields what the user should know."""
    if os.path.lexists(slot) and not is_launcher(slot):
        yield from _remove_backup(slot.parent)
        earlier = earlier_hook(slot.parent)
        earlier.parent.mkdir()
        shutil.copy2(slot, earlier, follow_symlinks=False)
        if os.access(slot, os.X_OK):
            yield f"your earlier hook now runs after kcojit, from {earlier}."
    if manager_of(earlier_hook(slot.parent)) == "overcommit":
        write_launcher(slot, footer=_OVERCOMMIT_FOOTER)
    else:
        write_launcher(slot)


def _restore_hook(folder: Path, slot: Path) -> None:
    """Replace the launcher at `slot`, somewhere in the hooks folder, with whatever it replaced."""
    earlier = earlier_hook(folder)
    if os.path.lexists(earlier):
        earlier.replace(slot)
    else:
        slot.unlink()


def _remove_backup(folder: Path) -> Iterator[str]:
    """Remove a backup that no launcher uses, and move home all in it that is not just a link or a copy."""
    backup = earlier_hook(folder).parent
    if not backup.is_dir():
        return
    folder.mkdir(exist_ok=True)
    for entry in list(backup.iterdir()):
        home = folder / entry.name
        is_our_link = entry.is_symlink() and entry.readlink() == Path("..", folder.name, entry.name)
        if is_our_link or _is_same_content(entry, home):
            entry.unlink()
        elif os.path.lexists(home):
            spares = (folder / f"before-kcojit.{number}.{entry.name}" for number in count(1))
            spare = entry.rename(next(path for path in spares if not os.path.lexists(path)))
            yield f"another program has replaced {home}. The one from before kcojit is kept as {spare}."
        else:
            entry.rename(home)
    backup.rmdir()


def _is_same_content(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return other.is_file() and filecmp.cmp(one, other, shallow=False)


# Git's name for the hook, and where pre-commit, prek, lefthook and overcommit move one in their way.
_HOOK_NAMES = ("pre-push", "pre-push.legacy", "pre-push.old", "old-hooks/pre-push")


def is_installed(repository: Repository) -> bool:
    """Whether `kcojit install` has run here, whatever became of the hook."""
    return shared_launcher(repository).exists() or "hook.kcojit.command" in repository.config


def exclude_file(repository: Repository) -> Path:
    return repository.common_dir / "info" / "exclude"


def remove_hook(repository: Repository) -> Iterator[str]:
    """Restore what was there. Yields what the user should know."""
    repository.try_run("config", "--remove-section", "hook.kcojit")
    yield from _remove_launchers(repository.common_dir / "hooks")
    for checkout in _checkouts(repository):
        yield from _remove_from_checkout(checkout)
    remove_block(exclude_file(repository))
    sourced_script(repository).unlink(missing_ok=True)
    shared_launcher(repository).unlink(missing_ok=True)


def _remove_launchers(folder: Path, *, keep: Path | None = None) -> Iterator[str]:
    """Remove the launchers in `folder`, except the one at `keep`."""
    if folder.is_symlink():
        return
    for slot in (folder / name for name in _HOOK_NAMES):
        if slot != keep and is_launcher(slot):
            _restore_hook(folder, slot)
    if not (keep and is_launcher(keep)):
        yield from _remove_backup(folder)


def _remove_from_checkout(checkout: Repository) -> Iterator[str]:
    root, folder = checkout.root, hooks_folder(checkout)
    scripts = [root / ".husky/pre-push", routes.lefthook_local_config(root)]
    scripts += [checkout.common_dir / "hooks" / name for name in _HOOK_NAMES]
    if folder.is_relative_to(root) or folder.is_relative_to(checkout.common_dir):
        yield from _remove_launchers(folder)
        scripts += [husky_script(folder) or folder / name for name in _HOOK_NAMES]
    for script in dict.fromkeys(path.resolve() for path in scripts):
        in_tree = script.is_relative_to(root)
        committed = (
            checkout.try_run("cat-file", "blob", f"HEAD:{script.relative_to(root)}") if in_tree else None
        )
        if committed and has_block(f"{committed}\n".encode(errors="replace")):
            yield f"kcojit's line stays in {script}, since it is committed. It does nothing now."
        else:
            remove_block(script, keep_empty=committed is not None)


def _checkouts(repository: Repository) -> Iterator[Repository]:
    yield repository
    for line in repository.text("worktree", "list", "--porcelain").splitlines():
        path = Path(line.removeprefix("worktree "))
        if line.startswith("worktree ") and path != repository.root and (path / ".git").exists():
            with suppress(GitError):
                yield Repository.discover(path)


_SHELL_SHEBANG = re.compile(r"#!.*[/ ](ba|da|k|z)?sh\b")
_OWN_PATH = re.compile(r"\$\{?(0|BASH_SOURCE)")


def install_hook(repository: Repository) -> Iterator[str]:
    """Install or refresh the hook. Yields what the user should know."""
    if fault := launcher.interpreter_error(sys.executable):
        raise KcojitError(
            f"the hook would not work: {fault}. Install kcojit with pip or pipx, and try again."
        )
    launcher.write_shared_scripts(repository)
    # This outlives any hook manager. Older versions of git, also inside graphical clients, need a file too.
    repository.run("config", "--replace-all", "hook.kcojit.command", CONFIG_COMMAND)
    repository.run("config", "--replace-all", "hook.kcojit.event", "pre-push")

    folder = hooks_folder(repository)
    is_private = folder.is_relative_to(repository.common_dir)
    slot = launcher_path(folder) if is_private and not routes.is_lefthook(folder / "pre-push") else None
    yield from _remove_launchers(folder if is_private else repository.common_dir / "hooks", keep=slot)
    if slot:
        yield from _install_in_hooks_folder(slot)
    if not is_run_from_config(repository):
        yield from _install_in_work_tree(repository, folder)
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
        cause, hint = f"git ignores {hook}", "Make it executable."
    elif routes.is_lefthook(hook):
        settings = routes.lefthook_local_config(repository.root)
        cause = "lefthook owns it"
        hint = f"Add this under pre-push.commands in {settings}: {routes.lefthook_command(repository.root)}"
    elif folder.name == "_" and not hook.exists():
        cause, hint = f"husky has not filled {folder}", "Run 'npx husky'."
    else:
        cause = f"git runs {hook} (see core.hooksPath), which kcojit must not change"
        hint = f"Use git 2.54 or later, or start an executable shell script there with this line: {HOOK_LINE}"
    raise KcojitError(f"the hook is not active, and 'kcojit install' must run again: {cause}. {hint}")


def _install_in_hooks_folder(slot: Path) -> Iterator[str]:
    # A script that looks at its own path works best where it is.
    if (
        _is_shell_script(slot)
        and not is_launcher(slot)
        and (_OWN_PATH.search(text_of(slot)) or has_line(slot))
    ):
        yield from _add_line(slot)
    else:
        yield from _replace_hook(slot)


def _install_in_work_tree(repository: Repository, folder: Path) -> Iterator[str]:
    """Use the hook managers of this checkout, also those that are not installed yet."""
    root, hook = repository.root, launcher_path(folder)
    is_ours = _is_project_folder(repository, folder)
    personal = []
    if is_ours and (script := husky_script(folder)):
        yield from _add_line(script)
    elif is_ours and _is_shell_script(hook) and not is_launcher(hook) and not routes.is_lefthook(hook):
        yield from _add_line(hook)
    elif is_ours and folder.name != "_" and (is_launcher(hook) or not os.path.lexists(hook)):
        launcher.write_launcher(hook)
        personal.append(hook)
    elif (root / ".husky").is_dir():
        yield from _add_line(root / ".husky/pre-push")
    if routes.is_lefthook(hook) or routes.lefthook_has_pre_push(root):
        routes.add_lefthook_command(root)
        personal.append(routes.lefthook_local_config(root))
    if personal:
        add_block(exclude_file(repository), "\n".join(f"/{path.relative_to(root)}" for path in personal))


def _is_project_folder(repository: Repository, folder: Path) -> bool:
    """Whether `folder` is in the work tree and serves no other repository."""
    setting = repository.try_run("config", "--show-scope", "core.hooksPath") or "local"
    in_work_tree = folder.is_relative_to(repository.root) and not folder.is_relative_to(repository.common_dir)
    return in_work_tree and setting.startswith(("local", "worktree"))


def _is_shell_script(path: Path) -> bool:
    return not path.is_symlink() and os.access(path, os.X_OK) and bool(_SHELL_SHEBANG.match(text_of(path)))


def _add_line(script: Path) -> Iterator[str]:
    if not has_line(script):
        add_block(script, HOOK_LINE, mode_if_new=0o777)
        yield f"added a line to {script}. It does nothing in a clone without kcojit."
