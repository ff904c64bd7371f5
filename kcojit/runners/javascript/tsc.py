"""Finding the errors of a TypeScript compiler that stopped the command before any test ran.

From version 7 the compiler is a native program, whose output no preload can hear. So it runs once more.
"""

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from kcojit.runners.javascript.journals import Attempt, NodeProcess, Results

MAX_SECONDS = 300

_SCRIPT = re.compile(r".*/node_modules/typescript/(bin/tsc|lib/tsc\.js)")
_ERROR = re.compile(r"^(\S.*?)\((\d+),\d+\): error TS\d+", re.MULTILINE)


def last_compiler(processes: Sequence[NodeProcess]) -> NodeProcess | None:
    for process in reversed(processes):
        if _SCRIPT.fullmatch(process.script) and {"--watch", "-w"}.isdisjoint(process.arguments):
            return process
    return None


def may_have_failed(compiler: NodeProcess) -> bool:
    """The native compiler replaces its Node process, so only the parent's exit code is known."""
    exits = compiler.find("exit")
    if not exits and compiler.parent:
        return any(record["code"] for record in compiler.parent.find("exit"))
    return not exits or bool(exits[0]["code"])


def compile_again(compiler: NodeProcess, environment: Mapping[str, str], root: Path) -> Results | None:
    """Return each file with an error as a failed test, or None if the errors name no file of the project."""
    results = Results()
    if not may_have_failed(compiler):
        return results
    command = [compiler.node, *compiler.node_options, *compiler.arguments, "--pretty", "false"]
    try:
        done = subprocess.run(
            command, cwd=compiler.folder, env=environment, capture_output=True, timeout=MAX_SECONDS
        )
    except subprocess.TimeoutExpired:
        return None
    for name, line in _ERROR.findall(done.stdout.decode(errors="replace")):
        file = (compiler.folder / name).resolve()
        if file.is_relative_to(root) and "node_modules" not in file.relative_to(root).parts:
            path = file.relative_to(root).as_posix()
            error = {"name": "TSError", "frames": [(path, int(line), "")]}
            results.files.setdefault(path, Attempt("failed", error=error, phase="collect"))
    return results if results.files or done.returncode == 0 else None
