"""Installing and removing the hook, without breaking other hooks and hook managers.

An earlier hook is moved to a backup folder beside the hooks folder, and the launcher runs it from there. Each
change to the hooks folder is one rename, so the earlier hook still runs if kcojit is killed at any point.

The functions that change files yield notes for the user.
"""

import fcntl
import filecmp
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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

# Without this, overcommit would move the launcher into old-hooks/, over the user's hook that it saved there.
_OVERCOMMIT_FOOTER = f"# Overcommit may overwrite this file: {OVERCOMMIT_SIGNATURE}\n"

# Git's name for the hook, and the names to which pre-commit, prek, lefthook and overcommit move it.
_HOOK_NAMES = ("pre-push", "pre-push.legacy", "pre-push.old", "old-hooks/pre-push")

_SHELL_SHEBANG = re.compile(r"#!.*[/ ](ba|da|k|z)?sh\b")
_OWN_PATH = re.compile(r"\$\{?(0|BASH_SOURCE)")


def install_hook(repository: Repository) -> Iterator[str]:
    """Install or repair the hook."""
    error = launcher.interpreter_error(sys.executable)
    if error:
        raise KcojitError(
            f"the hook would not work: {error}. Install kcojit with pip or pipx, and try again."
        )
    launcher.write_shared_scripts(repository)
    # No hook manager can replace this. Git before 2.54, also inside graphical clients, needs a file too.
    repository.run("config", "--replace-all", "hook.kcojit.command", CONFIG_COMMAND)
    repository.run("config", "--replace-all", "hook.kcojit.event", "pre-push")

    folder = hooks_folder(repository)
    is_private = folder.is_relative_to(repository.common_dir)
    if not is_private:
        yield from _remove_launchers(repository.common_dir / "hooks")
    elif routes.is_lefthook(folder / "pre-push"):
        yield from _remove_launchers(folder)
    else:
        hook = launcher_path(folder)
        yield from _remove_launchers(folder, keep=hook)
        yield from _install_in_hooks_folder(hook)
    if not is_run_from_config(repository):
        yield from _install_in_work_tree(repository, folder)
    if runs_legacy_hook(folder / "pre-push") and (is_private or _is_project_folder(repository, folder)):
        # Version 0.2.0 added its line to prek's own file, where it would now score a second time.
        remove_block(folder / "pre-push")


def confirm_route(repository: Repository) -> Route:
    """Return the active route to kcojit, or raise an error that says what the user must do."""
    route = find_route(repository)
    if route is not None:
        return route
    folder = hooks_folder(repository)
    hook = folder / "pre-push"
    if hook.exists() and not os.access(hook, os.X_OK):
        cause = f"git ignores {hook}"
        hint = "Make it executable."
    elif routes.is_lefthook(hook):
        settings = routes.lefthook_local_config(repository.root)
        cause = "lefthook owns it"
        hint = f"Add this under pre-push.commands in {settings}: {routes.lefthook_command(repository.root)}"
    elif folder.name == "_" and not hook.exists():
        cause = f"husky has not filled {folder}"
        hint = "Run 'npx husky'."
    else:
        cause = f"git runs {hook} (see core.hooksPath), which kcojit must not change"
        hint = f"Use git 2.54 or later, or start an executable shell script there with this line: {HOOK_LINE}"
    raise KcojitError(f"the hook is not active, and 'kcojit install' must run again: {cause}. {hint}")


def remove_hook(repository: Repository) -> Iterator[str]:
    """Remove the hook, and restore the files that it changed."""
    repository.try_run("config", "--remove-section", "hook.kcojit")
    yield from _remove_launchers(repository.common_dir / "hooks")
    for checkout in _checkouts(repository):
        yield from _remove_from_checkout(checkout)
    remove_block(_exclude_file(repository))
    sourced_script(repository).unlink(missing_ok=True)
    shared_launcher(repository).unlink(missing_ok=True)


def is_installed(repository: Repository) -> bool:
    """Return whether `kcojit install` has run here, even if the hook no longer works."""
    return shared_launcher(repository).exists() or "hook.kcojit.command" in repository.config


@contextmanager
def installation_lock(repository: Repository) -> Iterator[None]:
    """Let one installation or removal run at a time. A killed process also releases the lock."""
    path = repository.common_dir / "kcojit.lock"
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # The previous holder deletes the file, and a lock on a deleted file blocks nobody.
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


def _install_in_hooks_folder(hook: Path) -> Iterator[str]:
    is_users_script = _is_shell_script(hook) and not is_launcher(hook)
    # A script that uses its own path might break if it were moved.
    if is_users_script and (_OWN_PATH.search(text_of(hook)) or has_line(hook)):
        yield from _add_line(hook)
    else:
        yield from _replace_hook(hook)


def _install_in_work_tree(repository: Repository, folder: Path) -> Iterator[str]:
    """Add kcojit to the hook managers of this checkout, even those that are not installed yet."""
    root = repository.root
    hook = launcher_path(folder)
    script = husky_script(folder)
    in_project = _is_project_folder(repository, folder)
    untracked = []
    if in_project and script:
        yield from _add_line(script)
    elif in_project and _is_shell_script(hook) and not is_launcher(hook) and not routes.is_lefthook(hook):
        yield from _add_line(hook)
    elif in_project and folder.name != "_" and (is_launcher(hook) or not os.path.lexists(hook)):
        launcher.write_launcher(hook)
        untracked.append(hook)
    elif (root / ".husky").is_dir():
        yield from _add_line(root / ".husky/pre-push")
    if routes.is_lefthook(hook) or routes.lefthook_has_pre_push(root):
        routes.add_lefthook_command(root)
        untracked.append(routes.lefthook_local_config(root))
    if untracked:
        patterns = [f"/{path.relative_to(root)}" for path in untracked]
        add_block(_exclude_file(repository), "\n".join(patterns))


