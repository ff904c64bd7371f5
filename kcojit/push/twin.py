"""Taking the place of an earlier hook, and giving it back.

The earlier hook waits in a twin of the hooks folder, where the launcher runs it. Each change to the hooks
folder is one rename, so whenever we are killed, the next push still runs that hook.
"""

import filecmp
import os
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from kcojit.push.launcher import is_launcher, write_launcher
from kcojit.push.managers import OVERCOMMIT_SIGNATURE, manager_of

# Overcommit moves a hook that is not its own into old-hooks/, over the user's hook that it saved there.
_OVERCOMMIT_FOOTER = f"# Overcommit may overwrite this file: {OVERCOMMIT_SIGNATURE}\n"


def earlier_hook(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.kcojit") / "pre-push"


def occupy(slot: Path) -> Iterator[str]:
    """Put the launcher at `slot`. Yields what the user should know."""
    if os.path.lexists(slot) and not is_launcher(slot):
        yield from dissolve_twin(slot.parent)
        earlier = earlier_hook(slot.parent)
        earlier.parent.mkdir()
        shutil.copy2(slot, earlier, follow_symlinks=False)
        if os.access(slot, os.X_OK):
            yield f"your earlier hook now runs after kcojit, from {earlier}."
    if manager_of(earlier_hook(slot.parent)) == "overcommit":
        write_launcher(slot, footer=_OVERCOMMIT_FOOTER)
    else:
        write_launcher(slot)


def vacate(folder: Path, slot: Path) -> None:
    """Replace the launcher at `slot`, somewhere in the hooks folder, with whatever it replaced."""
    earlier = earlier_hook(folder)
    if os.path.lexists(earlier):
        earlier.replace(slot)
    else:
        slot.unlink()


def dissolve_twin(folder: Path) -> Iterator[str]:
    """Remove a twin that no launcher uses, and move home all in it that is not just a link or a copy."""
    twin = earlier_hook(folder).parent
    if not twin.is_dir():
        return
    folder.mkdir(exist_ok=True)
    for entry in list(twin.iterdir()):
        home = folder / entry.name
        is_our_link = entry.is_symlink() and entry.readlink() == Path("..", folder.name, entry.name)
        if is_our_link or _are_alike(entry, home):
            entry.unlink()
        elif os.path.lexists(home):
            spares = (folder / f"before-kcojit.{number}.{entry.name}" for number in count(1))
            spare = entry.rename(next(path for path in spares if not os.path.lexists(path)))
            yield f"another program has replaced {home}. The one from before kcojit is kept as {spare}."
        else:
            entry.rename(home)
    twin.rmdir()


def _are_alike(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return other.is_file() and filecmp.cmp(one, other, shallow=False)
