"""The runners that kcojit supports. This imports only the standard library."""

from kcojit.runners.go.runner import GoRunner
from kcojit.runners.java.runner import JavaRunner
from kcojit.runners.javascript.runner import JavaScriptRunner
from kcojit.runners.protocol import Runner
from kcojit.runners.python import PythonRunner

RUNNERS: tuple[Runner, ...] = (PythonRunner(), GoRunner(), JavaScriptRunner(), JavaRunner())


def runner_named(name: str) -> Runner | None:
    """Return the runner that a trace names. Options may follow, as in `django settings=shop.test`."""
    return next((runner for runner in RUNNERS if name.partition(" ")[0] in runner.names), None)
