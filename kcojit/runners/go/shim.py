"""What runs in place of `go` during a recording. It records `go test`, and passes other commands through.

Each recorded command gets a folder in the runner's private one, with its description, its output and the
events of its test binaries. Flags go on the command line, so that other go commands do not inherit them.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from kcojit.runners.go.arguments import COVERAGE_FLAGS, PROFILE_FLAGS, Arguments, parse_goflags, split_command
from kcojit.runners.go.overlay import CannotPatchError, write_overlay
from kcojit.runners.go.relay import Relay

TESTED_VERSIONS = ("go1.24", "go1.25", "go1.26")

_RUNS_NO_SUITE = ("c", "fuzz", "h", "help", "list", "n")
# Counters would change what these measure. With -race they are atomic, which is slow and hides races.
_MEASURING_FLAGS = (*COVERAGE_FLAGS, *PROFILE_FLAGS, "asan", "bench", "msan", "race")
_NOT_IN_A_RERUN = (*COVERAGE_FLAGS, *PROFILE_FLAGS, "artifacts", "bench", "failfast", "o", "outputdir")


def main(home_name: str, program: str, *words: str) -> NoReturn:
    home = Path(home_name)
    outer_path = os.environ.get("PATH", "")
    entries = [entry for entry in outer_path.split(os.pathsep) if entry != str(home / "bin")]
    path = os.pathsep.join(entries)
    go = shutil.which(program, path=path)
    if go is None:
        sys.exit(f"{program}: command not found")
    go = str(Path(go).absolute())

    folder, command = split_command(words)
    settings = json.loads((home / "settings.json").read_bytes())
    # A `go test` that a Python test starts is a part of that test.
    if command[:1] == ["test"] and os.environ.get("PYTEST_CURRENT_TEST") in (None, settings["python_test"]):
        os.environ["PATH"] = path
        start = Path.cwd()
        try:
            os.chdir(folder)
            _GoTest(home, settings, go, Arguments.parse(command[1:])).run()
        except (OSError, ValueError, subprocess.CalledProcessError):
            os.chdir(start)  # The real command will say what is wrong.
    elif command[:1] in (["run"], ["tool"]) and folder == ".":
        _start_gotestsum(go, command, outer_path)
    os.environ["PATH"] = path
    _become([go, *words])


def _start_gotestsum(go: str, command: Sequence[str], path: str) -> None:
    """`go run` and `go tool` put the real `go` first on the path, so gotestsum would miss the shim."""
    program = next((word for word in command[1:] if not word.startswith("-")), "")
    if "gotestsum" not in program:
        return
    if command[0] == "run":
        _become([go, "run", "-exec", f"env 'PATH={path}'", *command[1:]])
    end = command.index(program) + 1
    for _ in range(2):  # When Go 1.24 first builds a tool, it names a temporary file that is already gone.
        built = subprocess.run([go, "tool", "-n", *command[1:end]], capture_output=True, text=True)
        if Path(built.stdout.strip()).is_file():
            _become([built.stdout.strip(), *command[end:]])


def _become(command: Sequence[str]) -> NoReturn:
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program would inherit that.
    os.execv(command[0], list(command))


class _GoTest:
    def __init__(self, home: Path, settings: dict[str, Any], go: str, arguments: Arguments) -> None:
        self._settings = settings
        self._go = go
        self._arguments = arguments
        self._environment = dict(os.environ)
        names = ("GOFLAGS", "GOMODCACHE", "GOROOT", "GOVERSION")
        self._toolchain: dict[str, str] = json.loads(self._ask("env", "-json", *names))
        self._goroot = Path(self._toolchain["GOROOT"])
        self._folder = Path(tempfile.mkdtemp(prefix="run-", dir=home))
        self._description = {
            "command": [go, "test", *arguments.words()],
            "folder": str(Path.cwd()),
            "environment": dict(os.environ),
            "goflags": self._toolchain["GOFLAGS"],
        }

    def run(self) -> None:
        """Run the tests and exit, or return if the command must run unrecorded."""
        if self._all_flags().has_any(_RUNS_NO_SUITE):
            return
        self._apply_settings()
        self._leave_module_cache()
        is_measured = self._all_flags().has_any(_MEASURING_FLAGS) or "GOCOVERDIR" in self._environment
        # No second run follows a rerun.
        records_lines = self._settings["records_lines"] and (self._settings["is_rerun"] or not is_measured)
        try:
            relay, code = self._run(records_lines=records_lines)
            # With -coverpkg, one package that does not compile keeps all the others from running.
            if code > 0 and records_lines and not self._has_started() and not relay.was_signalled:
                relay, code = self._run(records_lines=False)
        except CannotPatchError:
            (self._folder / "unknown-version").write_text(self._toolchain["GOVERSION"])
            return
        relay.release()
        if code >= 0 and not relay.was_signalled:
            with suppress(OSError):
                (self._folder / "finished").touch()
        if code < 0:
            if -code != signal.SIGKILL:
                signal.signal(-code, signal.SIG_DFL)
            os.kill(os.getpid(), -code)
        os._exit(code)  # A thread may still be reading a pipe.

    def _run(self, *, records_lines: bool) -> tuple[Relay, int]:
        overlay = write_overlay(self._goroot, self._folder, self._user_overlay(), records_lines=records_lines)
        if not self._toolchain["GOVERSION"].startswith(TESTED_VERSIONS):
            self._check_patch(overlay)
        arguments = self._arguments.adding(f"-overlay={overlay}")
        if not self._all_flags().value("count"):
            arguments = arguments.adding("-count=1")  # A cached result runs no test.
        if records_lines:
            mode = "atomic" if self._all_flags().value("race") else "count"
            arguments = arguments.adding(f"-covermode={mode}", f"-coverpkg={self._covered_packages()}")

        description = {**self._description, "has_lines": records_lines}
        (self._folder / "run.json").write_text(json.dumps(description))
        relay = Relay(
            self._folder / "output",
            hides_coverage=records_lines,
            may_print=lambda: not records_lines or self._has_started(),
        )
        environment = {**self._environment, "KCOJIT_GO_RUN": str(self._folder)}
        return relay, relay.run([self._go, "test", *arguments.words()], environment)

    def _apply_settings(self) -> None:
        if self._settings["is_rerun"]:
            defaults = parse_goflags(self._toolchain["GOFLAGS"]).without(*_NOT_IN_A_RERUN)
            # An empty variable would leave the value of `go env -w` in force.
            self._environment["GOFLAGS"] = self._toolchain["GOFLAGS"] = shlex.join(defaults.words()) or " "
            self._arguments = self._arguments.without(*_NOT_IN_A_RERUN)
            if self._settings["records_lines"]:
                self._arguments = self._arguments.adding("-parallel=1")
        if selection := self._settings["selection"]:
            (self._folder / "selection").write_bytes(os.fsencode("\n".join(selection)))
            self._arguments = self._arguments.adding(f"-failfast={selection[0] == 'first'}")

    def _leave_module_cache(self) -> None:
        """Go refuses to overlay a toolchain that it has downloaded, but accepts a link to one."""
        if self._toolchain["GOMODCACHE"] and self._goroot.is_relative_to(self._toolchain["GOMODCACHE"]):
            link = self._folder / "goroot"
            link.symlink_to(self._goroot, target_is_directory=True)
            self._goroot = link
            self._go = str(link / "bin" / "go")
            self._environment["GOROOT"] = str(link)
            self._environment["PATH"] = os.pathsep.join([str(link / "bin"), self._environment["PATH"]])

    def _covered_packages(self) -> str:
        """Return patterns for the repository's packages, in whichever of its modules they are."""
        root = Path(self._settings["root"])
        if any(Path(self._toolchain[name]).is_relative_to(root) for name in ("GOMODCACHE", "GOROOT")):
            return ",".join(self._ask("list", "-m", "-f", "{{.Path}}/...").split())
        return Path(os.path.relpath(root)).as_posix() + "/..."

    def _user_overlay(self) -> dict[str, str]:
        name = self._all_flags().value("overlay")
        return dict(json.loads(Path(name).read_bytes()).get("Replace") or {}) if name else {}

    def _check_patch(self, overlay: Path) -> None:
        try:
            self._ask("build", f"-overlay={overlay}", "testing")
        except subprocess.CalledProcessError as error:
            raise CannotPatchError from error

    def _all_flags(self) -> Arguments:
        return self._arguments.with_defaults(self._toolchain["GOFLAGS"])

    def _has_started(self) -> bool:
        return any(self._folder.glob("events-*"))

    def _ask(self, *words: str) -> str:
        result = subprocess.run([self._go, *words], env=self._environment, capture_output=True, check=True)
        return os.fsdecode(result.stdout)
