"""Taking kcojit out of every place where an installation, or a hook manager since, has put it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kcojit.git.repository import GitError, Repository
from kcojit.push import lefthook, twin
from kcojit.push.blocks import has_block, remove_block
from kcojit.push.launcher import is_launcher, shared_launcher, sourced_script
from kcojit.push.routes import hooks_folder, husky_script

# Git's name for the hook, and where pre-commit, prek, lefthook and overcommit move one in their way.
_SLOTS = ("pre-push", "pre-push.legacy", "pre-push.old", "old-hooks/pre-push")


def is_installed(repository: Repository) -> bool:
    """Whether `kcojit install` has run here, whatever became of the hook."""
    return shared_launcher(repository).exists() or "hook.kcojit.command" in repository.config


def exclude_file(repository: Repository) -> Path:
    return repository.common_dir / "info" / "exclude"


def remove_hook(repository: Repository) -> Iterator[str]:
    """Restore what was there. Yields what the user should know."""
    repository.ask("config", "--remove-section", "hook.kcojit")
    yield from withdraw(repository.common_dir / "hooks")
    for checkout in _checkouts(repository):
        yield from _leave(checkout)
    remove_block(exclude_file(repository))
    sourced_script(repository).unlink(missing_ok=True)
    shared_launcher(repository).unlink(missing_ok=True)


def withdraw(folder: Path, *, sparing: Path | None = None) -> Iterator[str]:
    """Remove the launchers in `folder`, except the one at `sparing`."""
    if folder.is_symlink():
        return
    for slot in (folder / name for name in _SLOTS):
        if slot != sparing and is_launcher(slot):
            twin.vacate(folder, slot)
    if not (sparing and is_launcher(sparing)):
        yield from twin.dissolve_twin(folder)


def _leave(checkout: Repository) -> Iterator[str]:
    root, folder = checkout.root, hooks_folder(checkout)
    scripts = [root / ".husky/pre-push", lefthook.personal_settings(root)]
    scripts += [checkout.common_dir / "hooks" / name for name in _SLOTS]
    if folder.is_relative_to(root) or folder.is_relative_to(checkout.common_dir):
        yield from withdraw(folder)
        scripts += [husky_script(folder) or folder / name for name in _SLOTS]
    for script in dict.fromkeys(path.resolve() for path in scripts):
        in_tree = script.is_relative_to(root)
        committed = checkout.ask("cat-file", "blob", f"HEAD:{script.relative_to(root)}") if in_tree else None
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
