"""Putting the agent into every JVM of a test command, and gathering what it leaves."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from kcojit.runners.java import gradle, maven
from kcojit.runners.java.builds import write_traces
from kcojit.runners.java.names import ExactName, selected_names
from kcojit.runners.java.raw_records import JavaProcess, read_processes
from kcojit.runners.java.toolchain import ToolchainError, agent_folder
from kcojit.runners.protocol import Launch
from kcojit.traces.working_dir import list_files
from kcojit.wording import name_few

_VARIABLE = "JAVA_TOOL_OPTIONS"
_JVM_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_USER_FILTER = re.compile(r"-Dtest=|--tests\b")
_IMPORT = "See 'kcojit import --help' for another way."
_WARNINGS = {
    "version": f"some Java code was not recorded, because the JDK is too new for this kcojit. {_IMPORT}",
    "framework": "tests that use {} were not recorded, because only JUnit is supported. " + _IMPORT,
    "language": "the lines of {} were not recorded, because only Java is supported. " + _IMPORT,
    "agent": "the Java recorder met an error ({}), so some tests may be missing. " + _IMPORT,
    "class": "the lines of {} were not recorded, because of their size or their class loader.",
    "outside": "the lines of {} were not recorded, because they were not built here with debug information."
    " Build the modules together, as with 'mvn -am'.",
    "ambiguous": "the lines of {} were not recorded, because several source files define the same class.",
}


@contextmanager
def record(launch: Launch, tool: str) -> Iterator[None]:
    listing = cast("dict[str, list[str]]", list_files(launch.working_dir))
    paths = sorted({*listing["tracked"], *listing["untracked"]})
    if not any(path.endswith(_JVM_SUFFIXES) for path in paths):
        yield
        return

    with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        try:
            agent = agent_folder(launch, tool, folder)
            option = _agent_option(agent, folder)
        except ToolchainError as error:
            launch.warnings.append(f"Java was not recorded: {error}")
            yield
            return
        _write_settings(launch, agent, folder, option, paths)
        user_options = launch.environment.get(_VARIABLE, "")
        launch.environment[_VARIABLE] = f"{user_options} {option}".strip()
        yield
        processes = read_processes(folder)
        write_traces(launch, processes, paths, option)
        launch.is_cut_short |= any(process.is_cut_short for process in processes)
        launch.warnings += _warnings(processes)


def _agent_option(agent: Path, folder: Path) -> str:
    option = f"-javaagent:{agent / 'agent.jar'}={folder}"
    if option.count("=") > 1 or '"' in option:  # A JVM would refuse to start.
        raise ToolchainError(
            "a folder's name has '=' or '\"'. Set XDG_CACHE_HOME and TMPDIR to other folders."
        )
    return f'"{option}"' if re.search(r"[\s']", option) else option


def _write_settings(launch: Launch, agent: Path, folder: Path, option: str, paths: Sequence[str]) -> None:
    settings = {
        "root": launch.working_dir.root,
        "instrument": agent / "instrument.jar",
        "asm": agent / "asm.jar",
        "option": option,
        "records_lines": launch.records_lines,
        "wants_invocations": launch.wants_invocations,
    }
    names = _names_to_run(launch)
    lists = {
        "settings": [f"{name}={value}" for name, value in settings.items()],
        "sources": [path for path in paths if path.endswith(_JVM_SUFFIXES)],
        "maven-arguments": [] if names is None else maven.filter_arguments(names, launch.command),
        "gradle-arguments": gradle.recording_arguments(agent, folder, is_rerun=launch.is_rerun),
        "gradle-tests": gradle.filter_patterns(names or []),
    }
    for name, entries in lists.items():
        (folder / name).write_bytes(b"".join(os.fsencode(entry) + b"\0" for entry in entries))


def _names_to_run(launch: Launch) -> list[ExactName] | None:
    """Return the tests for the build tool's filter, or None to leave the command's choice as it is."""
    selection = launch.selection
    if selection is None or selection.mode == "first":
        return None
    if not launch.is_rerun and _USER_FILTER.search(" ".join(launch.command)):
        return None
    return selected_names(selection)


def _warnings(processes: Sequence[JavaProcess]) -> list[str]:
    subjects: dict[str, dict[str, None]] = {}
    for process in processes:
        for kind, subject in process.problems:
            if kind == "outside" and not process.scopes:
                continue  # The build tool may use a release of the project.
            subjects.setdefault(kind, {})[subject.replace("/", ".") if kind == "class" else subject] = None
    if "version" in subjects:
        return [_WARNINGS["version"]]
    return [_WARNINGS[kind].format(name_few(list(names), 3)) for kind, names in subjects.items()]
