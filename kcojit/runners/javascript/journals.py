"""Reading the raw records that the preload writes, one file for each Node process or thread."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# The scripts that a runner's main process starts to run its tests.
_WORKER_SCRIPT = re.compile(r"/(vitest/dist/workers|tinypool|jest-worker|mocha/lib)/")


@dataclass
class NodeProcess:
    """A Node process or thread."""

    id: str
    node: str
    node_version: int
    node_options: list[str]
    arguments: list[str]  # The script comes first.
    folder: Path
    environment: dict[str, str] = field(repr=False)
    is_thread: bool
    records: list[Record] = field(repr=False)
    parent: "NodeProcess | None" = None

    @property
    def script(self) -> str:
        """The real path of its script, with forward slashes."""
        return Path(self.arguments[0]).resolve().as_posix() if self.arguments else ""

    @property
    def main(self) -> "NodeProcess":
        """The runner's main process, which is this one unless it is a worker."""
        is_worker = self.is_thread or bool(_WORKER_SCRIPT.search(self.script))
        return self.parent.main if self.parent and is_worker else self

    def find(self, type: str) -> list[Record]:
        return [record for record in self.records if record["type"] == type]


@dataclass
class Attempt:
    """How one attempt at a test ended, or the loading of a file."""

    outcome: str
    lines: dict[str, list[int]] = field(default_factory=dict)
    error: Record | None = None
    phase: str = "call"
    duration: float = 0.0


@dataclass
class Results:
    """What the workers of one runner recorded. A key is the preload's name for a test."""

    keys: list[str] = field(default_factory=list)  # Every test that the loaded files define, in order.
    tests: dict[str, list[Attempt]] = field(default_factory=dict)
    files: dict[str, Attempt] = field(default_factory=dict)
    import_lines: dict[str, set[int]] = field(default_factory=dict)
    functions: dict[str, set[tuple[str, int, int]]] = field(default_factory=dict)


def read_processes(home: Path) -> list[NodeProcess]:
    """Return the processes in the order in which they started."""
    processes: dict[str, NodeProcess] = {}
    for path in sorted(home.glob("*.jsonl"), key=lambda path: int(path.name.partition("-")[0])):
        records = _read_records(path)
        if not records or records[0]["type"] != "process":
            continue
        first = records[0]
        processes[path.stem] = NodeProcess(
            id=path.stem,
            node=first["node"],
            node_version=int(first["nodeVersion"].partition(".")[0]),
            node_options=first["nodeOptions"],
            arguments=first["arguments"],
            folder=Path(first["folder"]),
            environment=first["environment"],
            is_thread=first["isThread"],
            records=records[1:],
            parent=processes.get(first.get("parent", "")),
        )
    return list(processes.values())


def _read_records(path: Path) -> list[Record]:
    records = []
    with path.open("rb") as file:
        for line in file:
            try:
                records.append(json.loads(line))
            except ValueError:
                break  # The process was killed as it wrote.
    return records


def read_results(workers: list[NodeProcess]) -> Results:
    results = Results()
    for worker in workers:
        _WorkerReader(results).read(worker.records)

    # With --bail, the runner ends its other workers in the middle of tests that did nothing wrong.
    stops_early = any(record["stopsEarly"] for worker in workers for record in worker.find("runner"))
    if stops_early and any(attempts[-1].outcome == "failed" for attempts in results.tests.values()):
        results.tests = {key: each for key, each in results.tests.items() if each[-1].outcome != "unfinished"}
        results.files = {path: each for path, each in results.files.items() if each.outcome != "unfinished"}
    return results


class _WorkerReader:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._tests: dict[str, list[Attempt]] = {}  # Since the worker last began to load a file.
        self._files: dict[str, Attempt] = {}

    def read(self, records: list[Record]) -> None:
        for record in records:
            match record["type"]:
                case "loading":
                    self._flush()
                    self._files[record["file"]] = Attempt("unfinished", record.get("lines", {}))
                case "loaded":
                    self._add_file(record)
                case "tests":
                    self._results.keys += record["keys"]
                case "start":
                    self._add_attempt(record["key"], Attempt("unfinished", record.get("lines", {})))
                case "result":
                    self._add_result(record)
                case "functions":
                    for path, name, first, last in record["rows"]:
                        self._results.functions.setdefault(path, set()).add((name, first, last))
        self._flush()

    def _add_file(self, record: Record) -> None:
        if "error" in record:
            self._files[record["file"]] = Attempt("failed", record["lines"], record["error"], "collect")
            return
        self._files[record["file"]] = Attempt("passed")
        for path, lines in record["lines"].items():
            self._results.import_lines.setdefault(path, set()).update(lines)

    def _add_result(self, record: Record) -> None:
        key, outcome, lines = record["key"], record["outcome"], record["lines"]
        phase = record.get("phase", "call")
        if phase == "teardown" and key in self._tests:
            last = self._tests[key][-1]
            for path, numbers in lines.items():
                last.lines[path] = [*last.lines.get(path, []), *numbers]
            if last.outcome != "failed":
                last.outcome, last.error, last.phase = "failed", record.get("error"), phase
        elif outcome == "retried":
            self._add_attempt(key, Attempt("failed", lines, record.get("error")))
            self._add_attempt(key, Attempt("passed", lines, duration=record["duration"]))
        else:
            self._add_attempt(key, Attempt(outcome, lines, record.get("error"), phase, record["duration"]))

    def _add_attempt(self, key: str, attempt: Attempt) -> None:
        """Keep the last attempt, and a failed one before it if it passed."""
        earlier = self._tests.get(key, [])
        failed = [each for each in earlier if each.outcome == "failed"][:1]
        self._tests[key] = [*failed, attempt] if attempt.outcome in ("passed", "unfinished") else [attempt]

    def _flush(self) -> None:
        """Several projects may run one file. Its worst result counts, and is not taken for a flake."""
        for key, attempts in self._tests.items():
            earlier = self._results.tests.get(key)
            if not earlier or _severity(attempts[-1]) > _severity(earlier[-1]):
                self._results.tests[key] = attempts
        for path, attempt in self._files.items():
            if path not in self._results.files or _severity(attempt) > _severity(self._results.files[path]):
                self._results.files[path] = attempt
        self._tests = {}
        self._files = {}


def _severity(attempt: Attempt) -> int:
    return ["skipped", "passed", "unfinished", "failed"].index(attempt.outcome)
