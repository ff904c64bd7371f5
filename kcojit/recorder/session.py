"""The recording of one test process. A runner's plugin tells it when files load and tests run."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Sequence
from os import getpid
from pathlib import Path
from time import monotonic
from types import CodeType
from typing import Any, TypeVar, cast

from . import tracers
from .child_tracer import ChildLines
from .crash_recovery import LINES_STOPPED_FILE, CrashBuffer, mark_finished, new_process_folder, save_context
from .invocation import InvocationWriter, ProcessStart
from .path_filter import Hits, add_hits
from .private import HOME, real_sys
from .project import Names, Project
from .repr_filter import AssertionFilter, ReprFilter
from .selection import WantedTests
from .subprocesses import SubprocessHooks
from .writer import TraceWriter, stack_of

SETTINGS_FILE = "settings.json"

_Method = TypeVar("_Method", bound=Callable[..., Any])


def new_session() -> Session | None:
    """Return a session that is not yet open, or None for a run that a test has started in this process."""
    if Session.current is not None:
        if not Session.current.is_idle:
            return None
        Session.current.close()
    return Session(json.loads(Path(HOME, SETTINGS_FILE).read_bytes()))


def safely(method: _Method) -> _Method:
    """Make an error in a plugin's method end the recording of its `session`, while the tests go on."""

    @functools.wraps(method)
    def guarded(plugin: Any, *arguments: Any) -> Any:
        session = plugin.session
        if session.error is not None:
            return None
        try:
            return method(plugin, *arguments)
        except BaseException as error:
            session.error = error  # Even after Ctrl-C: one more record could spoil a half-written one.
            if not isinstance(error, Exception):
                raise
        return None

    return cast(_Method, guarded)


