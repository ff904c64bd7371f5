"""Following a pytest run through its hooks."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from os import getpid
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar, cast

import pytest

from . import tracers
from .children import Children
from .crash_buffer import Hits, Trail
from .crash_recovery import mark_finished, new_folder
from .descriptions import Descriptions
from .invocation import InvocationWriter
from .names import Names
from .private import real_sys
from .project import Project
from .repr_filter import Aftermath
from .subprocesses import Spawning
from .writer import Journal, stack_of

Wrapper = Generator[None, Any, None]
_Step = TypeVar("_Step", bound=Callable[..., None])


def _safely(step: _Step) -> _Step:
    """A fault of ours ends the recording, and the suite goes on."""

    @functools.wraps(step)
    def guarded(recorder: Recorder, *arguments: Any) -> None:
        if recorder.fault is None:
            try:
                step(recorder, *arguments)
            except BaseException as error:
                recorder.fault = error  # Even after Ctrl-C: one more record could spoil the half-made one.
                if not isinstance(error, Exception):
                    raise

    return cast(_Step, guarded)


@contextmanager
def _raising_through(outcome: Any) -> Iterator[None]:
    """Pluggy warns of a wrapper that raises, and under `-W error` Ctrl-C would become an internal error."""
    try:
        yield
    except BaseException as error:
        if not hasattr(outcome, "force_exception"):  # It came with that warning.
            raise
        outcome.force_exception(error)


class Recorder:
    busy = False

    def __init__(self, home: str, settings: dict[str, Any]) -> None:
        self._home, self._settings = Path(home), settings
        self._process = getpid()
        self.fault: BaseException | None = None
        self._cleanups: list[Callable[[], object]] = []
        self._running: str | None = None
        self._is_describing = self._is_interrupted = False
        self._reports: list[Any] = []
        self._errors: list[BaseException] = []
        self._reads_logs = False
        self._collecting: str | None = None
        self._gaps: set[str] = set()
        self._invocation: InvocationWriter | None = None
        self._exact_name = ""

    @_safely
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        Recorder.busy = True
        early_config.add_cleanup(self._close)
        settings = self._settings
        folder, start = Path.cwd(), Path(settings["start"])
        # Outside a repository, the project reaches as far up as pytest thinks it does.
        rootpath = Path(early_config.rootpath)
        root = settings["root"] or (rootpath if rootpath in start.parents else start)
        scratch = early_config.known_args_namespace.basetemp
        self.project = Project(Path(root), scratch and Path(scratch), self._home)
        self.names = Names(self.project)
        # A rerun must show whether the code under test was really the copy that it was given.
        self.project.accepts_installed_copies = not settings["is_rerun"]
        if settings["wants_invocations"]:
            self._start_invocation_log(early_config)
        header = {**settings["header"], "runner": "pytest", "folder": self.project.relative(folder) or "."}
        self._journal = Journal(self.project, settings["file"], header)
        own = new_folder(self._home, self.project, header)
        self._cleanups.append(lambda: self._finish_journal(own))
        self._trail = Trail(own, self.project.sieve.absolute)
        self._children = Children(own, self.project.importable)
        self._spawning = Spawning(str(own))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._trail.forked)
        self._descriptions = Descriptions(self.project.sieve.accepts)
        self._tracer: tracers.Tracer = tracers.NoTracer()
        if settings["records_lines"]:
            self._tracer = tracers.best_tracer(self._meet, self._trail, self._descriptions)
        self._aftermath = Aftermath(self._tracer)
        self._cleanups += [self._trail.close, self._spawning.close, self._tracer.close, self._aftermath.close]
        self._tracer.start()

    def _start_invocation_log(self, config: pytest.Config) -> None:
        self._invocation = InvocationWriter(self._home, self.project)
        self._cleanups += [self._invocation.close, self._invocation.note_imports]
        script = Path(real_sys.argv[0])
        program = [str(script.absolute())] if script.name in ("pytest", "py.test") else ["-m", "pytest"]
        arguments = [str(argument) for argument in config.invocation_params.args]
        self._invocation.start("pytest", program, arguments, is_worker="PYTEST_XDIST_WORKER" in os.environ)

    def _note_test(self, id: str, *, has_failed: bool) -> None:
        if self._invocation:
            self._invocation.note_test(id, self._exact_name, has_failed=has_failed)

    @_safely
    def pytest_collection_finish(self) -> None:
        if self._invocation:
            self._invocation.note_imports()  # A test may hang, and then nothing is noted at the end.

    @_safely
    def file_loaded(self, id: str) -> None:
        self._journal.write("test", {}, id=id, outcome="passed")

    @_safely
    def conftests_loaded(self, error: BaseException | None) -> None:
        self._tracer.stop()
        self._conftest_hits = self._own_lines()
        if error is not None and (path := getattr(error, "path", None)):
            self._write_imports(self._conftest_hits)
            self._collection_failed(self.project.relative(Path(path)) or "conftest.py", error)
            self._close()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        self._begin_collecting(collector)
        outcome = yield
        if not outcome.excinfo:
            with _raising_through(outcome):
                self._finish_collecting(collector, outcome.get_result())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        self._begin_test(item)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        self._begin_report(item, call)
        outcome = yield
        if not outcome.excinfo:
            with _raising_through(outcome):
                self._note(call, outcome.get_result())

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._is_interrupted = excinfo.type is KeyboardInterrupt  # Pytest has its own kinds, as for `exit`.

    @_safely
    def _begin_collecting(self, collector: pytest.Collector) -> None:
        if collector.parent is None:
            self._hide()
            self._write_imports(self._conftest_hits)
        if isinstance(collector, pytest.File):
            self._collecting = self.names.of(collector)
            self._journal.write("start", id=self._collecting)
            self._trail.begin(self._collecting)  # An import may hang or crash too.
        self._tracer.start()

    @_safely
    def _finish_collecting(self, collector: pytest.Collector, report: Any) -> None:
        self._tracer.stop()
        self._write_imports(self._own_lines())
        self._collecting = None
        self._trail.begin(None)
        self.names.learn(report.result)
        if report.failed:
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            self._collection_failed(self.names.of(collector), raised.value if raised else None)

    def _write_imports(self, hits: Hits) -> None:
        self._children.note_imports(hits)
        self._journal.write("imports", hits)

    def _collection_failed(self, id: str, error: BaseException | None) -> None:
        while error is not None and error.__cause__ and type(error).__module__.startswith("_pytest."):
            error = error.__cause__
        self._journal.write("test", {}, error, id=id, outcome="failed", phase="collect")
        self._note_test(id, has_failed=True)

    @_safely
    def _begin_test(self, item: pytest.Item) -> None:
        self._running, self._reports, self._errors = self.names.of(item), [], []
        self._collecting = None
        self._reads_logs = "caplog" in getattr(item, "fixturenames", ())
        self._journal.write("start", id=self._running)
        self._trail.begin(self._running)
        self._children.add_to({})  # What ran between tests belongs to none.
        self._exact_name = item.nodeid
        self._note_test(self._running, has_failed=True)  # Until it ends.
        if self._settings["records_lines"]:
            self._aftermath.watch()
            self._spawning.watch()
        self._tracer.start()

    @_safely
    def _begin_report(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        self._note_gaps(call.excinfo.value if call.excinfo else None)
        # A unittest case keeps its failure to itself until the report is made.
        self._is_describing = bool(call.excinfo or getattr(item, "_excinfo", None))
        if self._is_describing:
            self._aftermath.begin()

    @_safely
    def _note(self, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        if self._running is None:
            return
        if self._is_describing:
            self._aftermath.end()
        self._reports.append(report)
        if report.failed and call.excinfo:
            self._errors.append(call.excinfo.value)
        if report.when == "teardown":
            self._finish_test("passed" if all(own.passed for own in self._own_reports()) else "skipped")

    def _own_reports(self) -> list[Any]:
        """The test's report for each phase. Those of its subtests come before its own."""
        return list({report.when: report for report in self._reports}.values())

    def _note_gaps(self, error: BaseException | None) -> None:
        gaps = set(self._tracer.gaps()) - self._gaps
        # A signal handler that raises inside the trace function removes it, but also ends the test.
        if (
            gaps
            and error is not None
            and any(code.co_filename == tracers.__file__ for code, _ in stack_of(error))
        ):
            gaps.discard("tracer")
        for code in sorted(gaps):
            self._journal.write("gap", code=code)
        self._gaps |= gaps

    def _own_lines(self) -> Hits:
        return self._descriptions.give_back(self._aftermath.own_lines(), self._errors, self._reads_logs)

    @_safely
    def _finish_test(self, unless_failed: str) -> None:
        self._tracer.stop()
        hits = self._children.add_to(self._own_lines())
        phase = next((report.when for report in self._reports if report.failed), None)
        verdict = {"outcome": "failed", "phase": phase} if phase else {"outcome": unless_failed}
        duration = round(sum(report.duration for report in self._own_reports()), 4)
        error = self._errors[0] if self._errors else None
        self._journal.write("test", hits, error, id=self._running, duration=duration, **verdict)
        if self._running is not None and verdict["outcome"] in ("passed", "skipped"):
            self._note_test(self._running, has_failed=False)
        if getpid() != self._process:  # pytest-forked runs a test in a child, which ends without a word.
            self._journal.write("end")
        self._trail.begin(None)
        self._running, self._reports, self._errors = None, [], []

    def _meet(self, code: CodeType) -> bool:
        if self._running is not None:
            self._spawning.watch()  # The test may have just imported `multiprocessing`.
        return self.project.sieve.accepts(code)

    def _hide(self) -> None:
        """Leave the tests, and the programs that they start, the environment that they would have had."""
        home = str(self._home)
        entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if home in entries:
            self._cleanups.append(
                functools.partial(os.environ.update, PYTHONPATH=os.environ.pop("PYTHONPATH"))
            )
            if others := [entry for entry in entries if entry != home]:
                os.environ["PYTHONPATH"] = os.pathsep.join(others)
        if home in real_sys.path:
            real_sys.path[:] = [entry for entry in real_sys.path if entry != home]
            self._cleanups.append(lambda: real_sys.path.append(home))

    def _finish_journal(self, own: Path) -> None:
        is_whole = self.fault is None and not self._is_interrupted
        self._journal.close(complete=is_whole)
        if is_whole:
            mark_finished(own)

    def _close(self) -> None:
        self._running = self._running or self._collecting
        self._collecting = None
        if self._running is not None:
            self._finish_test("unfinished")
        while self._cleanups:
            try:
                self._cleanups.pop()()
            except Exception as error:
                self.fault = self.fault or error
        if self.fault and Recorder.busy and not isinstance(self.fault, KeyboardInterrupt):
            print(
                f"kcojit: recording stopped early, and the tests went on: {self.fault!r}",
                file=real_sys.stderr,
            )
        Recorder.busy = False
