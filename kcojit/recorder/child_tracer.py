"""Recording in a process that a test started, which may end in any way at any moment.

Each line is reported once, as it first runs. The file is never held open: daemons close what they find.
"""

from __future__ import annotations

import atexit
import sys
from os import O_APPEND, O_WRONLY, close, fsencode, sep, write
from os import open as open_file

from .overflow import CALLS_BETWEEN_CHECKS, check_depth
from .path_filter import Sieve
from .subprocesses import Spawning

TYPE_CHECKING = False  # A test's subprocess loads this, and must not pay for `typing`.
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

REPORTS = "lines"
IMPORTABLE = "importable"

_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED


def report(folder: str, filename: str, line: int, in_function: int = 1) -> None:
    try:
        file = open_file(folder + sep + REPORTS, O_WRONLY | O_APPEND)
        try:
            write(file, b"%d %d %b\0" % (in_function, line, fsencode(filename)))
        finally:
            close(file)
    except Exception:  # The run has ended, or the process has given up its rights.
        pass


def follow(folder: str) -> None:
    with open(folder + sep + IMPORTABLE, "rb") as file:  # noqa: PTH123
        sieve = Sieve(set(file.read().decode(errors="replace").split("\n")))
    spawning = Spawning(folder)

    def is_wanted(code: CodeType) -> bool:
        # By now `subprocess` or `multiprocessing` is whole.
        if code.co_name in ("__init__", "ensure_running"):
            spawning.watch()
        return sieve.accepts(code)

    def on_line(code: CodeType, line: int) -> None:
        report(folder, sieve.absolute(code.co_filename), line, code.co_flags & _IS_FUNCTION)

    if monitoring := getattr(sys, "monitoring", None):
        _by_monitoring(monitoring, is_wanted, on_line)
    elif sys.gettrace() is None:  # coverage.py keeps its place.
        _by_settrace(is_wanted, on_line)


def _by_monitoring(
    monitoring: Any, is_wanted: Callable[[CodeType], bool], on_line: Callable[[CodeType, int], None]
) -> None:
    tool, events, disable, watch = 3, monitoring.events, monitoring.DISABLE, monitoring.set_local_events

    def on_start(code: CodeType, _offset: int) -> Any:
        if is_wanted(code):
            watch(tool, code, events.LINE)
        return disable

    def on_step(code: CodeType, line: int) -> Any:
        on_line(code, line)
        return disable

    monitoring.use_tool_id(tool, "kcojit")
    for event, callback in ((events.PY_START, on_start), (events.LINE, on_step)):
        monitoring.register_callback(tool, event, callback)
        atexit.register(monitoring.register_callback, tool, event, None)
    monitoring.set_events(tool, events.PY_START)


def _by_settrace(is_wanted: Callable[[CodeType], bool], on_line: Callable[[CodeType, int], None]) -> None:
    known: dict[tuple[str, int], bool] = {}
    seen: set[tuple[str, int]] = set()
    countdown = CALLS_BETWEEN_CHECKS

    def on_call(frame: FrameType, _event: str, _argument: Any) -> Any:
        nonlocal countdown
        countdown = countdown - 1 if countdown > 0 else check_depth()
        code = frame.f_code
        if (key := (code.co_filename, code.co_firstlineno)) not in known:
            known[key] = is_wanted(code)
            if code.co_name == "start" and frame.f_globals.get("_trace_hook", False) is None:
                frame.f_globals["_trace_hook"] = on_call  # threading.settrace(), without importing it.
        return on_step if known[key] else None

    def on_step(frame: FrameType, _event: str, _argument: Any) -> Any:
        if (key := (frame.f_code.co_filename, frame.f_lineno)) not in seen:
            seen.add(key)
            on_line(frame.f_code, frame.f_lineno)
        return on_step

    atexit.register(sys.settrace, None)
    sys.settrace(on_call)
