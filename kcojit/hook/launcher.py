"""The shell launcher, and the lines through which other hooks and git's configuration reach it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from kcojit.files import write_atomically, write_through
from kcojit.git.repository import Repository
from kcojit.hook.push import ISOLATION


def content_of(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def text_of(path: Path) -> str:
    return content_of(path).decode(errors="surrogateescape")


_BLOCK = re.compile(rb"^# kcojit: begin\r?\n.*?^# kcojit: end\r?\n", re.MULTILINE | re.DOTALL)
# The preamble of husky 5 to 8 runs the script a second time, so whatever precedes it would run twice.
# That of husky 4, which is in no '_' folder, never returns, so whatever follows it would not run at all.
_PREAMBLE = re.compile(rb"(?s:.*?)^\. .*/_/husky\.sh.*\n|#!.*\n|", re.MULTILINE)


def has_block(content: bytes) -> bool:
    return bool(_BLOCK.search(content))


def without_block(content: bytes) -> bytes:
    return _BLOCK.sub(b"", content)


def with_block(content: bytes, lines: str) -> bytes:
    """`content` with `lines` as near its top as they can be, in place of any earlier block."""
    block = f"# kcojit: begin\n{lines}\n# kcojit: end\n".encode(errors="surrogateescape")
    return _PREAMBLE.sub(lambda preamble: preamble[0] + block, without_block(content), count=1)


def add_block(path: Path, lines: str, *, mode_if_new: int = 0o666) -> None:
    content = with_block(content_of(path), lines)
    if content != content_of(path):
        write_through(path, content, mode_if_new=mode_if_new)


def remove_block(path: Path, *, keep_empty: bool = False) -> None:
    content = content_of(path)
    if not has_block(content):
        return
    rest = without_block(content)
    if rest or keep_empty:
        write_through(path, rest)
    else:
        path.unlink()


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


_CHECK_SECONDS = 60


def interpreter_error(python: str) -> str | None:
    """Why a launcher could not score with `python`, if it could not."""
    command = [python, *ISOLATION, "-c", "import kcojit.cli.pre_push, kcojit.cli.push_verdict, yaml"]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_CHECK_SECONDS)
    except OSError as error:
        return f"{python} cannot be run ({error.strerror})"
    except subprocess.TimeoutExpired:
        return f"{python} hangs when it loads kcojit"
    last_words = done.stderr.strip().rpartition("\n")[2] or f"code {done.returncode}"
    return f"{python} cannot load kcojit ({last_words})" if done.returncode else None