def _add_line(script: Path) -> Iterator[str]:
    if not has_line(script):
        add_block(script, HOOK_LINE, mode_if_new=0o777)
        yield f"added a line to {script}. It does nothing in a clone without kcojit."


def _replace_hook(hook: Path) -> Iterator[str]:
    """Put the launcher at `hook`, and move any earlier hook to the backup folder."""
    if os.path.lexists(hook) and not is_launcher(hook):
        yield from _remove_backup(hook.parent)
        earlier = _earlier_hook(hook.parent)
        earlier.parent.mkdir()
        shutil.copy2(hook, earlier, follow_symlinks=False)
        if os.access(hook, os.X_OK):
            yield f"your earlier hook now runs after kcojit, from {earlier}."
    if manager_of(_earlier_hook(hook.parent)) == "overcommit":
        write_launcher(hook, footer=_OVERCOMMIT_FOOTER)
    else:
        write_launcher(hook)


def _remove_from_checkout(checkout: Repository) -> Iterator[str]:
    root = checkout.root
    folder = hooks_folder(checkout)
    scripts = [root / ".husky/pre-push", routes.lefthook_local_config(root)]
    scripts += [checkout.common_dir / "hooks" / name for name in _HOOK_NAMES]
    if folder.is_relative_to(root) or folder.is_relative_to(checkout.common_dir):
        yield from _remove_launchers(folder)
        scripts += [husky_script(folder) or folder / name for name in _HOOK_NAMES]

    for script in dict.fromkeys(map(Path.resolve, scripts)):
        committed = None
        if script.is_relative_to(root):
            committed = checkout.try_run("cat-file", "blob", f"HEAD:{script.relative_to(root)}")
        if committed and has_block(f"{committed}\n".encode(errors="replace")):
            yield f"kcojit's line stays in {script}, since it is committed. It does nothing now."
        else:
            remove_block(script, keep_empty=committed is not None)


def _remove_launchers(folder: Path, *, keep: Path | None = None) -> Iterator[str]:
    """Remove the launchers in `folder`, except the one at `keep`."""
    if folder.is_symlink():
        return
    for name in _HOOK_NAMES:
        hook = folder / name
        if hook != keep and is_launcher(hook):
            _restore_hook(folder, hook)
    if not (keep and is_launcher(keep)):
        yield from _remove_backup(folder)


def _restore_hook(folder: Path, hook: Path) -> None:
    """Replace the launcher at `hook` with the hook that it replaced, if there was one."""
    earlier = _earlier_hook(folder)
    if os.path.lexists(earlier):
        earlier.replace(hook)
    else:
        hook.unlink()


def _remove_backup(folder: Path) -> Iterator[str]:
    """Remove the backup folder. Its files go back to the hooks folder, unless they are links or copies."""
    backup = _earlier_hook(folder).parent
    if not backup.is_dir():
        return
    folder.mkdir(exist_ok=True)
    for entry in list(backup.iterdir()):
        original = folder / entry.name
        is_our_link = entry.is_symlink() and entry.readlink() == Path("..", folder.name, entry.name)
        if is_our_link or _is_same_content(entry, original):
            entry.unlink()
        elif os.path.lexists(original):
            kept = entry.rename(_unused_path(folder, entry.name))
            yield f"another program has replaced {original}. The one from before kcojit is kept as {kept}."
        else:
            entry.rename(original)
    backup.rmdir()


def _earlier_hook(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.kcojit") / "pre-push"


def _unused_path(folder: Path, name: str) -> Path:
    number = 1
    while os.path.lexists(folder / f"before-kcojit.{number}.{name}"):
        number += 1
    return folder / f"before-kcojit.{number}.{name}"


def _is_same_content(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return other.is_file() and filecmp.cmp(one, other, shallow=False)


def _exclude_file(repository: Repository) -> Path:
    return repository.common_dir / "info" / "exclude"


def _checkouts(repository: Repository) -> Iterator[Repository]:
    """Yield the repository's work tree and its linked worktrees."""
    yield repository
    for line in repository.text("worktree", "list", "--porcelain").splitlines():
        path = Path(line.removeprefix("worktree "))
        if line.startswith("worktree ") and path != repository.root and (path / ".git").exists():
            with suppress(GitError):
                yield Repository.discover(path)


def _is_project_folder(repository: Repository, folder: Path) -> bool:
    """Return whether `folder` is in the work tree, and no other repository uses it."""
    setting = repository.try_run("config", "--show-scope", "core.hooksPath") or "local"
    in_work_tree = folder.is_relative_to(repository.root) and not folder.is_relative_to(repository.common_dir)
    return in_work_tree and setting.startswith(("local", "worktree"))


def _is_shell_script(path: Path) -> bool:
    return not path.is_symlink() and os.access(path, os.X_OK) and bool(_SHELL_SHEBANG.match(text_of(path)))
