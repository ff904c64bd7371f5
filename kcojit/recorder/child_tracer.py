"""Recording in a process that a test started, and reading what it reports.

Such a process may end in any way at any moment, so it reports each line as the line first runs. It never
holds the file open, because daemons close every file that they find.
"""
# ruff: noqa: PTH116, PTH123

from __future__ import annotations

import atexit
import sys
from os import O_APPEND, O_WRONLY, close, fsdecode, fsencode, sep, stat, truncate, write
from os import open as open_file

from .path_filter import Hits, PathFilter
from .subprocesses import SubprocessHooks

TYPE_CHECKING = False  # A test's subprocess loads this, and must not pay for `typing` or `pathlib`.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from types import CodeType, FrameType
    from typing import Any

CALLS_BETWEEN_CHECKS = 32

_REPORTS_FILE = sep + "lines"
_IMPORTABLE_FILE = sep + "importable"
_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED
_TOOL_ID = 3
_RECURSION_MARGIN = 20  # The trace function may fail this far from the limit, in a call of its own.
_NEVER = 2**29

_has_audit_hook = False


class ChildLines:
    """The test process's side. It prepares `folder`, which goes onto the path of its children."""

    def __init__(self, folder: str, importable: Iterable[str], import_lines: Hits) -> None:
        self._folder = folder
        self._import_lines = import_lines
        with open(__file__.rpartition(sep)[0] + sep + "startup.py", "rb") as file:
            startup = file.read()
        _write_file(folder + sep + "sitecustomize.py", startup)
        _write_file(folder + _IMPORTABLE_FILE, fsencode("\n".join(importable)))
        _write_file(folder + _REPORTS_FILE, b"")

    def take(self) -> Hits:
        """Return what the children have run since the last call.

        A child imports again what the runner imported before the tests. Those lines are left out: only a
        test with a child would have them, and if it failed they would be the first suspects.
        """
        hits: Hits = {}
        if stat(self._folder + _REPORTS_FILE).st_size:
            for filename, line, in_function in read_reports(self._folder):
                if in_function or line not in self._import_lines.get(filename, ()):
                    hits.setdefault(filename, set()).add(line)
            truncate(self._folder + _REPORTS_FILE, 0)
        return hits


def read_reports(folder: str) -> Iterator[tuple[str, int, bool]]:
    """Yield the file and number of each reported line, and whether a function ran it."""
    with open(folder + _REPORTS_FILE, "rb") as file:
        reports = file.read().split(b"\0")[:-1]
    for report in set(reports):
        in_function, line, filename = report.split(b" ", 2)
        yield fsdecode(filename), int(line), in_function == b"1"


def report_line(folder: str, filename: str, line: int, in_function: int = 1) -> None:
    try:
        file = open_file(folder + _REPORTS_FILE, O_WRONLY | O_APPEND)
        try:
            write(file, b"%d %d %b\0" % (in_function, line, fsencode(filename)))
        finally:
            close(file)
    except Exception:  # The run has ended, or the process has given up its rights.
        pass


def trace_child(folder: str) -> None:
    """Report the project's lines that this process runs from now on."""
    with open(folder + _IMPORTABLE_FILE, "rb") as file:
        importable = file.read().decode(errors="replace").split("\n")
    path_filter = PathFilter(set(importable))
    subprocesses = SubprocessHooks(folder)

    def is_wanted(code: CodeType) -> bool:
        # When one of these runs, `subprocess` or `multiprocessing` has been fully imported.
        if code.co_name in ("__init__", "ensure_running"):
            subprocesses.install()
        return path_filter.accepts(code)

    def on_line(code: CodeType, line: int) -> None:
        report_line(folder, path_filter.absolute(code.co_filename), line, code.co_flags & _IS_FUNCTION)

    if hasattr(sys, "monitoring"):
        _by_monitoring(sys.monitoring, is_wanted, on_line)
    elif sys.gettrace() is None:  # coverage.py keeps its place.
        _by_settrace(is_wanted, on_line)


def _by_monitoring(
    monitoring: Any, is_wanted: Callable[[CodeType], bool], on_line: Callable[[CodeType, int], None]
) -> None:
    # These are read now, because the program may patch the module later.
    events = monitoring.events
    disable = monitoring.DISABLE
    set_local_events = monitoring.set_local_events

    def on_start(code: CodeType, _offset: int) -> Any:
        if is_wanted(code):
            set_local_events(_TOOL_ID, code, events.LINE)
        return disable

    def on_step(code: CodeType, line: int) -> Any:
        on_line(code, line)
        return disable

    monitoring.use_tool_id(_TOOL_ID, "kcojit")
    for event, callback in ((events.PY_START, on_start), (events.LINE, on_step)):
        monitoring.register_callback(_TOOL_ID, event, callback)
        atexit.register(monitoring.register_callback, _TOOL_ID, event, None)
    monitoring.set_events(_TOOL_ID, events.PY_START)


def _by_settrace(is_wanted: Callable[[CodeType], bool], on_line: Callable[[CodeType, int], None]) -> None:
    known: dict[tuple[str, int], bool] = {}
    seen: set[tuple[str, int]] = set()
    countdown = CALLS_BETWEEN_CHECKS

    def on_call(frame: FrameType, _event: str, _argument: Any) -> Any:
        nonlocal countdown
        countdown -= 1
        if countdown < 0:
            countdown = check_depth()
        code = frame.f_code
        key = code.co_filename, code.co_firstlineno
        if key not in known:
            known[key] = is_wanted(code)
            if code.co_name == "start" and frame.f_globals.get("_trace_hook", False) is None:
                frame.f_globals["_trace_hook"] = on_call  # threading.settrace(), without importing it.
        return on_step if known[key] else None

    def on_step(frame: FrameType, _event: str, _argument: Any) -> Any:
        key = frame.f_code.co_filename, frame.f_lineno
        if key not in seen:
            seen.add(key)
            on_line(frame.f_code, frame.f_lineno)
        return on_step

    atexit.register(sys.settrace, None)
    sys.settrace(on_call)


def check_depth() -> int:
    """Keep a trace function through a RecursionError. Return the number of calls until the next check.

    At the recursion limit the trace function is the first call to fail, and Python then removes it. The
    removal is an audited event, which is cancelled if an audit hook fails too. Any hook slows every traced
    call and can never be removed, so one is added only once the stack has grown deep.
    """
    global _has_audit_hook
    if _has_audit_hook:
        return _NEVER
    try:
        # A frame that is called through C code counts up to four times against the limit.
        sys._getframe(sys.getrecursionlimit() // 5)
    except ValueError:
        return CALLS_BETWEEN_CHECKS
    _has_audit_hook = True
    sys.addaudithook(_fail_near_the_limit)
    return _NEVER


def _fail_near_the_limit(event: str, _arguments: object) -> None:
    if event != "sys.settrace":
        return
    if sys.version_info >= (3, 10):
        _recurse(_RECURSION_MARGIN)
        return
    try:
        # A second overflow would crash Python 3.9. This call fails near the limit without one.
        sys.setrecursionlimit(sys.getrecursionlimit())
    except RecursionError:
        raise RecursionError("maximum recursion depth exceeded") from None


def _recurse(depth: int) -> None:
    if depth:
        _recurse(depth - 1)


def _write_file(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
