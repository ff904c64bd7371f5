"""Running the tests that `kcojit troubleshoot` asks for, by the ids that a trace gives them.

It only ever narrows what the command selects. A test that the command leaves out may have side effects.
"""

from __future__ import annotations

from os import fspath
from os.path import isfile
from pathlib import Path

import pytest

from .plugin import Recorder, Wrapper


class Selection:
    """The `wanted` tests go first, and a failure ends the run. With `alone`, just one of them runs."""

    def __init__(self, recorder: Recorder, wanted: list[str], alone: bool) -> None:
        self._recorder = recorder
        self._places = {id: place for place, id in enumerate(wanted)}
        self._files = {id.partition("::")[0] for id in wanted}
        self._alone = alone

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        if self._alone and self._recorder.fault is None:
            # One test needs no workers, and another's broken file must not keep it from running.
            vars(config.option).update(numprocesses=0, continue_on_collection_errors=True, maxfail=0)
            config.option.usepdb = False  # Nobody would see its prompt.
        else:
            config.option.maxfail = 1
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Import no file that holds none of the wanted tests. None leaves the decision to the command."""
        filename = fspath(collection_path)
        if not self._alone or self._recorder.fault or filename.endswith("__init__.py"):
            return None
        if isfile(filename) and self._recorder.names.of_file(filename) not in self._files:  # noqa: PTH113
            return True
        return None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        yield  # The command's own filters come first.
        if self._recorder.fault:
            return
        name = self._recorder.names.of
        wanted = [item for item in items if name(item) in self._places]
        if self._alone:
            items[:] = sorted(wanted, key=lambda item: self._places[name(item)])[:1]
        else:
            items[:] = wanted + [item for item in items if name(item) not in self._places]
