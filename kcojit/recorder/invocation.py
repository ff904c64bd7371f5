"""A private log of how a test process was started and which tests it ran, so that it can be started again.

The log holds the environment and exact test names. It lies in the recorder's temporary folder, which only its
owner can read, and never in a trace.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from .path_filter import installed_path
from .private import HOME, real_sys
from .project import Project

LOG_PREFIX = "invocation-"


class ProcessStart(NamedTuple):
    command: list[str]  # Python, its options, and the script or module.
    arguments: list[str]
    folder: str
    environment: dict[str, str]


class InvocationLog:
    """What one process wrote."""

    def __init__(self, start: dict[str, Any]) -> None:
        self.runner: str = start["runner"]
        self.command: list[str] = start["command"]
        self.arguments: list[str] = start["arguments"]
        self.folder: str = start["folder"]
        self.environment: dict[str, str] = start["environment"]
        self.is_worker: bool = start["is_worker"]
        self.parent: int = start["parent"]
        self.search_paths: list[str] = []
        # By id, the exact name and whether the test failed. That is None if it never ended.
        self.tests: dict[str, tuple[str, bool | None]] = {}


def read_log(path: Path) -> InvocationLog | None:
    # What follows the last line break is a record that a kill cut short.
    records = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
    if not records:
        return None
    log = InvocationLog(records[0])
    loading = None
    for record in records[1:]:
        if "id" in record:
            log.tests[record["id"]] = record["name"], record["failed"]
        elif "loading" in record:
            loading = record["loading"]
        else:
            log.search_paths += record["search_paths"]
    if loading:  # Its import hung or crashed.
        log.tests[loading] = loading, None
    return log


def python_command(*program: str) -> list[str]:
    """Return how to start this Python with its options. `program` is a script, or `-m` and a module."""
    command = [real_sys.executable]
    for option in real_sys.warnoptions:
        command.append(f"-W{option}")
    for name, value in real_sys._xoptions.items():
        command.append(f"-X{name}" if value is True else f"-X{name}={value}")
    command += ["-O"] * real_sys.flags.optimize
    command += ["-b"] * real_sys.flags.bytes_warning
    return [*command, *program]


class InvocationWriter:
    def __init__(
        self, project: Project, runner: str, start: ProcessStart, is_worker: bool, parent: int
    ) -> None:
        self._project = project
        self._file = Path(HOME, LOG_PREFIX + os.urandom(6).hex()).open("ab", buffering=0)  # noqa: SIM115
        start = start._replace(environment=_without_recorder(start.environment))
        self._write(runner=runner, is_worker=is_worker, parent=parent, **start._asdict())

        # The first entry follows from how Python is started. Others come from an editable install.
        search_paths = []
        for entry in real_sys.path[1:]:
            if not installed_path(f"{entry}/module.py") and not _is_in_python(Path(entry)):
                search_paths.append(project.relative(Path(entry)))
        self._write(search_paths=list(filter(None, search_paths)))

    def note_test(self, id: str, exact_name: str, *, has_failed: bool | None) -> None:
        self._write(id=id, name=exact_name, failed=has_failed)

    def note_loading(self, file: str | None) -> None:
        self._write(loading=file)

    def note_imports(self) -> None:
        """Note where the project's modules are that came through an import hook or an installed copy."""
        on_path = {self._project.relative(Path(entry)) for entry in real_sys.path}
        folders = set()
        for name, module in list(real_sys.modules.items()):
            file = _own_attributes(module).get("__file__")
            if not isinstance(file, str):
                continue
            path = self._project.path_of(file)
            if path is None:
                continue
            stem = "/" + path.removesuffix(".py").removesuffix("/__init__")
            ending = "/" + name.replace(".", "/")
            if stem.endswith(ending):
                folders.add(stem.removesuffix(ending).lstrip("/") or ".")
        self._write(search_paths=sorted(folders - on_path))

    def close(self) -> None:
        self._file.close()

    def _write(self, **record: Any) -> None:
        self._file.write(json.dumps(record).encode() + b"\n")


def _without_recorder(environment: dict[str, str]) -> dict[str, str]:
    environment = dict(environment)
    entries = environment.pop("PYTHONPATH", "").split(os.pathsep)
    theirs = os.pathsep.join(entry for entry in entries if entry != HOME)
    if theirs:
        environment["PYTHONPATH"] = theirs
    return environment


def _is_in_python(folder: Path) -> bool:
    """Return whether the folder belongs to a Python that is installed inside the project."""
    prefixes = real_sys.prefix, real_sys.base_prefix
    return any(folder.is_relative_to(Path(prefix, "lib")) for prefix in prefixes)


def _own_attributes(module: object) -> dict[str, Any]:
    """Read a module's attributes without running its code, as a lazy module would."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return attributes
