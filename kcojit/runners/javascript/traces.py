"""Turning the preload's raw records into traces, which hold no values."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kcojit.recorder.source import ProjectSource, checksum
from kcojit.runners.javascript import names, reproduce, rerun, tsc
from kcojit.runners.javascript.functions import NodeFunction, code_lines, name_functions
from kcojit.runners.javascript.journals import (
    Attempt,
    NodeProcess,
    Record,
    Results,
    read_processes,
    read_results,
)
from kcojit.runners.protocol import Invocation, Launch, SeenTest, Selection
from kcojit.runners.trace_files import END, write_trace
from kcojit.wording import count

MAX_FRAMES = 60

_TITLES = {"vitest": "Vitest", "jest": "Jest", "mocha": "Mocha", "node": "node:test in Node"}
_UNSEEN_FAILURE = (
    "Vitest failed, but no recorded test did. Look in its output for an unhandled error, "
    "a coverage threshold, a type test or a browser test, which are not recorded."
)


def write_traces(home: Path, launch: Launch, option: str, *, only_compiles: bool) -> list[Invocation]:
    """Write one trace for each start of a runner. `option` is what kcojit added to NODE_OPTIONS.

    Set `only_compiles` if the command is a rerun of the TypeScript compiler, and has no tests.
    """
    processes = read_processes(home)
    launch.warnings += _warnings(processes)
    runs = [(runner, workers[0].main, read_results(workers)) for runner, workers in _group_workers(processes)]
    if not runs:
        runs = _compiler_runs(processes, launch, option, only_compiles=only_compiles)
    if not runs:
        return []
    source = ProjectSource(launch.working_dir.root, home)
    invocations: list[Invocation] = []
    for runner, main, results in runs:
        writer = _TraceWriter(launch.working_dir.root, source, results)
        tests = writer.add_results(launch.selection)
        is_whole = not writer.has_unfinished and _has_exited(runner, main)
        launch.is_cut_short |= not is_whole
        if runner == "vitest" and not launch.selection and _fails_without_tests(main, tests):
            launch.warnings.append(_UNSEEN_FAILURE)
        header = {
            **launch.header,
            "runner": reproduce.name_for(runner, main),
            "folder": Path(os.path.relpath(main.folder, launch.working_dir.root)).as_posix(),
        }
        records = [header, *writer.records]
        write_trace(launch.trace_pattern, [*records, END] if is_whole else records)
        hung = [key for key, attempts in results.tests.items() if attempts[-1].outcome == "unfinished"]
        invocations.append(rerun.invocation_of(runner, main, processes, tests, hung, option))
    return invocations


def _group_workers(processes: Sequence[NodeProcess]) -> list[tuple[str, list[NodeProcess]]]:
    """Return each start of a runner, with the processes and threads that ran its tests."""
    groups: dict[tuple[str, ...], list[NodeProcess]] = {}
    for process in processes:
        for record in process.find("runner"):
            if record["runner"] == "node-test":
                # Any script may start these processes, so their own command lines are what counts.
                key = ("node-test", str(process.folder), *rerun.node_test_options(process))
            else:
                key = (record["runner"], process.main.id)
            groups.setdefault(key, []).append(process)
    return [(key[0], workers) for key, workers in groups.items()]


def _compiler_runs(
    processes: Sequence[NodeProcess], launch: Launch, option: str, *, only_compiles: bool
) -> list[tuple[str, NodeProcess, Results]]:
    compiler = tsc.last_compiler(processes)
    if compiler is None:
        return []
    environment = rerun.own_environment(compiler.environment, option)
    results = tsc.compile_again(compiler, environment, launch.working_dir.root)
    if results and not results.files and only_compiles and launch.selection:
        results.files = {id: Attempt("passed") for id in launch.selection.ids}
    return [("tsc", compiler, results)] if results and results.files else []


def _fails_without_tests(main: NodeProcess, tests: Mapping[str, SeenTest]) -> bool:
    has_failed = any(record["code"] for record in main.find("exit"))
    return has_failed and not any(test.has_failed for test in tests.values())


def _has_exited(runner: str, main: NodeProcess) -> bool:
    if runner == "tsc":
        return True
    if runner == "node-test" and main.parent and main.parent.find("exit"):
        return True
    return bool(main.find("exit"))


def _warnings(processes: Sequence[NodeProcess]) -> list[str]:
    warnings = []
    unmapped: set[str] = set()
    for process in processes:
        for record in process.find("unsupported"):
            warnings.append(
                f"{_TITLES[record['runner']]} {record['version']} was not recorded, because kcojit supports "
                f"versions {record['oldest']} to {record['newest']}. Use 'kcojit import' for its reports."
            )
        for record in process.find("error"):
            message = record["message"].partition("\n")[0]
            warnings.append(f"the JavaScript recorder met an error, so the trace may lack tests: {message}")
        unmapped.update(record["file"] for record in process.find("unmapped"))
    if unmapped:
        warnings.append(
            f"no lines were recorded for {count(len(unmapped), 'file')}, such as {min(unmapped)}: "
            "the source map is missing or does not fit the source. Turn source maps on, or build again."
        )
    return list(dict.fromkeys(warnings))


class _TraceWriter:
    def __init__(self, root: Path, source: ProjectSource, results: Results) -> None:
        self._root = root
        self._source = source
        self._results = results
        self._numbers: dict[str, int] = {}
        self._code_lines: dict[str, set[int]] = {}
        self._functions: dict[str, list[NodeFunction]] = {}
        self.records: list[Record] = []
        self.has_unfinished = False

    def add_results(self, selection: Selection | None) -> dict[str, SeenTest]:
        """Add every record, and return the tests that ran."""
        results = self._results
        if results.import_lines:
            self.records.append({"type": "imports", "lines": self._lines(results.import_lines)})

        found: dict[str, tuple[str, list[Attempt]]] = {}
        for path, attempt in results.files.items():
            id = names.file_id(path, self._source)
            if attempt.outcome != "passed" or (selection and id in selection.ids):
                found[id] = (path, [attempt])
        ids = names.name_tests(list(dict.fromkeys(results.keys)), self._source, selection)
        wanted = _wanted_ids(selection, ids.values())
        for key, attempts in results.tests.items():
            if key in ids and ids[key] in wanted:
                found[ids[key]] = (key, attempts)

        tests = {}
        for id, (exact_name, attempts) in found.items():
            for attempt in attempts:
                self._add_test(id, attempt)
            outcome = attempts[-1].outcome
            tests[id] = SeenTest(exact_name, has_failed=outcome in ("failed", "unfinished"))
        return tests

    def _add_test(self, id: str, attempt: Attempt) -> None:
        record: Record = {
            "type": "test",
            "id": id,
            "outcome": attempt.outcome,
            "duration": round(attempt.duration, 4),
            "lines": self._lines(attempt.lines),
        }
        if attempt.outcome == "failed":
            record["phase"] = attempt.phase
        if attempt.error:
            record["exception"] = names.exception_name(attempt.error["name"], self._source)
            record["traceback"] = self._frames(attempt.error["frames"])
        self.has_unfinished |= attempt.outcome == "unfinished"
        self.records.append(record)

    def _frames(self, frames: Iterable[tuple[str, int, str]]) -> list[tuple[str, int, str]]:
        kept = []
        for path, line, name in frames:
            if line > 0 and self._add_file(path):
                around = [each for each in self._functions[path] if each.first <= line <= each.last]
                kept.append((path, line, around[-1].name if around else names.frame_name(name, self._source)))
        return kept[-MAX_FRAMES:]

    def _lines(self, lines: Mapping[str, Iterable[int]]) -> dict[int, list[int]]:
        by_number = {}
        for path, numbers in lines.items():
            if self._add_file(path) and (kept := self._code_lines[path].intersection(numbers)):
                by_number[self._numbers[path]] = sorted(kept)
        return by_number

    def _add_file(self, path: str) -> bool:
        """Write the file's record if it is new. Return whether the file may be in the trace."""
        if path in self._numbers:
            return True
        if names.file_id(path, self._source) != path:
            return False
        try:
            content = (self._root / path).read_bytes()
        except OSError:
            return False
        lines = content.decode(errors="replace").split("\n")
        self._numbers[path] = len(self._numbers)
        self._code_lines[path] = set(code_lines(range(1, len(lines) + 1), lines))
        functions = name_functions(self._results.functions.get(path, ()), lines)
        if not self._source.is_listed(path):  # A generated file may take its names from values.
            functions = [each for each in functions if names.frame_name(each.name, self._source)]
        self._functions[path] = functions
        self.records.append(
            {"type": "file", "path": path, "checksum": checksum(content), "functions": self._functions[path]}
        )
        return True


def _wanted_ids(selection: Selection | None, existing: Iterable[str]) -> set[str]:
    ids = set(existing)
    if selection is None or selection.mode == "first":
        return ids
    found = [id for id in selection.ids if id in ids]
    return set(found[:1] if selection.mode == "first_found" else found)
