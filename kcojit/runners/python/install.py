"""Putting the recorder on a test command's path. This imports only the standard library."""

import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kcojit import __version__
from kcojit.recorder.crash_recovery import (
    LINES_STOPPED_FILE,
    has_stopped_workers,
    recover,
    unfinished_folders,
)
from kcojit.recorder.invocation import LOG_PREFIX, read_log
from kcojit.recorder.source import LISTING_FILE
from kcojit.runners.protocol import Invocation, Launch, SeenTest, Selection
from kcojit.runners.scripts import command_text, write_shell_script
from kcojit.traces.working_dir import list_files

MAX_RECORDING_SECONDS = 20

_PACKAGE = "kcojit_recorder"
_PLUGIN = f"{_PACKAGE}.entry"

# With less, Python might leave the plugin's bytecode cut short, and the next pytest would die of it.
_MIN_FREE_BYTES = 2**20

_SETS_PATH = re.compile(r"\bPYTHONPATH\s*:?=")
_PROGRAMS = (
    "coverage",
    "django-admin",
    "hatch",
    "pdm",
    "pipenv",
    "poetry",
    "pytest",
    "python",
    "python3",
    "uv",
)
# It takes its own folder off the PATH, and then finds the program as the command would have.
_WRAPPER = """\
case :${{PYTHONPATH-}}: in
  *:{home}:*) ;;
  *) export PYTHONPATH={home}"${{PYTHONPATH:+:$PYTHONPATH}}" ;;
esac
PATH=:$PATH:
case $PATH in
  *:{folder}:*) PATH=${{PATH%%:{folder}:*}}:${{PATH#*:{folder}:}} ;;
esac
PATH=${{PATH#:}}
PATH=${{PATH%:}}
[ "$(command -v {name})" -ef "$0" ] || exec {name} "$@"
exec {program} "$@"
"""

_WATCHDOG = f"""
import os, shutil, sys
if not sys.stdin.buffer.read():
    sys.path.insert(0, sys.argv[1])
    from {_PACKAGE}.crash_recovery import recover_when_ended
    recover_when_ended(*sys.argv[1:])
    shutil.rmtree(os.path.dirname(sys.argv[1]), ignore_errors=True)
"""


@contextmanager
def install_recorder(launch: Launch) -> Iterator[None]:
    """Put the recorder on the path of every Python that the command starts, and gather what it leaves."""
    with (
        _recorder_home(_settings(launch), list_files(launch.working_dir)) as home,
        _watchdog(home, launch.trace_pattern),
    ):
        # Ours goes first, or the user's `sitecustomize` would hide it.
        entries = filter(None, (str(home), launch.environment.get("PYTHONPATH")))
        launch.environment["PYTHONPATH"] = os.pathsep.join(entries)
        if not launch.is_rerun and _SETS_PATH.search(command_text(launch.command, launch.working_dir.here)):
            _wrap_programs(home, launch.environment)
        yield
        unfinished = unfinished_folders(home)
        recover(unfinished, launch.trace_pattern)
        launch.is_cut_short |= bool(unfinished)
        launch.needs_second_run |= (home / LINES_STOPPED_FILE).exists()
        launch.invocations += _read_invocations(home)


def _wrap_programs(home: Path, environment: dict[str, str]) -> None:
    """Put scripts on the PATH that add the recorder again, for a command that overwrites PYTHONPATH."""
    if os.name == "nt":
        return
    path = environment.get("PATH", os.defpath)
    folder = home.with_name("bin")
    folder.mkdir()
    for name in _PROGRAMS:
        if program := shutil.which(name, path=path):
            words = {"home": home, "folder": folder, "name": name, "program": Path(program).absolute()}
            quoted = {key: shlex.quote(str(word)) for key, word in words.items()}
            write_shell_script(folder / name, _WRAPPER.format_map(quoted))
    environment["PATH"] = os.pathsep.join([str(folder), path])


def _settings(launch: Launch) -> dict[str, object]:
    working_dir = launch.working_dir
    return {
        "root": str(working_dir.root) if working_dir.work_tree else None,
        "start": str(working_dir.here),
        "file": launch.trace_pattern,
        "header": launch.header,
        "records_lines": launch.records_lines,
        # Only a run that can be repeated may leave lines to a second run.
        "max_recording_seconds": MAX_RECORDING_SECONDS if launch.wants_invocations else None,
        "is_rerun": launch.is_rerun,
        "wants_invocations": launch.wants_invocations,
        "selection": launch.selection and _selection_settings(launch.selection),
    }


def _selection_settings(selection: Selection) -> dict[str, object]:
    exact_names = {id: test.exact_name for id, test in selection.seen.items()}
    return {"mode": selection.mode, "ids": list(selection.ids), "exact_names": exact_names}


def _read_invocations(home: Path) -> list[Invocation]:
    """Join the logs of processes that share a command line, such as the workers of a parallel run."""
    invocations: dict[tuple[str, ...], Invocation] = {}
    logs = [read_log(path) for path in sorted(home.glob(f"{LOG_PREFIX}*"))]
    for log in sorted(filter(None, logs), key=lambda log: log.is_worker):
        key = (log.command[0], log.folder, *log.arguments)
        if key not in invocations:
            command = [*log.command, *log.arguments]
            invocations[key] = Invocation(log.runner, command, Path(log.folder), log.environment, {})
        invocation = invocations[key]
        tests = dict(invocation.tests)
        for id, (exact_name, has_failed) in log.tests.items():
            if has_failed is not None:
                tests[id] = SeenTest(exact_name, has_failed)
            elif not has_stopped_workers(home, log.parent):
                tests[id] = SeenTest(exact_name, has_failed=True)
        search_paths = list(dict.fromkeys([*invocation.search_paths, *log.search_paths]))
        invocations[key] = replace(invocation, tests=tests, search_paths=search_paths)
    return list(invocations.values())


@contextmanager
def _recorder_home(settings: object, listing: object) -> Iterator[Path]:
    """Make a temporary folder that holds the plugin as an installed package would.

    Pytest finds an entry point only along with the code. A plugin that is merely named would stop
    every suite whose script sets a PYTHONPATH of its own.
    """
    with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as name:
        disk = shutil.disk_usage(name)
        if disk.total and disk.free < _MIN_FREE_BYTES:  # Some file systems report no sizes.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        # coverage.py may start before `sitecustomize`. It does not measure what is in a virtual environment.
        Path(name, "pyvenv.cfg").touch()
        home = Path(name, "lib")
        (home / _PACKAGE).mkdir(parents=True)
        for module in (Path(__file__).parents[2] / "recorder").glob("*.py"):
            shutil.copyfile(module, home / _PACKAGE / module.name)
        shutil.copyfile(home / _PACKAGE / "startup.py", home / "sitecustomize.py")
        (home / LISTING_FILE).write_text(json.dumps(listing))
        (home / "settings.json").write_text(json.dumps(settings))
        metadata = home / f"{_PACKAGE}-{__version__}.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: {__version__}\n"
        )
        (metadata / "entry_points.txt").write_text(
            f"[pytest11]\n{_PLUGIN} = {_PLUGIN}\n[tox]\n{_PACKAGE} = {_PLUGIN}\n"
        )
        yield home


@contextmanager
def _watchdog(home: Path, name_pattern: str) -> Iterator[None]:
    """Start a process that saves the running test's lines and removes `home`, if this one is killed."""
    command = [sys.executable, "-I", "-S", "-B", "-c", _WATCHDOG, str(home), name_pattern]
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows has no sessions.
    )
    try:
        yield
    finally:
        process.communicate(b"done")
