"""Running chosen pytest tests, by the ids that a trace gives them.

It only ever narrows what the command selects. A test that the command leaves out may have side effects.
"""

from __future__ import annotations

from collections import Counter
from os import fspath
from os.path import isfile
from pathlib import Path

import pytest

from .pytest_plugin import Recorder, Wrapper

# These plugins' options write reports, or use an earlier run's results.
_OFF_IN_A_RERUN = {
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "basetemp", "pastebin")),
    **dict.fromkeys(("json_report", "lf", "failedfirst", "stepwise", "stepwise_skip", "testmon"), False),
}


class Selection:
    """A pytest plugin. `kcojit.runners.protocol.Selection` explains the modes."""

    def __init__(self, recorder: Recorder, mode: str, ids: list[str], exact_names: dict[str, str]) -> None:
        self._recorder = recorder
        self._mode = mode
        self._places = {id: place for place, id in enumerate(ids)}
        self._exact_names = exact_names
        self._files = {id.partition("::")[0] for id in ids}
        self._loaded: set[str] = set()
        self._has_broken_folder = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        options = vars(config.option)
        if self._mode == "first" or self._recorder.fault:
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
        if self._mode in ("first", "in_context") or self._recorder.fault or filename.endswith("__init__.py"):
            return None
        if isfile(filename) and self._recorder.names.of_file(filename) not in self._files:  # noqa: PTH113
            return True
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        outcome = yield
        if outcome.excinfo or self._recorder.fault:
            return
        report = outcome.get_result()
        if report.passed:
            self._loaded.add(self._recorder.names.of(collector))
        elif report.failed and not isinstance(collector, pytest.File):
            self._has_broken_folder = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        yield  # The command's own filters come first.
        if self._recorder.fault:
            return
        ids = self._find(items)
        wanted = sorted(ids, key=lambda item: self._places[ids[item]])
        for item in wanted:
            self._recorder.names.assign(item, ids[item])
        if self._mode == "first":
            items[:] = [item for item in items if item in ids] + [item for item in items if item not in ids]
        elif self._mode == "first_found":
            items[:] = wanted[:1]
        else:
            items[:] = wanted
            self._report_loaded_files()

    def _find(self, items: list[pytest.Item]) -> dict[pytest.Item, str]:
        """Return the wanted items with their ids. An exact name counts before a case's number."""
        by_exact_name = {name: id for id, name in self._exact_names.items()}
        ids = {item: self._recorder.names.of(item) for item in items}
        cases_before = Counter(map(_without_number, self._exact_names))
        cases_now = Counter(map(_without_number, ids.values()))

        found = {item: by_exact_name[item.nodeid] for item in items if item.nodeid in by_exact_name}
        taken = set(found.values())
        for item, id in ids.items():
            test = _without_number(id)
            # With a case more or less, the number would now be another case's.
            is_same_case = not self._exact_names or cases_before[test] == cases_now[test]
            if item not in found and id not in taken and is_same_case:
                found[item] = id
        return {item: id for item, id in found.items() if id in self._places}

    def _report_loaded_files(self) -> None:
        """A file that could not be loaded was a failed test. Now that it loads, that test passes."""
        for id in self._places:
            is_conftest = (
                id.rpartition("/")[2] == "conftest.py" and (self._recorder.project.root / id).exists()
            )
            if id in self._loaded or (is_conftest and not self._has_broken_folder):
                self._recorder.file_loaded(id)


class NoReports:
    """A pytest plugin that keeps a rerun from overwriting the first run's reports and coverage."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts in this hook.
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        options = vars(config.option)
        options.update({name: value for name, value in _OFF_IN_A_RERUN.items() if name in options})
        yield


def _without_number(id: str) -> str:
    return id.rpartition("[")[0] if id.endswith("]") else id
