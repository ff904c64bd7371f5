"""Writing the traces of a launch's `go test` commands, once they have ended."""

import re
from pathlib import Path

from kcojit.recorder.source import checksum
from kcojit.runners.go.arguments import Arguments
from kcojit.runners.go.project import GoProject
from kcojit.runners.go.results import Lines, Result, Run
from kcojit.runners.go.selection import selected_results
from kcojit.runners.protocol import Invocation, Launch, SeenTest
from kcojit.runners.trace_files import END, Record, write_trace

_UNKNOWN_FILES = "some Go files were not recorded, because they are not in a module of this repository."


def write_traces(home: Path, launch: Launch, project: GoProject) -> None:
    for version in sorted({path.read_text() for path in home.glob("run-*/unknown-version")}):
        launch.warnings.append(
            f"the Go tests ran unrecorded, because kcojit does not support {version or 'this Go'}. "
            "Use 'kcojit import' for them."
        )
    for run in _read_runs(home, launch, project):
        _add_run(run, launch, project)


def _read_runs(home: Path, launch: Launch, project: GoProject) -> list[Run]:
    """Return the runs in order. A retry joins its first run, where a test that then passed is flaky."""
    runs: list[Run] = []
    for description in sorted(home.glob("run-*/run.json"), key=lambda path: path.stat().st_mtime_ns):
        try:
            run = Run(description.parent, project)
        except (ValueError, LookupError, TypeError):
            launch.warnings.append("a 'go test' command was not recorded, because its log is damaged.")
            continue
        if runs and _is_retry(run, runs[-1]):
            runs[-1].results += run.results
        else:
            runs.append(run)
    return runs


def _is_retry(run: Run, first: Run) -> bool:
    """Return whether the run picks tests that have just failed, as `gotestsum --rerun-fails` does."""
    if (run.folder, run.environment) != (first.folder, first.environment):
        return False
    arguments, first_arguments = Arguments.parse(run.command[2:]), Arguments.parse(first.command[2:])
    if any(arguments.value(name) != first_arguments.value(name) for name in ("race", "tags")):
        return False
    failed = {result.id for result in first.results if result.has_failed}
    return bool(arguments.value("run")) and any(result.id in failed for result in run.results)


def _add_run(run: Run, launch: Launch, project: GoProject) -> None:
    results = selected_results(run, launch.selection) if launch.selection else run.results
    results = [result for result in results if result.is_reported]
    if not results:
        return
    launch.is_cut_short |= run.is_cut_short
    if run.has_unknown_files and _UNKNOWN_FILES not in launch.warnings:
        launch.warnings.append(_UNKNOWN_FILES)

    if not run.has_lines:
        launch.needs_second_run = True
    elif not launch.is_rerun and _needs_serial_run(results):
        launch.needs_second_run = True
        for result in results:
            if result.shares_lines:
                result.lines = {}

    tests: dict[str, SeenTest] = {}
    for result in results:
        if result.id not in tests or result.has_failed:
            tests[result.id] = SeenTest(result.exact_name, result.has_failed)
    launch.invocations.append(Invocation("go", run.command, run.folder, run.environment, tests))
    _Trace(project).write(run, results, launch)


def _needs_serial_run(results: list[Result]) -> bool:
    """Return whether a failing test has the lines of parallel tests too. A hang is not worth repeating."""
    if any(result.outcome == "unfinished" for result in results):
        return False
    return any(result.has_failed and result.shares_lines for result in results)


class _Trace:
    def __init__(self, project: GoProject) -> None:
        self._project = project
        self._records: list[Record] = []
        self._numbers: dict[str, int] = {}

    def write(self, run: Run, results: list[Result], launch: Launch) -> None:
        folder = run.packages.path_of(str(run.folder)) or "."
        self._records.append({**launch.header, "runner": self._runner(run), "folder": folder})
        self._records.append({"type": "imports", "lines": self._numbered(run.startup_lines)})
        for result in results:
            self._add_test(result)
        if not run.is_cut_short:
            self._records.append(END)
        write_trace(launch.trace_pattern, self._records)

    def _runner(self, run: Run) -> str:
        """Return the runner's name, with the flags without which a failure would not recur."""
        arguments = Arguments.parse(run.command[2:]).with_defaults(run.goflags)
        words = ["go"]
        if arguments.value("race"):
            words.append("-race")
        tags = filter(self._project.source.has_word, re.findall(r"\w+", arguments.value("tags")))
        if known := ",".join(tags):
            words.append(f"-tags={known}")
        return " ".join(words)

    def _add_test(self, result: Result) -> None:
        record = {
            "type": "test",
            "id": result.id,
            "outcome": result.outcome,
            "duration": round(result.seconds, 6),
            "lines": self._numbered(result.lines),
        }
        if result.has_failed:
            for path, _, _ in result.traceback:
                self._number(path)
            phase = "call" if "::" in result.id else "collect"
            record.update(phase=phase, exception=result.exception, traceback=result.traceback)
        self._records.append(record)

    def _numbered(self, lines: Lines) -> dict[int, list[int]]:
        return {self._number(path): sorted(numbers) for path, numbers in sorted(lines.items()) if numbers}

    def _number(self, path: str) -> int:
        if path not in self._numbers:
            file = self._project.file(path)
            self._records.append(
                {"type": "file", "path": path, "checksum": checksum(file.source), "functions": file.functions}
            )
            self._numbers[path] = len(self._numbers)
        return self._numbers[path]
