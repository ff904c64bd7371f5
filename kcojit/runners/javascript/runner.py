"""The JavaScript runner. This imports only the standard library.

The user's command only listens for outcomes. Counting lines would slow its tests until some timed out, and
would empty the counters of its own coverage tool. Lines come from a second run that `select` prepares.
"""

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kcojit.recorder.source import LISTING_FILE
from kcojit.runners.javascript import reproduce, rerun
from kcojit.runners.javascript.names import wanted_tests
from kcojit.runners.javascript.traces import write_traces
from kcojit.runners.protocol import Invocation, Launch, Selection
from kcojit.runners.scripts import write_shell_script
from kcojit.traces.ids import TestId
from kcojit.traces.working_dir import WorkingDir, list_files

_PRELOAD = Path(__file__).with_name("preload")
_NODE_PROGRAM = re.compile(r"\b(node|npm|npx|pnpm|yarn|vitest|jest|mocha|tsx)\b")
# A Node process that one of these starts is part of a test, and not a test run.
_OTHER_RUNNER = re.compile(r"pytest|py\.test|go")
_NODE_WRAPPER = """\
case $NODE_OPTIONS in
  *{option}*) ;;
  *) export NODE_OPTIONS={option}" $NODE_OPTIONS" ;;
esac
exec {node} "$@"
"""


class JavaScriptRunner:
    names = reproduce.NAMES

    def recognises(self, command: Sequence[str], working_dir: WorkingDir) -> bool:
        if _OTHER_RUNNER.fullmatch(Path(command[0]).stem) or list(command[1:3]) == ["-m", "pytest"]:
            return False
        return bool(_NODE_PROGRAM.search(" ".join(command))) or _has_package(working_dir)

    @contextmanager
    def record(self, launch: Launch) -> Iterator[None]:
        direct = json.loads(launch.environment.pop(rerun.DIRECT_VARIABLE, "{}"))
        with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as name:
            home = Path(name).resolve()
            option = f"--require {json.dumps((home / 'index.cjs').as_posix(), ensure_ascii=False)}"
            _install_preload(home, launch, option, direct)
            # Ours goes first, so that no loader of the user's compiles it.
            own_options = launch.environment.get("NODE_OPTIONS", "")
            launch.environment["NODE_OPTIONS"] = f"{option} {own_options}".strip()
            if not direct:
                _wrap_node(home / "bin", launch.environment, option)
            yield
            invocations = write_traces(home, launch, option, only_compiles=direct.get("runner") == "tsc")
        launch.invocations += invocations
        if invocations and not direct:
            launch.needs_second_run = True

    def select(self, invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
        return rerun.direct_invocation(invocation, selection, root, copy)

    def reproduce(self, name: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
        return reproduce.command_for(name, tests, folder)


def _wrap_node(folder: Path, environment: dict[str, str], option: str) -> None:
    """Put a `node` on the PATH that adds the option again, because scripts often overwrite NODE_OPTIONS."""
    node = shutil.which("node", path=environment.get("PATH", ""))
    if node is None or os.name == "nt":
        return
    folder.mkdir()
    script = _NODE_WRAPPER.format(option=shlex.quote(option), node=shlex.quote(str(Path(node).absolute())))
    write_shell_script(folder / "node", script)
    environment["PATH"] = f"{folder}{os.pathsep}{environment['PATH']}"


def _has_package(working_dir: WorkingDir) -> bool:
    here = working_dir.here
    for folder in (here, *here.parents):
        if folder.is_relative_to(working_dir.root) and (folder / "package.json").exists():
            return True
    return any(here.glob("[!.]*/package.json")) or any(here.glob("[!.]*/*/package.json"))


def _install_preload(home: Path, launch: Launch, option: str, direct: Mapping[str, Any]) -> None:
    for file in _PRELOAD.glob("*.cjs"):
        shutil.copyfile(file, home / file.name)
    selection = launch.selection
    wanted = wanted_tests(selection) if selection and selection.mode != "first" else None
    if wanted and direct:
        wanted = [test for test in wanted if test["file"] in direct["files"]]
    settings = {
        "root": str(launch.working_dir.root),
        "recordsLines": launch.records_lines and bool(direct),
        "isRerun": launch.is_rerun,
        "wanted": wanted,
        "runsOneTest": selection is not None and selection.mode == "first_found",
        "hung": [],
        "hasStaleBuild": False,
        "option": option,
        **direct,
    }
    (home / "settings.json").write_text(json.dumps(settings))
    (home / LISTING_FILE).write_text(json.dumps(list_files(launch.working_dir)))
