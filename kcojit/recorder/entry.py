"""The plugin that pytest and tox load through their entry points.

PYTEST_DONT_REWRITE: `import_hooks` imports it first, so that coverage.py does not measure it.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

from pluggy import HookimplMarker

from .private import HOME, load_privately

_PLUGIN_NAME = "kcojit-recording"


def pytest_addoption(pluginmanager: Any) -> None:
    """Register the recorder. This is the earliest hook of all."""
    try:
        session = load_privately("session").new_session()
    except OSError:  # This process has outlived `kcojit trace`.
        return
    if session is None:
        return
    plugins = load_privately("pytest_plugin")
    recorder = plugins.PytestRecorder(session)
    pluginmanager.register(recorder, _PLUGIN_NAME)
    if session.selection:
        pluginmanager.register(plugins.PytestSelector(recorder, session.selection))
    if session.is_rerun:
        pluginmanager.register(plugins.NoReports())


@HookimplMarker("pytest")(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    # The recorder starts inside this hook, after pytest-cov has. Only a wrapper sees how the hook ends.
    outcome = yield
    recorder = early_config.pluginmanager.get_plugin(_PLUGIN_NAME)
    if recorder is not None:
        recorder.conftests_loaded(outcome.excinfo[1] if outcome.excinfo else None)


@HookimplMarker("tox")(optionalhook=True)  # A tox without this hook must still start.
def tox_before_run_commands(tox_env: Any) -> None:
    """Pass the recorder on to tox's commands, which do not inherit PYTHONPATH."""
    variables = tox_env.environment_variables
    theirs = variables.get("PYTHONPATH", "")
    if not theirs:
        variables["PYTHONPATH"] = HOME
    elif HOME not in theirs.split(os.pathsep):
        variables["PYTHONPATH"] = HOME + os.pathsep + theirs
