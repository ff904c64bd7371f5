"""Waiting for a test runner to be imported. Every Python process of the traced command loads this."""

from __future__ import annotations

import os
import sys

from .private import HOME

TYPE_CHECKING = False  # Importing `typing` would slow every process down.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class ImportWatcher:
    """A finder that calls a function as soon as a module has been imported."""

    def __init__(self, callbacks: dict[str, Callable[[Any], None]]) -> None:
        self._callbacks = callbacks

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        callback = self._callbacks.pop(name, None)
        if callback is None:
            return None
        try:
            spec = sys.modules["_frozen_importlib"]._find_spec(name, path, target)
        finally:
            self._callbacks[name] = callback  # A search is not always followed by an import.
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _NotifyingLoader(spec.loader, callback)
        return spec


class _NotifyingLoader:
    def __init__(self, loader: Any, callback: Callable[[Any], None]) -> None:
        self._loader = loader
        self._callback = callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback(module)


def install() -> None:
    sys.meta_path.insert(0, ImportWatcher({"_pytest.config": _hook_pytest}))


def _hook_pytest(config: Any) -> None:
    """Have pytest load the recorder even if it loads no entry points.

    Naming the plugin in PYTEST_PLUGINS would stop every suite whose script sets a PYTHONPATH of its own.
    """
    manager = config.PytestPluginManager
    consider_env = manager.consider_env

    def consider_env_and_recorder(plugins: Any) -> None:
        consider_env(plugins)
        if HOME in sys.path and os.path.isdir(HOME):  # noqa: PTH112
            sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, ImportWatcher)]
            manager.import_plugin(plugins, f"{__package__}.entry")

    manager.consider_env = consider_env_and_recorder
