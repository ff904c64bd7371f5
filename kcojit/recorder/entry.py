"""What pytest loads. The rest of the recorder is loaded privately, where no patch can reach it."""

from __future__ import annotations

from collections.abc import Generator
from json import loads
from pathlib import Path
from typing import Any

import pytest

from .private import PrivateModules

_NAME = "kcojit-recording"
_HOME = Path(__file__).parent.parent  # The folder that `kcojit trace` put on the path.
_MODULES = PrivateModules()
_Recorder = _MODULES.load("pytest_plugin").Recorder


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # The earliest hook of all. A run that a test starts in this process is part of that test.
    if _Recorder.busy:
        return
    try:
        settings = loads((_HOME / "settings.json").read_bytes())
    except OSError:  # This process has outlived `kcojit trace`.
        return
    recorder = _Recorder(str(_HOME), settings)
    pluginmanager.register(recorder, _NAME)
    if settings["selection"]:
        pluginmanager.register(_MODULES.load("selection").Selection(recorder, **settings["selection"]))
    if settings["is_rerun"]:
        pluginmanager.register(_MODULES.load("selection").NoReports())


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    # The recorder starts inside this hook, after pytest-cov has. Only a wrapper sees how the hook ends.
    outcome = yield
    recorder: Any = early_config.pluginmanager.get_plugin(_NAME)
    if recorder is not None:
        recorder.conftests_loaded(outcome.excinfo[1] if outcome.excinfo else None)