class Session:
    current: Session | None = None

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self.is_rerun: bool = settings["is_rerun"]
        self._deadline: float = monotonic() + (settings["max_recording_seconds"] or float("inf"))
        self.selection: WantedTests | None = None
        if settings["selection"]:
            self.selection = WantedTests(**settings["selection"])
        self.error: BaseException | None = None
        self.is_interrupted = False
        self.is_idle = False  # If true, another runner may take over this process.
        self.parent = 0  # For a worker, the id of the process that gives it tests.
        self.running: str | None = None  # The id of the test that is running, or of the file that is loading.
        self._is_in_test = False
        self._exact_name = ""
        self._import_lines: Hits = {}
        self._gaps: set[str] = set()
        self._cleanups: list[Callable[[], object]] = []
        self._invocation: InvocationWriter | None = None
        self._is_paused = False
        self._is_off_the_variable = False
        self._is_off_the_path = False

    def open(
        self, runner: str, runner_root: Path | None = None, scratch: Path | None = None, parent: int = 0
    ) -> None:
        """Start to record. `runner_root` is where the runner takes the project to start."""
        Session.current = self
        self.parent = parent
        start = Path(self._settings["start"])
        if self._settings["root"]:
            root = Path(self._settings["root"])
        elif runner_root is not None and runner_root in start.parents:
            root = runner_root
        else:
            root = start
        self.project = Project(root, scratch, Path(HOME))
        # A rerun must show whether the code under test was really the copy that it was given.
        self.project.accepts_installed_copies = not self.is_rerun
        self.names = Names(self.project)
        folder = self.project.relative(Path.cwd()) or "."
        self.header = {**self._settings["header"], "runner": runner, "folder": folder}
        self._writer = TraceWriter(self.project, self._settings["file"], self.header)
        self._start_tracer()

    def reopen_after_fork(self, parent: int) -> None:
        """Give a forked worker a recording of its own."""
        for part in (self.assertions, self.tracer, self._subprocesses, self._buffer):
            part.close()
        self._cleanups.clear()
        self._is_paused = False
        self.parent = parent
        self._start_tracer()

    def set_runner(self, runner: str) -> None:
        """Change the header's `runner`. This has an effect only before the first record."""
        self.header["runner"] = runner
        save_context(self._folder, self.project, self.header)

    def log_invocation(self, runner: str, start: ProcessStart, *, is_worker: bool) -> None:
        if self._settings["wants_invocations"]:
            self._invocation = InvocationWriter(self.project, runner, start, is_worker, self.parent)
            self._cleanups += [self._invocation.close, self._invocation.note_imports]

    def note_imports(self) -> None:
        """Log where the project's modules came from. Call it before the tests, because one may hang."""
        if self._invocation:
            self._invocation.note_imports()

    def hide(self) -> None:
        """Give the tests, and the programs that they start, the path that they would have had."""
        entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if HOME in entries:
            self._is_off_the_variable = True
            del os.environ["PYTHONPATH"]
            others = [entry for entry in entries if entry != HOME]
            if others:
                os.environ["PYTHONPATH"] = os.pathsep.join(others)
        wrappers = os.fspath(Path(HOME).with_name("bin")) + os.pathsep
        if wrappers in os.environ.get("PATH", ""):
            os.environ["PATH"] = os.environ["PATH"].replace(wrappers, "")
        if HOME in real_sys.path:
            real_sys.path[:] = [entry for entry in real_sys.path if entry != HOME]
            self._is_off_the_path = True

    def unhide(self) -> None:
        if self._is_off_the_variable:  # A test file may have changed the variable since.
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (HOME, os.environ.get("PYTHONPATH"))))
        if self._is_off_the_path:
            real_sys.path.append(HOME)
        self._is_off_the_variable = False
        self._is_off_the_path = False

    def set_running(self, id: str | None) -> None:
        """Name the test or file that is unfinished if this process dies now."""
        self.running = id
        self._is_in_test = False
        self._buffer.begin(id)
        if self._is_paused and id is not None:
            self._is_paused = False
            mark_finished(self._folder, is_finished=False)

    def begin_file(self, id: str) -> None:
        """Note that a file starts to load. An import can hang or crash, as a test can."""
        self._writer.write("start", id=id)
        self.set_running(id)
        if self._invocation:
            self._invocation.note_loading(id)

    def write_imports(self) -> None:
        """Record what has run outside the tests, and end the loading of the current file."""
        self.tracer.stop()
        hits = self.take_lines()
        add_hits(self._import_lines, hits)
        self._writer.write("imports", hits)
        if self._invocation and self.running:
            self._invocation.note_loading(None)
        self.set_running(None)

    def file_passed(self, id: str) -> None:
        self._writer.write("test", {}, id=id, outcome="passed")

    def file_failed(self, id: str, error: BaseException | None) -> None:
        self._writer.write("test", {}, error, id=id, outcome="failed", phase="collect")
        self._log_test(id, id, has_failed=True)

    def begin_test(self, id: str, exact_name: str) -> None:
        if not self.parent:  # A worker may be stopped in a test that is not to blame.
            self._writer.write("start", id=id)
        self.set_running(id)
        self._is_in_test = True
        self._exact_name = exact_name
        self._children.take()  # What ran between tests belongs to none of them.
        self._log_test(id, exact_name, has_failed=None)
        if self._settings["records_lines"] and monotonic() > self._deadline:
            self._stop_recording_lines()
        if self._settings["records_lines"]:
            self.assertions.install()
            self._subprocesses.install()
        self.tracer.start()

    def take_lines(self, errors: Sequence[BaseException] = (), reads_logs: bool = False) -> Hits:
        """Return what has run since the last call, without what only described one of the `errors`."""
        hits = self.assertions.take()
        self._reprs.restore(hits, errors, reads_logs)
        if self._is_in_test:
            add_hits(hits, self._children.take())
        return hits

    def end_test(self, outcome: str, hits: Hits, error: BaseException | None = None, **fields: Any) -> None:
        self._writer.write("test", hits, error, id=self.running, outcome=outcome, **fields)
        if self.running is not None and self._is_in_test:
            self._log_test(self.running, self._exact_name, has_failed=outcome not in ("passed", "skipped"))
        if getpid() != self._process:  # pytest-forked runs a test in a child, which ends without warning.
            self._writer.write("end")
        self.set_running(None)

    def note_gaps(self, error: BaseException | None) -> None:
        gaps = set(self.tracer.gaps()) - self._gaps
        # A signal handler that raises inside the trace function removes it, but also ends the test.
        tracers_file = tracers.best_tracer.__code__.co_filename
        if error is not None and any(code.co_filename == tracers_file for code, _ in stack_of(error)):
            gaps.discard("tracer")
        for code in sorted(gaps):
            self._writer.write("gap", code=code)
        self._gaps |= gaps

    def is_from_project(self, error: BaseException) -> bool:
        return bool(self._writer.project_frames(error))

    def pause(self) -> None:
        """Leave a complete trace for now. A worker does not know which suite is its last."""
        self._writer.write("end")
        mark_finished(self._folder)
        self._is_paused = True

    def close(self) -> None:
        if Session.current is not self:
            return
        Session.current = None
        self.unhide()
        while self._cleanups:
            try:
                self._cleanups.pop()()
            except Exception as error:
                self.error = self.error or error
        if self.error and not isinstance(self.error, KeyboardInterrupt):
            message = f"kcojit: recording stopped early, and the tests went on: {self.error!r}"
            print(message, file=real_sys.stderr)

    def _start_tracer(self) -> None:
        self._process = getpid()
        self._folder = new_process_folder(self.parent)
        save_context(self._folder, self.project, self.header)
        self._cleanups.append(self._close_writer)
        self._buffer = CrashBuffer(self._folder, self.project.filter.absolute)
        self._children = ChildLines(str(self._folder), self.project.importable, self._import_lines)
        self._subprocesses = SubprocessHooks(str(self._folder))
        self._reprs = ReprFilter(self.project.filter.accepts)
        self.tracer: tracers.Tracer = tracers.NoTracer()
        if self._settings["records_lines"]:
            self.tracer = tracers.best_tracer(self._is_wanted, self._buffer, self._reprs)
        self.assertions = AssertionFilter(self.tracer.take)
        for part in (self._buffer, self._subprocesses, self.tracer, self.assertions):
            self._cleanups.append(part.close)
        self.tracer.start()

    def _stop_recording_lines(self) -> None:
        """Let a slow suite finish at full speed. Its failing tests are recorded in a second run."""
        self._settings["records_lines"] = False
        for part in (self.assertions, self.tracer, self._subprocesses):
            self._cleanups.remove(part.close)
            part.close()
        self.tracer = tracers.NoTracer()
        self.assertions = AssertionFilter(self.tracer.take)
        Path(HOME, LINES_STOPPED_FILE).touch()

    def _is_wanted(self, code: CodeType) -> bool:
        if self._is_in_test:
            self._subprocesses.install()  # The test may have just imported `multiprocessing`.
        return self.project.filter.accepts(code)

    def _log_test(self, id: str, exact_name: str, *, has_failed: bool | None) -> None:
        if self._invocation:
            self._invocation.note_test(id, exact_name, has_failed=has_failed)

    def _close_writer(self) -> None:
        is_complete = self.error is None and not self.is_interrupted
        self._writer.close(is_complete=is_complete)
        if is_complete:
            mark_finished(self._folder)
