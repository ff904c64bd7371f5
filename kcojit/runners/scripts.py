"""Reading a test command's scripts, and writing ours that stand in for programs. Standard library only."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

MAX_SCRIPT_BYTES = 256 * 1024
MAX_WORDS = 10  # A script is named near the start of a command. Later words name tests.

_WRAPPER_FILES = {
    r"g?make": ("GNUmakefile", "Makefile", "makefile"),
    r"just": ("justfile", "Justfile"),
    r"npm": ("package.json",),
    r"task": ("Taskfile.yml",),
}


def command_text(command: Sequence[str], folder: Path) -> str:
    """Return the command, the scripts that it names, and the files of the wrappers that those start."""
    texts = [" ".join(command)]
    texts += [_read_script(folder / word) for word in command[:MAX_WORDS]]
    for program, names in _WRAPPER_FILES.items():
        if re.search(rf"(^|[;&|/]|-c )\s*{program}(\s|$)", "\n".join(texts), re.MULTILINE):
            texts += [_read_script(folder / name) for name in names]
    return "\n".join(texts)


def write_shell_script(path: Path, body: str) -> None:
    """Prefer bash, because dash drops each variable whose name has a dot or a hyphen."""
    bash = shutil.which("bash", path=os.defpath)
    shell = f"{bash} --posix" if bash else "/bin/sh"  # In this mode, bash runs no start-up file.
    path.write_bytes(os.fsencode(f"#!{shell}\n{body}"))
    path.chmod(0o700)


def _read_script(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
            content = path.read_bytes()
            if b"\0" not in content:
                return content.decode(errors="replace")
    return ""
