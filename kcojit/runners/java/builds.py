"""Turning the raw records of each run of Maven or Gradle into traces and an invocation."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kcojit.runners.java import gradle, maven
from kcojit.runners.java.names import ExactName, Namer
from kcojit.runners.java.raw_records import Build, JavaProcess, Scope
from kcojit.runners.java.reruns import modules_among
from kcojit.runners.java.trace_writer import JavaTraceWriter
from kcojit.runners.protocol import Invocation, Launch, SeenTest, Selection

# Maven's start script sets these, or has already put them into the arguments.
_SCRIPT_VARIABLES = ("MAVEN_ARGS", "MAVEN_CMD_LINE_ARGS", "MAVEN_CONFIG", "MAVEN_PROJECTBASEDIR")

_Result = tuple[str, Scope]  # With the test's id.


@dataclass
class _Run:
    """One start of a build tool, with its JVMs. Without a tool, it is one JVM that ran JUnit directly."""

    first: JavaProcess
    processes: list[JavaProcess]
    tests: dict[str, SeenTest] = field(default_factory=dict)


def write_traces(
    launch: Launch, processes: Sequence[JavaProcess], paths: list[str], agent_option: str
) -> None:
    root = launch.working_dir.root
    namer = Namer(root, paths, launch.selection)
    writer = JavaTraceWriter(launch)
    for run in _group(processes):
        runner, folder = _runner_and_folder(run.first, root)
        results = _results(run, namer, launch.selection)
        for process, own in zip(run.processes, results, strict=True):
            if own:
                writer.write_tests(runner, folder, process, own)
            for id, scope in own:
                has_failed = scope.outcome in ("failed", "unfinished")
                run.tests[id] = SeenTest(str(ExactName.of(scope, process)), has_failed)

        errors = _compile_errors(run, root, set(paths))
        run.tests.update(dict.fromkeys(errors, SeenTest("", True)))
        passed = _passed_without_record(run, launch.selection)
        if errors or passed:
            writer.write_build(runner, folder, errors, passed)
        if launch.wants_invocations and run.first.build and run.tests:
            command = [_program(run.first.build), *run.first.build.arguments]
            environment = _environment(run.first.build, launch, agent_option)
            modules = modules_among(paths)
            launch.invocations.append(
                Invocation(runner, command, run.first.folder, environment, run.tests, modules)
            )


def _group(processes: Sequence[JavaProcess]) -> list[_Run]:
    """A JVM belongs to the last build that started before it, and if possible in a folder above it."""
    runs: list[_Run] = []
    for process in processes:
        builds = [run for run in runs if run.first.build]
        if process.build or not builds:
            runs.append(_Run(process, [process]))
        else:
            above = [run for run in builds if process.folder.is_relative_to(_project_folder(run.first))]
            (above or builds)[-1].processes.append(process)
    return runs


def _project_folder(process: JavaProcess) -> Path:
    if process.build is None:
        return process.folder
    tool = maven if process.build.tool == "maven" else gradle
    way: str = tool.project_folder(process.build.arguments)
    return (process.folder / way).resolve()


def _runner_and_folder(process: JavaProcess, root: Path) -> tuple[str, str]:
    folder = _project_folder(process)
    way = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else "."
    if process.build is None:
        return "junit", way
    name = "mvn" if process.build.tool == "maven" else "gradle"
    # A wrapper keeps what it downloads in `wrapper/dists`.
    is_wrapped = "wrapper" in Path(process.build.home).parts and (folder / f"{name}w").exists()
    return f"{name}w" if is_wrapped else name, way


def _results(run: _Run, namer: Namer, selection: Selection | None) -> list[list[_Result]]:
    """Return the results of each process, without the cases that ran only along with a selected one."""
    found = [(scope, process) for process in run.processes for scope in process.results()]
    ids = namer.name_all(found)
    wanted = _wanted_ids(selection, [id for id in ids if id])
    results: dict[int, list[_Result]] = {id(process): [] for process in run.processes}
    for test_id, (scope, process) in zip(ids, found, strict=True):
        if not test_id:
            continue
        # A failure in a class's set-up tells why a selected test did not run.
        is_failed_setup = scope.outcome != "passed" and not scope.method
        if wanted is None or test_id in wanted or is_failed_setup:
            results[id(process)].append((test_id, scope))
    return list(results.values())


def _wanted_ids(selection: Selection | None, found: Sequence[str]) -> set[str] | None:
    if selection is None or selection.mode == "first":
        return None
    if selection.mode == "first_found":
        existing = set(found)
        return set([id for id in selection.ids if id in existing][:1])
    return set(selection.ids)


def _compile_errors(run: _Run, root: Path, paths: set[str]) -> dict[str, int]:
    """Return the line of the first error in each of the project's files."""
    errors: dict[str, int] = {}
    if any(process.has_built for process in run.processes):
        return errors  # The build passed over them.
    for process in run.processes:
        for name, line in process.compile_errors:
            file = (process.folder / name).resolve()
            if file.is_relative_to(root) and (path := file.relative_to(root).as_posix()) in paths:
                errors.setdefault(path, max(line, 1))
    return errors


def _passed_without_record(run: _Run, selection: Selection | None) -> list[str]:
    """Return the selected files that now compile, and the selected containers whose set-up now passes."""
    if selection is None:
        return []
    has_built = any(process.has_built for process in run.processes)
    containers = set()
    for process in run.processes:
        for scope in process.scopes.values():
            if not scope.is_test and scope.outcome == "passed":
                containers.add(str(ExactName.of(scope, process)))
            elif scope.is_test and scope.method:  # Before JUnit 4.13, only its tests tell that a class ran.
                containers.add(str(ExactName(scope.class_name, "", "", process.gradle_task)))

    passed = []
    for id in selection.ids:
        if id in run.tests:
            continue
        if "::" not in id and id.endswith(".java"):
            if has_built:
                passed.append(id)
        elif id in selection.seen and selection.seen[id].exact_name in containers:
            passed.append(id)
    return passed


def _program(build: Build) -> str:
    """Name the tool itself, so that a rerun needs neither the wrapper nor its download."""
    name = "mvn" if build.tool == "maven" else "gradle"
    return shutil.which(name, path=Path(build.home, "bin")) or name


def _environment(build: Build, launch: Launch, agent_option: str) -> dict[str, str]:
    """Return the variables that the build had, without what was added to record it."""
    environment = {}
    for entry in build.environment:
        name, _, value = entry.partition("=")
        if name and name not in _SCRIPT_VARIABLES:
            environment[name] = value
    options = environment.pop("JAVA_TOOL_OPTIONS", "").replace(agent_option, "").strip()
    if options:
        environment["JAVA_TOOL_OPTIONS"] = options
    # Other runners point variables at temporary folders, which are gone by the time of a rerun.
    temporary = str(Path(tempfile.gettempdir(), "kcojit-"))
    for name, value in launch.environment.items():
        if temporary in value and environment.get(name) == value:
            del environment[name]
            if name in os.environ:
                environment[name] = os.environ[name]
    return environment
