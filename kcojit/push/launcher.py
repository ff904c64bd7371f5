"""The shell launcher, and the two commands through which git's configuration and other hooks reach it."""

import re
import shlex
import sys
from pathlib import Path

from kcojit.files import write_atomically
from kcojit.git.repository import Repository
from kcojit.push.files import text_of

# Neither names a path on this machine, and both do nothing where kcojit is not installed.
HOOK_LINE = 'kcojit="$(git rev-parse --git-common-dir)/kcojit/sourced.sh"; [ ! -f "$kcojit" ] || . "$kcojit"'
CONFIG_COMMAND = (
    'kcojit="$(git rev-parse --git-common-dir)/kcojit/pre-push"; '
    '[ ! -x "$kcojit" ] || KCOJIT_FROM_CONFIG=1 "$kcojit"'
)

_SIGNATURE = re.compile(r"^# The kcojit launcher\..*\npython=(.*)$", re.MULTILINE)


def interpreter_of(path: Path) -> str | None:
    """The Python that the launcher at `path` runs, or None if that is no launcher."""
    found = _SIGNATURE.search(text_of(path))
    return "".join(shlex.split(found[1])) if found else None


def is_launcher(path: Path) -> bool:
    return interpreter_of(path) is not None


def write_launcher(path: Path, *, footer: str = "") -> None:
    script = _shipped("pre-push").replace("@PYTHON@", shlex.quote(sys.executable)) + footer
    write_atomically(path, script.encode(errors="surrogateescape"), mode=0o777)


def shared_launcher(repository: Repository) -> Path:
    """The copy that `HOOK_LINE` and `CONFIG_COMMAND` lead to."""
    return repository.state_dir / "pre-push"


def sourced_script(repository: Repository) -> Path:
    return repository.state_dir / "sourced.sh"


def write_shared_scripts(repository: Repository) -> None:
    write_launcher(shared_launcher(repository))
    write_atomically(sourced_script(repository), _shipped("sourced.sh").encode())


def _shipped(name: str) -> str:
    from importlib.resources import files  # A push through pre-commit loads this module, but writes nothing.

    return files("kcojit.hooks").joinpath(name).read_text("utf-8")
