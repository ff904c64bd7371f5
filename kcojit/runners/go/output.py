"""Reading what only the go command's output tells: compile errors, crashes and each package's result."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kcojit.runners.go.events import GoFailure

MAX_FRAMES = 200

_RESULT = re.compile(r"(ok  |FAIL|\?   )\t(\S+)(?: \[(build|setup) failed\]|\t.*)")
_COMPILE_ERROR = re.compile(r"(?:vet: )?(\S.*?\.(?:go|[chs])):(\d+)(?::\d+)?: ")
_CRASH = re.compile(r"(panic|fatal error): ")
_FRAME = re.compile(r"(?:\t| {6})(\S.*\.go:\d+)(?: |$)")
_TIMEOUT = "panic: test timed out"


class PackageOutput:
    """The stacks that one package's test binary printed."""

    def __init__(self) -> None:
        self.result = ""  # "passed", "failed" or "unbuilt".
        self.crash = ""  # "panic" or "fatal error".
        self.goroutines: list[list[str]] = []  # The `file:line` of their frames, from the innermost.
        self.race: list[str] = []  # The frames of the first access in the first race.
        self._stack: list[str] | None = None

    def read(self, line: str) -> None:
        if crash := _CRASH.match(line):
            self.crash = "" if line.startswith(_TIMEOUT) else crash[1]
            self.goroutines = []
        elif line.startswith("goroutine "):
            self._stack = []
            self.goroutines.append(self._stack)
        elif line == "WARNING: DATA RACE" and not self.race:
            self._stack = self.race
        elif not line:
            self._stack = None
        elif self._stack is not None and len(self._stack) < MAX_FRAMES and (frame := _FRAME.match(line)):
            self._stack.append(frame[1])

    def failure(self) -> GoFailure:
        if self.crash and self.goroutines:
            return GoFailure(self.crash, self.goroutines[0])
        return GoFailure("", [])


class Output:
    def __init__(self, log: Path) -> None:
        self.packages: dict[str, PackageOutput] = {}  # By import path.
        self.compile_errors: list[tuple[str, int]] = []  # Each file is relative to the command's folder.
        # Plain output names a package only in its last line. JSON names it in each.
        unfinished: dict[str, PackageOutput] = {}
        is_build_output = False
        for name, line in _lines(log):
            if result := _RESULT.fullmatch(line):
                package = self.packages[result[2]] = unfinished.pop(name, PackageOutput())
                package.result = "failed" if result[1] == "FAIL" else "passed"
                if result[3]:
                    package.result = "unbuilt"
            elif line.startswith("# "):
                is_build_output = True
            elif is_build_output and (error := _COMPILE_ERROR.match(line)):
                self.compile_errors.append((error[1], int(error[2])))
            else:
                is_build_output = is_build_output and not line.startswith(("--- ", "=== "))
                if name not in unfinished:
                    unfinished[name] = PackageOutput()
                unfinished[name].read(line)

    def packages_with(self, result: str) -> list[str]:
        return [name for name, package in self.packages.items() if package.result == result]


def _lines(log: Path) -> Iterator[tuple[str, str]]:
    """Yield each line of text, with its package if the output is JSON."""
    with suppress(FileNotFoundError), log.open(encoding="utf-8", errors="surrogateescape") as lines:
        for line in lines:
            package = ""
            if line.startswith(('{"Time":', '{"ImportPath":')):
                with suppress(ValueError):
                    event = json.loads(line)
                    package, line = str(event.get("Package", "")), str(event.get("Output", ""))
            for part in line.splitlines():
                yield package, part
