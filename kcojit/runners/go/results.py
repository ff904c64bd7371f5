"""Turning what one `go test` command left in its folder into the results of its tests."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kcojit.runners.go.events import GoFailure, GoProcess, GoTest
from kcojit.runners.go.output import Output, PackageOutput
from kcojit.runners.go.project import GoProject
from kcojit.runners.go.source import Packages

MAX_FRAMES = 60

# An exact name is a kind or a test's full name, a space, and a package's folder or some import paths.
COMPILES = "<compiles>"  # The import paths are those of the tested packages that the error stopped.
RUNS = "<runs>"  # The package failed outside its tests.

_PANIC_TYPE = re.compile(r"panic\([\w.*\[\]]{1,200}\)")

Lines = dict[str, set[int]]


@dataclass
class Result:
    id: str
    exact_name: str
    outcome: str
    lines: Lines = field(default_factory=dict)
    seconds: float = 0
    exception: str = ""
    traceback: list[tuple[str, int, str]] = field(default_factory=list)
    is_reported: bool = True  # False for a test that only groups its subtests.
    shares_lines: bool = False

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "unfinished")


class Run:
    """One `go test` command."""

    def __init__(self, folder: Path, project: GoProject) -> None:
        description = json.loads((folder / "run.json").read_bytes())
        self.command: list[str] = description["command"]
        self.folder = Path(description["folder"])
        self.environment: dict[str, str] = description["environment"]
        self.goflags: str = description["goflags"]
        self.has_lines: bool = description["has_lines"]
        self.output = Output(folder / "output")
        self.packages = Packages(project.root, project.paths, self.folder)
        self.startup_lines: Lines = {}
        self.results: list[Result] = []
        self.is_cut_short = not (folder / "finished").exists()
        self.has_unknown_files = False

        self._project = project
        self._block_lines: dict[tuple[str, tuple[int, ...]], list[int]] = {}
        self._outputs = {self.packages.path_of(name): each for name, each in self.output.packages.items()}
        processes = sorted(map(GoProcess, folder.glob("events-*")), key=lambda process: process.folder)
        for process in processes:
            self.results += self._tests(process)
        self.results += self._failures_outside_tests()
        self.results += self._compile_errors()

    def _tests(self, process: GoProcess) -> Iterator[Result]:
        folder = self.packages.path_of(process.folder)
        if not process.folder or folder is None:
            return
        output = self._outputs.get(folder) or PackageOutput()
        running = process.running()
        self._add_lines(self.startup_lines, process, process.startup_hits)

        ids: dict[GoTest, str] = {}
        for test in process.tests:
            if test.parent is None:
                name = posixpath.basename(test.place.rpartition(":")[0])
                ids[test] = self._project.test_id(posixpath.normpath(f"{folder}/{name}"), test.name)
            else:
                name = test.name.removeprefix(f"{test.parent.name}/")
                ids[test] = self._project.test_id(ids[test.parent], name)

            result = Result(ids[test], f"{test.name} {folder}", test.outcome, seconds=test.seconds)
            result.shares_lines = test.shares_hits
            result.is_reported = not test.children or test.failure is not None
            failure = test.failure
            if test.outcome == "unfinished" and test in running and not process.has_panicked:
                result.is_reported = True
                failure = self._why_unfinished(test, output)
                if failure.exception:
                    result.outcome = "failed"
            elif test.outcome == "unfinished" and failure:
                result.outcome = "failed"
            elif test.outcome == "unfinished":
                continue  # It was waiting, or another test ended the process.
            if result.is_reported and test.outcome == "unfinished" and len(running) > 1 and output.crash:
                result.is_reported = self._is_on_stack(test, running, output)

            self._add_lines(result.lines, process, test.all_hits())
            if result.has_failed and result.is_reported:
                self._add_failure(result, test, failure, output)
            yield result

    def _why_unfinished(self, test: GoTest, output: PackageOutput) -> GoFailure:
        if output.crash:
            return output.failure()
        stacks = [stack for stack in output.goroutines if self._holds(stack, test)]
        # The goroutines of a test's parents are older, and are printed first.
        return GoFailure("", stacks[-1] if stacks else [])

    def _is_on_stack(self, test: GoTest, running: set[GoTest], output: PackageOutput) -> bool:
        """Return whether this may be the one of the running tests that crashed."""
        culprits = [each for each in running if self._holds(output.failure().places, each)]
        return not culprits or test in culprits

    def _holds(self, stack: list[str], test: GoTest) -> bool:
        """Return whether the stack has a frame in the function that holds the test."""
        own = {(path, name) for path, _, name in self._frames([test.place])}
        return any((path, name) in own for path, _, name in self._frames(stack))

    def _add_failure(
        self, result: Result, test: GoTest, failure: GoFailure | None, output: PackageOutput
    ) -> None:
        exception, places = failure or GoFailure("", [])
        if exception == "DataRace" and self._holds(output.race, test):
            places = output.race
        elif exception.startswith("panic(") and not _PANIC_TYPE.fullmatch(exception):
            exception = "panic"
        elif failure is None and test.name.startswith("Example"):
            exception = "WrongOutput"
        result.exception = exception
        result.traceback = self._frames(places) or self._frames([test.place])
        if self.has_lines and test.outcome == "unfinished":
            # A crash leaves no time to read the counters.
            for path, line, _ in result.traceback:
                if not path.endswith("_test.go"):
                    result.lines.setdefault(path, set()).add(line)

    def _failures_outside_tests(self) -> Iterator[Result]:
        """A package may fail in `init` or `TestMain`. The failure is named after a test file."""
        explained = {result.exact_name.partition(" ")[2] for result in self.results if result.has_failed}
        for folder, output in self._outputs.items():
            if folder is None or folder in explained or output.result != "failed":
                continue
            files = [path for path in self._project.go_files(folder) if path.endswith("_test.go")]
            files.sort(key=lambda path: b"func TestMain(" not in self._project.file(path).source)
            if files:
                exception, places = output.failure()
                result = Result(files[0], f"{RUNS} {folder}", "failed", exception=exception or "os.Exit")
                result.traceback = self._frames(places)
                yield result

    def _compile_errors(self) -> Iterator[Result]:
        unbuilt = self.output.packages_with("unbuilt")
        if not unbuilt:
            return
        lines: dict[str, int] = {}
        for name, line in self.output.compile_errors:
            if path := self.packages.path_of(posixpath.normpath(self.folder / name)):
                lines.setdefault(path, line)
        if not lines:  # An import cycle or a linker's error names no line.
            for folder in filter(None, map(self.packages.path_of, unbuilt)):
                lines.update(dict.fromkeys(self._project.go_files(folder)[:1], 0))

        for path, line in lines.items():
            own = self.packages.import_path(posixpath.dirname(path))
            stopped = own if own in unbuilt else " ".join(unbuilt)
            result = Result(path, f"{COMPILES} {stopped}", "failed", exception="CompileError")
            if line:
                result.traceback = [(path, line, self._project.file(path).function_at(line))]
            yield result

    def _frames(self, places: Iterable[str]) -> list[tuple[str, int, str]]:
        frames = []
        for place in places:
            name, _, line = place.rpartition(":")
            path = self.packages.file_of(name)
            if path and line.isdigit() and int(line) > 0:
                frames.append((path, int(line), self._project.file(path).function_at(int(line))))
        return frames[:MAX_FRAMES][::-1]

    def _add_lines(self, lines: Lines, process: GoProcess, hits: set[str]) -> None:
        for hit in hits:
            block = name, span = process.blocks[hit]
            path = self.packages.file_of(name)
            if path is None:
                self.has_unknown_files |= name.endswith(".go") and self.packages.path_of(name) is None
                continue
            if block not in self._block_lines:
                self._block_lines[block] = self._project.file(path).lines_of(span)
            lines.setdefault(path, set()).update(self._block_lines[block])
