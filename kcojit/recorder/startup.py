"""The `sitecustomize` of the traced command, and of each Python process that a test starts.

Any Python may load it, so its syntax is the plainest. It ends by loading the user's own `sitecustomize`.
"""
# ruff: noqa: PTH118, PTH119, PTH120, UP036

import os
import sys

folder = os.path.dirname(__file__)


def hide_from_coverage(home):  # type: (str) -> None
    """Load the recorder's code under names in angle brackets, which coverage.py does not measure.

    Otherwise it would lower the user's total, and `coverage report` would fail once the folder is deleted.
    """
    importer = sys.modules["_frozen_importlib_external"]
    rename = sys.modules["_imp"]._fix_co_filename

    class Loader(importer.SourceFileLoader):  # type: ignore[name-defined,misc]
        def get_code(self, name):  # type: (str) -> object
            code = importer.SourceFileLoader.get_code(self, name)
            rename(code, "<" + name + ">")
            return code

    rename(Loader.get_code.__code__, "<kcojit_recorder>")
    package = os.path.join(home, "kcojit_recorder")
    sys.path_importer_cache[package] = importer.FileFinder(package, (Loader, [".py"]))


def start_in_command():  # type: () -> None
    """Wait for a test runner to be imported."""
    if sys.version_info >= (3, 9):
        hide_from_coverage(folder)
        __import__("kcojit_recorder.import_hooks").import_hooks.install()


def start_in_child():  # type: () -> None
    """Start recording, and leave the environment, the path and the modules as they would have been."""
    entries = os.environ.pop("PYTHONPATH", folder).split(os.pathsep)
    if len(entries) > 1:
        os.environ["PYTHONPATH"] = os.pathsep.join(entry for entry in entries if entry != folder)
    if folder in sys.path:
        sys.path.remove(folder)

    modules = set(sys.modules)
    finders = set(sys.path_importer_cache) - {folder}
    sys.path.insert(0, os.path.dirname(folder))
    try:
        hide_from_coverage(os.path.dirname(folder))
        __import__("kcojit_recorder.private").private.load_privately("child_tracer").trace_child(folder)
    except Exception:  # This Python is too old, or the run has ended.
        pass
    finally:
        del sys.path[0]
    for name in set(sys.modules) - modules:
        del sys.modules[name]
    for name in set(sys.path_importer_cache) - finders:
        del sys.path_importer_cache[name]


if os.path.basename(folder).startswith("process-"):
    start_in_child()
else:
    start_in_command()

places = [place for place, entry in enumerate(sys.path) if entry == folder]
sys.path[:] = [entry for entry in sys.path if entry != folder]
this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)  # If the user has none, `site` expects this to fail.
finally:
    for place in places:
        sys.path.insert(place, folder)
