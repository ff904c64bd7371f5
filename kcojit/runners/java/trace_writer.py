"""Writing trace files from the agent's raw records. Only safe names get here."""

from collections.abc import Mapping, Sequence

from kcojit.recorder.source import checksum
from kcojit.runners.java.outline import Method, methods_in
from kcojit.runners.java.raw_records import JavaProcess, Scope
from kcojit.runners.protocol import Launch
from kcojit.runners.trace_files import END, Record, encode, write_trace

_MODULE = "<module>"


class JavaTraceWriter:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._files: dict[str, tuple[int, list[Method]]] = {}

    def write_tests(
        self, runner: str, folder: str, process: JavaProcess, results: Sequence[tuple[str, Scope]]
    ) -> None:
        """Write the trace of one JVM. It numbers the files as the agent did."""
        records: list[Record | bytes] = [self._file_record(path) for path in process.files]
        for lines in process.imports:
            records.append(b'{"type":"imports","lines":' + lines + b"}")
        for id, scope in results:
            records.append(self._test_record(id, scope, process))
        if not process.is_cut_short:
            records.append(END)
        self._write(runner, folder, records)

    def write_build(self, runner: str, folder: str, errors: Mapping[str, int], passed: Sequence[str]) -> None:
        """Write the files that do not compile, each with its line, and the ids that passed with no record."""
        records = [self._file_record(path) for path in errors]
        for path, line in errors.items():
            failure = {
                "exception": "CompileError",
                "phase": "collect",
                "traceback": [self._frame(path, line)],
            }
            records.append({"type": "test", "id": path, "outcome": "failed", "lines": {}, **failure})
        for id in passed:
            records.append({"type": "test", "id": id, "outcome": "passed", "lines": {}})
        self._write(runner, folder, [*records, END])

    def _test_record(self, id: str, scope: Scope, process: JavaProcess) -> bytes:
        record: dict[str, object] = {"type": "test", "id": id, "outcome": scope.outcome}
        record["duration"] = scope.microseconds / 1e6
        if scope.outcome == "failed":
            record["exception"] = scope.exception
            record["phase"] = "call" if scope.is_test and scope.method else "setup"
            record["traceback"] = [self._frame(process.files[file], line) for file, line in scope.frames]
        # The agent has already encoded the lines, which are most of a trace.
        return encode(record)[:-1] + b',"lines":' + scope.lines + b"}"

    def _frame(self, path: str, line: int) -> tuple[str, int, str]:
        name = _MODULE
        for method in self._outline(path)[1]:
            if method.first <= line <= method.last:
                name = method.name.rpartition(".")[2]
        return path, line, name

    def _file_record(self, path: str) -> Record:
        file_checksum, methods = self._outline(path)
        return {"type": "file", "path": path, "checksum": file_checksum, "functions": methods}

    def _outline(self, path: str) -> tuple[int, list[Method]]:
        if path not in self._files:
            try:
                source = (self._launch.working_dir.root / path).read_bytes()
            except OSError:  # The run deleted it.
                source = b""
            methods = methods_in(source.decode(errors="replace")) if path.endswith(".java") else []
            self._files[path] = checksum(source), methods
        return self._files[path]

    def _write(self, runner: str, folder: str, records: Sequence[Record | bytes]) -> None:
        header = {**self._launch.header, "runner": runner, "folder": folder}
        write_trace(self._launch.trace_pattern, [header, *records])
