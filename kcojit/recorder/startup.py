"""The `sitecustomize` of a Python process that a test starts. It starts recording, and leaves no sign.

Any Python may load it, even Python 2. In the end it gives its name back to the user's own module, if any.
"""

import os
import sys

folder = os.path.dirname(__file__)  # noqa: PTH120
theirs = os.environ.pop("PYTHONPATH", folder).split(os.pathsep)
if theirs[1:]:
    os.environ["PYTHONPATH"] = os.pathsep.join(entry for entry in theirs if entry != folder)
if folder in sys.path:
    sys.path.remove(folder)

modules, finders = set(sys.modules), set(sys.path_importer_cache) - {folder}
sys.path.insert(0, os.path.dirname(folder))  # noqa: PTH120
try:
    __import__("kcojit_recorder.private").private.PrivateModules().load("child_tracer").follow(folder)
except Exception:  # Too old a Python, or the run has ended.
    pass
finally:
    del sys.path[0]
for name in set(sys.modules) - modules:
    del sys.modules[name]
for name in set(sys.path_importer_cache) - finders:
    del sys.path_importer_cache[name]

this_module = sys.modules.pop(__name__)
__import__(__name__)  # Where there is no other, `site` expects this to fail.
