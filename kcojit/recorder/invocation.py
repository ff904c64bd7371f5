"""A private log of how a test process was started and which tests it ran, so that it can be started again.

The log holds the environment and exact test names. It lies in the recorder's temporary folder, which only its
owner can read, and never in a trace.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from .path_filter import installed_path
from .private import real_sys
from .project import Project

LOG_PREFIX = "invocation-"


class InvocationLog:
    """What one process wrote."""

    def __init__(self, start: dict[str, Any]) -> None:
        self.runner: str = start["runner"]
        self.command: list[str] = start["command"]
        self.arguments: list[str] = start["arguments"]
        self.folder: str = start["folder"]
        self.environment: dict[str, str] = start["environment"]
        self.is_worker: bool = start["is_worker"]
        self.search_paths: list[str] = []
        self.tests: dict[str, tuple[str, bool]] = {}  # By id, the exact name and whether it failed.


def read_log(path: Path) -> InvocationLog | None:
    # What follows the last line break is a record that a kill cut short.
    records = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
    if not records:
        return None
    log = InvocationLog(records[0])
    for record in records[1:]:
        if "id" in record:
            log.tests[record["id"]] = record["name"], record["failed"]
        else:
            log.search_paths += record["search_paths"]
    return log


class InvocationWriter:
    def __init__(self, home: Path, project: Project) -> None:
        self._home = home
        self._project = project
        self._file = (home / (LOG_PREFIX + os.urandom(6).hex())).open("ab", buffering=0)

    def start(self, runner: str, program: list[str], arguments: list[str], *, is_worker: bool) -> None:
        """`program` is the script or `-m` option that Python was given."""
        environment = dict(os.environ)
        entries = environment.pop("PYTHONPATH", "").split(os.pathsep)
        theirs = os.pathsep.join(entry for entry in entries if entry != str(self._home))
        if theirs:
            environment["PYTHONPATH"] = theirs
        self._write(
            runner=runner,
            command=[real_sys.executable, *_interpreter_options(), *program],
            arguments=arguments,
            folder=str(Path.cwd()),
            environment=environment,
            is_worker=is_worker,
        )
        # The first entry follows from how Python is started. Others come from an editable install.
        folders = [Path(entry) for entry in real_sys.path[1:] if not installed_path(f"{entry}/module.py")]
        inside = [self._project.relative(folder) for folder in folders if not _is_in_python(folder)]
        self._write(search_paths=list(filter(None, inside)))

    def note_test(self, id: str, exact_name: str, *, has_failed: bool) -> None:
        self._write(id=id, name=exact_name, failed=has_failed)

    def note_imports(self) -> None:
        """Note where the project's modules are that came through an import hook or an installed copy."""
        on_path = {self._project.relative(Path(entry)) for entry in real_sys.path}
        folders = set()
        for name, module in list(real_sys.modules.items()):
            file = _own_attributes(module).get("__file__")
            path = self._project.path_of(file) if isinstance(file, str) else None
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


def _interpreter_options() -> list[str]:
    options = [f"-W{option}" for option in real_sys.warnoptions]
    for name, value in real_sys._xoptions.items():
        options.append(f"-X{name}" if value is True else f"-X{name}={value}")
    options += ["-O"] * real_sys.flags.optimize
    options += ["-b"] * real_sys.flags.bytes_warning
    return options


def _is_in_python(folder: Path) -> bool:
    """Return whether the folder belongs to a Python that is installed inside the project."""
    return any(
        folder.is_relative_to(Path(prefix, "lib")) for prefix in (real_sys.prefix, real_sys.base_prefix)
    )


def _own_attributes(module: object) -> dict[str, Any]:
    """Read a module's attributes without running its code, as a lazy module would."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return attributes
