"""The shell launcher, and the marked blocks of lines that call it from other files."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from kcojit.files import write_atomically, write_user_file
from kcojit.git.repository import Repository
from kcojit.hook import PYTHON_OPTIONS

_BLOCK = re.compile(rb"^# kcojit: begin\r?\n.*?^# kcojit: end\r?\n", re.MULTILINE | re.DOTALL)
# The preamble of husky 5 to 8 runs the script a second time, so whatever precedes it would run twice.
# That of husky 4, which is in no '_' folder, never returns, so whatever follows it would not run at all.
_PREAMBLE = re.compile(rb"(?s:.*?)^\. .*/_/husky\.sh.*\n|#!.*\n|", re.MULTILINE)

# These two call the launcher. They have no machine-specific path, and do nothing without kcojit.
HOOK_LINE = 'kcojit="$(git rev-parse --git-common-dir)/kcojit/sourced.sh"; [ ! -f "$kcojit" ] || . "$kcojit"'
CONFIG_COMMAND = (
    'kcojit="$(git rev-parse --git-common-dir)/kcojit/pre-push"; '
    '[ ! -x "$kcojit" ] || KCOJIT_FROM_CONFIG=1 "$kcojit"'
)

_SIGNATURE = re.compile(r"^# The kcojit launcher\..*\npython=(.*)$", re.MULTILINE)

_CHECK_SECONDS = 60


def write_launcher(path: Path, *, footer: str = "") -> None:
    script = _packaged_script("pre-push").replace("@PYTHON@", shlex.quote(sys.executable)) + footer
    write_atomically(path, script.encode(errors="surrogateescape"), mode=0o777)


def write_shared_scripts(repository: Repository) -> None:
    write_launcher(shared_launcher(repository))
    write_atomically(sourced_script(repository), _packaged_script("sourced.sh").encode())


def shared_launcher(repository: Repository) -> Path:
    """Return the path of the launcher that HOOK_LINE and CONFIG_COMMAND run."""
    return repository.state_dir / "pre-push"


def sourced_script(repository: Repository) -> Path:
    return repository.state_dir / "sourced.sh"


def is_launcher(path: Path) -> bool:
    return interpreter_of(path) is not None


def interpreter_of(path: Path) -> str | None:
    """Return the Python that the launcher at `path` runs, or None if that file is not a launcher."""
    match = _SIGNATURE.search(text_of(path))
    if match is None:
        return None
    return "".join(shlex.split(match[1]))


def interpreter_error(python: str) -> str | None:
    """Return why a launcher could not score with `python`, or None if it could."""
    # That Python may have another version of kcojit, so this imports only modules that every version has.
    command = [python, *PYTHON_OPTIONS, "-c", "import kcojit.cli.pre_push, kcojit.cli.score, yaml"]
    try:
        result = subprocess.run(command, capture_output=True, errors="replace", timeout=_CHECK_SECONDS)
    except OSError as error:
        return f"{python} cannot be run ({error.strerror})"
    except subprocess.TimeoutExpired:
        return f"{python} hangs when it loads kcojit"
    if result.returncode == 0:
        return None
    last_line = result.stderr.strip().rpartition("\n")[2]
    cause = last_line or f"code {result.returncode}"
    return f"{python} cannot load kcojit ({cause})"


def add_block(path: Path, lines: str, *, mode_if_new: int = 0o666) -> None:
    content = with_block(content_of(path), lines)
    if content != content_of(path):
        write_user_file(path, content, mode_if_new=mode_if_new)


def remove_block(path: Path, *, keep_empty: bool = False) -> None:
    """Remove kcojit's block. A file that has nothing else is deleted, unless `keep_empty` is set."""
    content = content_of(path)
    if not has_block(content):
        return
    rest = without_block(content)
    if rest or keep_empty:
        write_user_file(path, rest)
    else:
        path.unlink()


def has_block(content: bytes) -> bool:
    return bool(_BLOCK.search(content))


def with_block(content: bytes, lines: str) -> bytes:
    """Return `content` with `lines` as near its top as possible, replacing any earlier block."""
    block = f"# kcojit: begin\n{lines}\n# kcojit: end\n".encode(errors="surrogateescape")
    return _PREAMBLE.sub(lambda preamble: preamble[0] + block, without_block(content), count=1)


def without_block(content: bytes) -> bytes:
    return _BLOCK.sub(b"", content)


def content_of(path: Path) -> bytes:
    """Return a file's content, which is empty if the file does not exist."""
    return path.read_bytes() if path.is_file() else b""


def text_of(path: Path) -> str:
    return content_of(path).decode(errors="surrogateescape")


def _packaged_script(name: str) -> str:
    from importlib.resources import files  # A push through pre-commit loads this module, but writes nothing.

    return files("kcojit.hooks").joinpath(name).read_text("utf-8")
