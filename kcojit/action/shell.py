"""Turning the inputs `run` and `shell` into a command, as GitHub's runner does for a step."""

import shlex
import shutil
from pathlib import Path

from kcojit.errors import KcojitError

_DEFAULT_ARGUMENTS = {
    "bash": "--noprofile --norc -e -o pipefail {0}",
    "cmd": "/D /E:ON /V:OFF /S /C CALL {0}",
    "powershell": "-command \". '{0}'\"",
    "pwsh": "-command \". '{0}'\"",
    "python": "{0}",
    "sh": "-e {0}",
}
_SUFFIXES = {"bash": ".sh", "cmd": ".cmd", "powershell": ".ps1", "pwsh": ".ps1", "python": ".py", "sh": ".sh"}
_SHELL_HINT = (
    f"Use one of {', '.join(_DEFAULT_ARGUMENTS)}, or a command with {{0}}, such as 'bash -el {{0}}'."
)


def shell_command(shell: str, script: str, stem: Path) -> list[str]:
    """Write `script` to `stem` plus the shell's suffix, and return the command that runs it."""
    name, _, arguments = shell.partition(" ")
    kind = name.lower()
    arguments = arguments or _DEFAULT_ARGUMENTS.get(kind, "")
    if "{0}" not in arguments:
        raise KcojitError(f"the input 'shell' does not say where the script goes. {_SHELL_HINT}")

    # By a bare name, Windows would start WSL's bash rather than Git's.
    program = shutil.which(name)
    if program is None:
        raise KcojitError(f"'{name}' is not on the PATH. Install it, or correct the input 'shell'.")

    path = stem.with_suffix(_SUFFIXES.get(kind, ""))
    newline = "\r\n" if kind == "cmd" else "\n"
    path.write_text(_whole_script(kind, script), encoding="utf-8", errors="surrogateescape", newline=newline)
    location = str(path) if kind == "cmd" else path.as_posix()
    return [program, *(word.replace("{0}", location) for word in _split(arguments))]


def _whole_script(kind: str, script: str) -> str:
    if kind == "cmd":
        return f"@echo off\n{script}\n"
    if kind in ("powershell", "pwsh"):
        last_line = r"if ((Test-Path -LiteralPath variable:\LASTEXITCODE)) { exit $LASTEXITCODE }"
        return f"$ErrorActionPreference = 'stop'\n{script}\n{last_line}\n"
    return f"{script}\n"


def _split(arguments: str) -> list[str]:
    """Split as GitHub's runner does: only double quotes group words, and backslashes are kept."""
    lexer = shlex.shlex(arguments, posix=True)
    lexer.whitespace_split = True
    lexer.quotes = '"'
    lexer.escape = ""
    lexer.commenters = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise KcojitError(
            f"the input 'shell' has a quotation mark that is not closed. {_SHELL_HINT}"
        ) from error
