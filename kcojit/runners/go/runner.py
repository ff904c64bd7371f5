"""The runner for `go test`. Its other modules load only for a Go project."""

import json
import os
import posixpath
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kcojit.runners.protocol import Invocation, Launch, Selection, relative_argument
from kcojit.runners.scripts import write_shell_script
from kcojit.traces.ids import TestId
from kcojit.traces.working_dir import WorkingDir

_NAME = re.compile(r"go( -race)?( -tags=[\w,]+)?")
_TEST_FUNCTION = re.compile(r"(Test|Example|Fuzz)\w*")
_START_SHIM = (
    "import sys; sys.path.append(sys.argv[1]); from kcojit.runners.go.shim import main; main(*sys.argv[2:])"
)
# These may lie in the checkout, and a rerun in a copy must still use them.
_TOOLCHAIN_VARIABLES = ("GOCACHE", "GOMODCACHE", "GOPATH", "GOROOT", "GOTMPDIR", "HOME", "XDG_CACHE_HOME")


class GoRunner:
    names: tuple[str, ...] = ("go",)

    def recognises(self, command: Sequence[str], working_dir: WorkingDir) -> bool:
        if Path(command[0]).stem in ("go", "gotestsum"):
            return True
        return shutil.which("go") is not None and _has_module(working_dir)

    @contextmanager
    def record(self, launch: Launch) -> Iterator[None]:
        from kcojit.runners.go.project import GoProject
        from kcojit.runners.go.recording import write_traces

        project = GoProject(launch.working_dir)
        with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as name:
            home = Path(name).resolve()
            _install_shim(home, launch)
            yield
            write_traces(home, launch, project)

    def select(self, invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
        """Build only the packages of the selected tests. The patched package `testing` picks the tests."""
        from kcojit.runners.go.arguments import Arguments
        from kcojit.runners.go.selection import selected_packages

        moved = invocation.moved(root, copy)
        arguments = Arguments.parse(moved.command[2:])
        names_files = any(package.endswith(".go") for package in arguments.packages)
        if selection.mode != "first" and arguments.packages and not names_files:
            packages = selected_packages(selection, root, invocation.folder)
            arguments = arguments._replace(packages=packages or arguments.packages)

        environment = dict(moved.environment)
        for name in _TOOLCHAIN_VARIABLES:
            if name in environment:
                environment[name] = invocation.environment[name]
        command = [invocation.command[0], "test", *arguments.words()]
        return replace(moved, command=command, environment=environment)

    def reproduce(self, name: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
        if not _NAME.fullmatch(name):  # A trace may come from anyone, and some flags run programs.
            return None
        packages = []
        functions = []
        for test in tests:
            if test.file and (not test.names or _TEST_FUNCTION.fullmatch(test.names[0])):
                package = relative_argument(posixpath.dirname(test.file), folder)
                is_marked = package.partition("/")[0] in (".", "..")
                packages.append(package if is_marked else f"./{package}")
                functions.append(test.names[0] if test.whole_names else "")
        if not packages:
            return None
        command = ["go", "test", *name.split()[1:], *dict.fromkeys(packages)]
        if all(functions):
            command += ["-run", f"^({'|'.join(dict.fromkeys(functions))})$"]
        return command


def _has_module(working_dir: WorkingDir) -> bool:
    for folder in (working_dir.here, *working_dir.here.parents):
        is_inside = folder.is_relative_to(working_dir.root)
        if is_inside and ((folder / "go.mod").exists() or (folder / "go.work").exists()):
            return True
    if working_dir.repository and working_dir.work_tree:
        listing = ("ls-files", "--cached", "--others", "--exclude-standard", "--directory", "*/go.mod")
        if "go.mod" in (working_dir.repository.try_run(*listing) or ""):
            return True
    return any(working_dir.here.glob("*/go.mod"))


def _install_shim(home: Path, launch: Launch) -> None:
    from kcojit.runners.go.selection import selection_lines

    root = launch.working_dir.root
    settings = {
        "root": str(root),
        "records_lines": launch.records_lines,
        "is_rerun": launch.is_rerun,
        "selection": launch.selection and selection_lines(launch.selection, root),
        "python_test": launch.environment.get("PYTEST_CURRENT_TEST"),
    }
    (home / "settings.json").write_text(json.dumps(settings))

    shim = [sys.executable, "-I", "-S", "-c", _START_SHIM, str(Path(__file__).parents[3]), str(home)]
    path = launch.environment.get("PATH", os.defpath)
    program = launch.command[0]
    if Path(program).stem == "go" and shutil.which(program, path=path):
        launch.command[:0] = shim
    if shutil.which("go", path=path):
        script = home / "bin" / "go"
        script.parent.mkdir()
        write_shell_script(script, f'exec {shlex.join(shim)} go "$@"\n')
        launch.environment["PATH"] = os.pathsep.join([str(script.parent), path])
