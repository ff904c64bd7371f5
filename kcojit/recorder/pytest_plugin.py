"""The pytest plugins that record a run and select its tests."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from os import fspath
from os.path import isfile
from pathlib import Path
from typing import Any

import pytest

from .invocation import ProcessStart, python_command
from .private import real_sys
from .selection import WantedTests
from .session import Session, safely

Wrapper = Generator[None, Any, None]

# These plugins' options write reports, or use an earlier run's results.
_OFF_IN_A_RERUN = {
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "basetemp", "pastebin")),
    **dict.fromkeys(("json_report", "lf", "failedfirst", "stepwise", "stepwise_skip", "testmon"), False),
}


class PytestRecorder:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.ids: dict[Any, str] = {}  # By pytest's node.
        self._name_counts: Counter[tuple[Any, str]] = Counter()
        self._reports: list[Any] = []
        self._errors: list[BaseException] = []
        self._is_in_test = False
        self._reads_logs = False
        self._is_describing = False

    def id_of(self, node: Any) -> str:
        if node not in self.ids:
            if _is_path(node):
                self.ids[node] = self.session.names.of_file(fspath(node.path))
            else:
                self.ids[node] = self._new_id(node)
        return self.ids[node]

    @safely
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        early_config.add_cleanup(self._close)
        scratch = early_config.known_args_namespace.basetemp
        self.session.open("pytest", early_config.rootpath, Path(scratch) if scratch else None)
        is_worker = "PYTEST_XDIST_WORKER" in os.environ
        self.session.log_invocation("pytest", _process_start(early_config), is_worker=is_worker)

    @safely
    def conftests_loaded(self, error: BaseException | None) -> None:
        self.session.tracer.stop()
        path = getattr(error, "path", None)
        if path:
            self.session.write_imports()
            self._collection_failed(self.session.project.relative(Path(path)) or "conftest.py", error)
            self._close()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        self._begin_collecting(collector)
        outcome = yield
        if not outcome.excinfo:
            with _raising_through(outcome):
                self._end_collecting(collector, outcome.get_result())

    @safely
    def pytest_collection_finish(self) -> None:
        self.session.note_imports()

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
                self._end_report(call, outcome.get_result())

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # Pytest also calls this hook for exceptions of its own, such as that of `pytest.exit`.
        self.session.is_interrupted = excinfo.type is KeyboardInterrupt

    def _new_id(self, node: Any) -> str:
        parent = self.id_of(node.parent)
        owner = vars(node.parent).get("_obj")  # Asking for `obj` could run the suite's code.
        # A file that is collected twice has the same tests both times. Two of one name stay distinct.
        self._name_counts[node.parent, node.name] += 1
        count = self._name_counts[node.parent, node.name]
        return self.session.names.of_member(parent, node.name, owner, fspath(node.path), count)

    @safely
    def _begin_collecting(self, collector: pytest.Collector) -> None:
        if collector.parent is None:
            self.session.hide()
            self.session.write_imports()
        if isinstance(collector, pytest.File):
            self.session.begin_file(self.id_of(collector))
        self.session.tracer.start()

    @safely
    def _end_collecting(self, collector: pytest.Collector, report: Any) -> None:
        self.session.write_imports()
        # The cases of each test are numbered here, before any selection, shuffle or sharding.
        self._name_counts.clear()
        for node in report.result:
            if not _is_path(node):
                self.id_of(node)
        if report.failed:
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            self._collection_failed(self.id_of(collector), raised.value if raised else None)

    def _collection_failed(self, id: str, error: BaseException | None) -> None:
        while error is not None and error.__cause__ and type(error).__module__.startswith("_pytest."):
            error = error.__cause__
        self.session.file_failed(id, error)

    @safely
    def _begin_test(self, item: pytest.Item) -> None:
        self._is_in_test = True
        self._reports = []
        self._errors = []
        self._reads_logs = "caplog" in getattr(item, "fixturenames", ())
        self.session.begin_test(self.id_of(item), item.nodeid)

    @safely
    def _begin_report(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        self.session.note_gaps(call.excinfo.value if call.excinfo else None)
        # A unittest case keeps its failure to itself until the report is made.
        self._is_describing = bool(call.excinfo or getattr(item, "_excinfo", None))
        if self._is_describing:
            self.session.assertions.begin_message()

    @safely
    def _end_report(self, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        if not self._is_in_test:
            return
        if self._is_describing:
            self.session.assertions.end_message()
        self._reports.append(report)
        if report.failed and call.excinfo:
            self._errors.append(call.excinfo.value)
        if report.when == "teardown":
            has_passed = all(own.passed for own in self._own_reports())
            self._end_test("passed" if has_passed else "skipped")

    def _own_reports(self) -> list[Any]:
        """Return the test's report for each phase. Those of its subtests come before its own."""
        last_by_phase = {report.when: report for report in self._reports}
        return list(last_by_phase.values())

    @safely
    def _end_test(self, outcome: str) -> None:
        """End the test with `outcome`, unless one of its reports has failed."""
        self.session.tracer.stop()
        hits = self.session.take_lines(self._errors, self._reads_logs)
        duration = round(sum(report.duration for report in self._own_reports()), 4)
        failed = [report for report in self._reports if report.failed]
        if failed:
            error = next(iter(self._errors), None)
            self.session.end_test("failed", hits, error, duration=duration, phase=failed[0].when)
        else:
            self.session.end_test(outcome, hits, duration=duration)
        self._is_in_test = False
        self._reports = []
        self._errors = []

    def _close(self) -> None:
        if self.session.running is not None:
            self._end_test("unfinished")
        self.session.close()


