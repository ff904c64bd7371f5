"""Waiting for a test runner to be imported. Every Python process of the traced command loads this."""
# ruff: noqa: PTH109, PTH112, PTH113, PTH123

from __future__ import annotations

import os
import sys

from .private import HOME, load_privately

TYPE_CHECKING = False  # Importing `typing` or `pathlib` would slow every process down.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__unittest = True  # unittest leaves such modules out of its tracebacks.

MAX_SCRIPT_BYTES = 2**20

# A script that holds one of these probably runs tests.
_TEST_SCRIPT_WORDS = (b"unittest.main", b"TestCase", b"TestLoader", b"TextTestRunner", b"django.test")


class PythonStart:
    """The process as it was before any of its own code ran."""

    def __init__(self) -> None:
        self.argv = list(sys.argv)
        self.main = sys.modules.get("__main__")
        self.environment = dict(os.environ)
        try:
            self.folder = os.getcwd()
        except OSError:
            self.folder = ""


class RunnerHooks:
    """Patches each runner as it is imported. The recorder itself loads only when a runner starts."""

    def __init__(self) -> None:
        self._python_start = PythonStart()
        self._recorder: Any = None  # For unittest and Django.
        self._may_record = True

    def hook_pytest(self, config: Any) -> None:
        """Have pytest load the recorder even if it loads no entry points.

        Naming the plugin in PYTEST_PLUGINS would stop every suite whose script sets a PYTHONPATH of its own.
        """
        manager = config.PytestPluginManager
        consider_env = manager.consider_env

        def consider_env_and_recorder(plugins: Any) -> None:
            consider_env(plugins)
            if HOME in sys.path and os.path.isdir(HOME):
                self._may_record = False  # The pytest plugin records unittest's cases too.
                sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, ImportWatcher)]
                manager.import_plugin(plugins, f"{__package__}.entry")

        manager.consider_env = consider_env_and_recorder
        if HOME in sys.path and os.path.isdir(HOME):
            __import__(f"{__package__}.entry")

    def hook_unittest(self, loader: Any) -> None:
        self._patch(loader.TestLoader, "_find_test_path", "on_discover_path")
        self._patch(loader.TestLoader, "loadTestsFromName", "on_load_name")
        self._patch(loader.TestLoader, "loadTestsFromModule", "on_load_module")
        self._patch(loader, "_make_failed_test", "on_load_error")
        suite = loader.suite.TestSuite
        self._patch(suite, "run", "on_suite_run")
        self._patch(suite, "_handleModuleFixture", "on_module_set_up")
        self._patch(suite, "_handleModuleTearDown", "on_module_tear_down")
        self._patch(suite, "_handleClassSetUp", "on_class_set_up")
        # Under `python -m` or `coverage run`, the script was not known when Python started.
        self.start_if_test_script(getattr(sys.modules.get("__main__"), "__file__", None) or "")

    def hook_django_commands(self, management: Any) -> None:
        def is_test_command(utility: Any) -> bool:
            return list(utility.argv[1:2]) == ["test"]

        self._patch(management.ManagementUtility, "execute", "on_django_command", is_test_command)

    def hook_django_runner(self, runner: Any) -> None:
        self._patch(runner.DiscoverRunner, "build_suite", "on_build_suite")
        self._patch(runner.ParallelTestSuite, "run", "on_parallel_run")

    def start_if_test_script(self, path: str) -> None:
        """A test script imports the project before it starts unittest, and those imports may fail."""
        if not self._may_record or not os.path.isfile(path):
            return
        try:
            with open(path, "rb") as file:
                text = file.read(MAX_SCRIPT_BYTES)
        except OSError:
            return
        if any(word in text for word in _TEST_SCRIPT_WORDS) and self._is_recording():
            self._recorder.begin_program()

    def _patch(self, owner: Any, name: str, method: str, applies: Callable[..., bool] | None = None) -> None:
        """Send calls of a function to a method of the recorder, which gets the function too."""
        from functools import wraps  # The runner has imported it by now.

        original = getattr(owner, name)

        @wraps(original)
        def patched(*arguments: Any, **options: Any) -> Any:
            if (applies is None or applies(*arguments)) and self._is_recording():
                return getattr(self._recorder, method)(original, *arguments, **options)
            return original(*arguments, **options)

        setattr(owner, name, patched)

    def _is_recording(self) -> bool:
        """Start the recorder if this is the first call, and return whether it is recording."""
        if self._may_record:
            self._may_record = False
            try:
                session = load_privately("session").new_session()
                if session is not None:
                    plugin = load_privately("unittest_plugin")
                    self._recorder = plugin.UnittestRecorder(session, self._python_start)
            except (ImportError, OSError):  # This process has outlived `kcojit trace`.
                pass
        return self._recorder is not None and self._recorder.is_recording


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
    hooks = RunnerHooks()
    callbacks: dict[str, Callable[[Any], None]] = {
        "_pytest.config": hooks.hook_pytest,
        "unittest.loader": hooks.hook_unittest,
        "django.core.management": hooks.hook_django_commands,
        "django.test.runner": hooks.hook_django_runner,
    }
    sys.meta_path.insert(0, ImportWatcher(callbacks))
    for name, callback in callbacks.items():
        if name in sys.modules:  # A .pth file has imported it.
            callback(sys.modules[name])
    hooks.start_if_test_script(sys.argv[0])
