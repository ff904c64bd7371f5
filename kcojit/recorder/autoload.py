"""The `sitecustomize` of the traced command. It has pytest load the recorder even if autoloading is off.

Naming the plugin in PYTEST_PLUGINS would stop every suite whose script sets a PYTHONPATH of its own.
Any Python may load this, even Python 2. In the end it gives its name back to the user's own module, if any.
"""

import os
import sys

home = os.path.dirname(__file__)  # noqa: PTH120


class PytestWatcher:
    """A finder that finds nothing. It waits for pytest to be imported, and then removes itself."""

    def find_spec(self, *_arguments):  # type: (object) -> None
        manager = getattr(sys.modules.get("_pytest.config"), "PytestPluginManager", None)
        if manager is None or not hasattr(manager, "consider_env"):
            return
        # The import in progress is still reading the old list.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        consider_env = manager.consider_env

        def consider_env_and_recorder(plugins):  # type: (object) -> None
            consider_env(plugins)
            if home in sys.path and os.path.isdir(home):  # noqa: PTH112
                manager.import_plugin(plugins, "kcojit_recorder.entry")

        manager.consider_env = consider_env_and_recorder


if sys.version_info >= (3, 9):  # noqa: UP036
    sys.meta_path.insert(0, PytestWatcher())

places = [place for place, entry in enumerate(sys.path) if entry == home]
sys.path[:] = [entry for entry in sys.path if entry != home]
this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)  # Where there is no other, `site` expects this to fail.
finally:
    for place in places:
        sys.path.insert(place, home)