class PytestSelector:
    """Narrows a run to the wanted tests."""

    def __init__(self, recorder: PytestRecorder, wanted: WantedTests) -> None:
        self.session = recorder.session
        self._recorder = recorder
        self._wanted = wanted
        self._loaded: set[str] = set()
        self._has_broken_folder = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        options = vars(config.option)
        if self._wanted.mode == "first" or self.session.error:
            options.update(maxfail=1)
        else:
            # A few tests need no workers, and another's broken file must not keep them from running.
            options.update(numprocesses=0, continue_on_collection_errors=True, maxfail=0)
            options.update(usepdb=False, trace=False)  # Nobody would see the debugger's prompt.
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Import no file that holds none of the wanted tests. None leaves the decision to the command."""
        filename = fspath(collection_path)
        if self._wanted.loads_all_files or self.session.error or filename.endswith("__init__.py"):
            return None
        if isfile(filename) and self.session.names.of_file(filename) not in self._wanted.files:  # noqa: PTH113
            return True
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        outcome = yield
        if outcome.excinfo or self.session.error:
            return
        report = outcome.get_result()
        if report.passed:
            self._loaded.add(self._recorder.id_of(collector))
        elif report.failed and not isinstance(collector, pytest.File):
            self._has_broken_folder = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        yield  # The command's own filters come first.
        if self.session.error:
            return
        chosen = self._wanted.choose([(self._recorder.id_of(item), item.nodeid) for item in items])
        for index, id in chosen.items():
            self._recorder.ids[items[index]] = id
        items[:] = [items[index] for index in chosen]
        if self._wanted.reports_files:
            self._report_loaded_files()

    @safely
    def _report_loaded_files(self) -> None:
        """A file that could not be loaded was a failed test. Now that it loads, that test passes."""
        for id in self._wanted.ids:
            is_conftest = id.rpartition("/")[2] == "conftest.py"
            if id in self._loaded or (is_conftest and not self._has_broken_folder):
                self.session.file_passed(id)


class NoReports:
    """A pytest plugin that keeps a rerun from overwriting the first run's reports and coverage."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts in this hook.
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        options = vars(config.option)
        for name in options.keys() & _OFF_IN_A_RERUN.keys():
            options[name] = _OFF_IN_A_RERUN[name]
        yield


def _process_start(config: pytest.Config) -> ProcessStart:
    script = Path(real_sys.argv[0])
    if script.name in ("pytest", "py.test"):
        command = python_command(str(script.absolute()))
    else:
        command = python_command("-m", "pytest")
    arguments = [str(argument) for argument in config.invocation_params.args]
    return ProcessStart(command, arguments, str(Path.cwd()), dict(os.environ))


def _is_path(node: Any) -> bool:
    """Return whether the node is a file or folder, rather than something inside a file."""
    return node.parent is None or "::" not in node.nodeid


@contextmanager
def _raising_through(outcome: Any) -> Iterator[None]:
    """Pluggy warns of a wrapper that raises, and under `-W error` Ctrl-C would become an internal error."""
    try:
        yield
    except BaseException as error:
        outcome.force_exception(error)
