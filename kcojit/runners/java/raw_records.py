"""Reading what the agent wrote in each JVM. The records hold values, so they stay in a private folder."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

_ENDING_WITH_LINES = (b'["end",', b'["imports",', b'["running",')


class Build(NamedTuple):
    tool: str  # "maven" or "gradle".
    home: str
    arguments: list[str]
    environment: list[str]  # Each entry is NAME=VALUE.


@dataclass
class Scope:
    """One run of a test, or of a container such as a class or a parameterized method."""

    number: int
    parent: int
    is_test: bool
    file: int  # An index into the process's files, or -1.
    class_name: str
    method: str
    key: str
    is_case: bool
    outcome: str = "unfinished"
    microseconds: int = 0
    exception: str = ""
    frames: list[list[int]] = field(default_factory=list)  # File and line.
    lines: bytes = b"{}"  # JSON, as a trace has it. Most of the data is this, so it is never parsed.


@dataclass
class JavaProcess:
    started: int = 0
    folder: Path = Path()
    gradle_task: str = ""
    build: Build | None = None
    has_built: bool = False
    files: list[str] = field(default_factory=list)
    scopes: dict[int, Scope] = field(default_factory=dict)
    imports: list[bytes] = field(default_factory=list)
    compile_errors: list[tuple[str, int]] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)

    @property
    def is_cut_short(self) -> bool:
        return any(scope.outcome == "unfinished" for scope in self.scopes.values())

    def results(self) -> Iterator[Scope]:
        """Yield the tests, and the containers that failed or hung outside their tests."""
        waiting = {scope.parent for scope in self.scopes.values() if scope.outcome == "unfinished"}
        for scope in self.scopes.values():
            is_stuck = scope.outcome == "unfinished" and scope.number not in waiting
            if scope.is_test or scope.outcome in ("failed", "skipped") or is_stuck:
                yield scope


def read_processes(folder: Path) -> list[JavaProcess]:
    """Return the JVMs that recorded something, in the order in which they started."""
    processes = [_read(path) for path in folder.glob("process-*.jsonl")]
    return sorted(processes, key=lambda process: process.started)


def _read(path: Path) -> JavaProcess:
    process = JavaProcess()
    with path.open("rb") as file:
        for line in file:
            if not line.endswith(b"]\n"):  # The JVM was killed, or the disk is full.
                break
            if line.startswith(_ENDING_WITH_LINES):
                start, brace, lines = line[:-2].rpartition(b"{")
                _add(process, *json.loads(start[:-1] + b"]"), brace + lines)
            else:
                _add(process, *json.loads(line))
    return process


def _add(process: JavaProcess, kind: str, *fields: Any) -> None:
    match kind:
        case "process":
            process.started, folder, process.gradle_task = fields
            process.folder = Path(folder)
        case "build":
            process.build = Build(*fields)
        case "built":
            process.has_built = True
        case "file":
            process.files.append(fields[0])
        case "start":
            process.scopes[fields[0]] = Scope(*fields)
        case "end":
            scope = process.scopes[fields[0]]
            scope.outcome, scope.microseconds, scope.exception, scope.frames, scope.lines = fields[1:]
        case "running" if process.scopes[fields[0]].outcome == "unfinished":
            process.scopes[fields[0]].lines = fields[1]
        case "imports":
            process.imports.append(fields[0])
        case "compile_error":
            process.compile_errors.append((fields[0], fields[1]))
        case "problem":
            process.problems.append((fields[0], fields[1]))
