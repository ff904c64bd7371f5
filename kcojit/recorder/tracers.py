"""Two ways to learn which lines ran: `sys.monitoring` from Python 3.12, and `sys.settrace` before it.

Their callbacks run in the middle of tests, so they do as little as they can.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from sys import _getframe, gettrace, settrace
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, Protocol

from .child_tracer import CALLS_BETWEEN_CHECKS, check_depth
from .crash_recovery import CrashBuffer
from .path_filter import Hits
from .private import real_sys
from .repr_filter import REPR_METHODS, ReprFilter

try:
    import ctypes

    _API = ctypes.PyDLL(None) if sys.platform != "win32" else ctypes.pythonapi
except (ImportError, AttributeError, OSError):  # PyPy, or a Python that was built without libffi.
    _API = None  # type: ignore[assignment]

_THREAD_STARTERS = (
    ("_thread", "start_new_thread"),
    ("_thread", "start_new"),
    ("threading", "_start_new_thread"),
)
_THREADING = vars(real_sys.modules["threading"])
_TOOL_IDS = (4, 3)  # By convention, the others belong to debuggers, coverage, profilers and optimisers.

Wanted = Callable[[CodeType], bool]
TraceFunction = Callable[[FrameType, Any, Any], Any]


class Tracer(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...

    def take(self) -> Hits:
        """Return what has run, in any thread, since the last call."""

    def gaps(self) -> list[str]:
        """Return the codes for what could not be recorded, and resume recording if possible."""

    def close(self) -> None: ...


class NoTracer:
    """The tracer for a run in which only the outcomes count."""

    def start(self) -> None:
        """There is nothing to start, stop or close."""

    stop = close = start

    def take(self) -> Hits:
        return {}

    def gaps(self) -> list[str]:
        return []


def best_tracer(wanted: Wanted, buffer: CrashBuffer, reprs: ReprFilter) -> Tracer:
    monitoring = getattr(sys, "monitoring", None)
    for tool in _TOOL_IDS:
        if monitoring and monitoring.get_tool(tool) is None:
            private_copy = SimpleNamespace(**vars(monitoring))
            return MonitoringTracer(wanted, buffer, reprs, private_copy, tool)
    return SettraceTracer(wanted, buffer, reprs)


class MonitoringTracer:
    """The tracer for Python 3.12 and later. A line reports once per test, and other code once per run."""

    def __init__(
        self, wanted: Wanted, buffer: CrashBuffer, reprs: ReprFilter, monitoring: Any, tool: int
    ) -> None:
        self._monitoring = monitoring
        self._tool = tool
        # Keyed by identity: equal code objects may come from different files.
        ran: dict[int, tuple[CodeType, list[int], int]] = {}
        self._ran = ran
        events = monitoring.events
        disable = monitoring.DISABLE
        held = reprs.held

        def on_start(code: CodeType, _offset: int) -> Any:
            if wanted(code):
                monitoring.set_local_events(tool, code, events.LINE)
            return disable

        def on_line(code: CodeType, line: int) -> Any:
            if (held or code.co_name in REPR_METHODS) and reprs.hold(_getframe(1)):
                return None  # The test may yet run this line for itself.
            try:
                _, lines, base = ran[id(code)]
            except KeyError:
                _, lines, base = ran[id(code)] = code, [], buffer.base_of(code.co_filename)
            lines.append(line)
            try:  # noqa: SIM105 (`suppress` costs more than all the rest)
                buffer.marks[next(buffer.slots)] = base + line
            except (IndexError, TypeError):
                pass
            return disable

        monitoring.use_tool_id(tool, "kcojit")
        monitoring.register_callback(tool, events.PY_START, on_start)
        monitoring.register_callback(tool, events.LINE, on_line)
        monitoring.restart_events()  # An earlier run in this process may have disabled them.
        monitoring.set_events(tool, events.PY_START)

    def start(self) -> None:
        """Monitoring stays on between tests: switching it would instrument all code anew."""

    stop = start

    def gaps(self) -> list[str]:
        return []

    def take(self) -> Hits:
        hits: Hits = {}
        for key in list(self._ran):
            code, lines, _ = self._ran.pop(key, (None, [], 0))
            if code is None:  # Another thread's failed assertion took it.
                continue
            hits.setdefault(code.co_filename, set()).update(lines)
            # This enables its lines again. restart_events() would do so for all code, and for other tools.
            self._monitoring.set_local_events(self._tool, code, 0)
            self._monitoring.set_local_events(self._tool, code, self._monitoring.events.LINE)
        return hits

    def close(self) -> None:
        self.take()
        self._monitoring.set_events(self._tool, 0)
        for event in (self._monitoring.events.PY_START, self._monitoring.events.LINE):
            self._monitoring.register_callback(self._tool, event, None)
        self._monitoring.free_tool_id(self._tool)


class SettraceTracer:
    """The tracer for older Pythons. A thread has one trace function, so ours calls the one it replaces."""

    def __init__(self, wanted: Wanted, buffer: CrashBuffer, reprs: ReprFilter) -> None:
        self._wanted = wanted
        self._reprs = reprs
        self._buffer = buffer
        self._hits: Hits = {}
        self._line_tracers: dict[str, TraceFunction | None] = {}
        self._ours: TraceFunction | None = None
        self._earlier: TraceFunction | None = None
        self._earlier_for_threads: TraceFunction | None = None
        self._threads = ThreadHooks(on_start=lambda: settrace(self._call_tracer(None)))

    def start(self) -> None:
        self.stop()  # Collectors may nest, and we must never pass events on to ourselves.
        self._earlier = gettrace()
        self._earlier_for_threads = _thread_hook()
        self._ours = self._call_tracer(self._earlier)
        threading.settrace(self._enter_thread)
        settrace(self._ours)

    def take(self) -> Hits:
        hits = {}
        for name, lines in list(self._hits.items()):
            if lines:
                hits[name] = lines.copy()
                lines.clear()
        return hits

    def stop(self) -> None:
        # A debugger that has taken over keeps its place.
        if self._ours and gettrace() in (self._ours, None):
            settrace(self._earlier)
        if _thread_hook() == self._enter_thread:
            threading.settrace(self._earlier_for_threads)
        self._ours = None

    def gaps(self) -> list[str]:
        gaps = []
        if self._threads.has_native_thread():
            gaps.append("threads")
        if self._ours and gettrace() is not self._ours:
            gaps.append("tracer")
            if gettrace() is None:
                settrace(self._ours)
        return gaps

    def close(self) -> None:
        self.stop()
        self._threads.close()

    def _enter_thread(self, frame: FrameType, event: str, argument: Any) -> Any:
        on_call = self._call_tracer(self._earlier_for_threads)
        settrace(on_call)
        return on_call(frame, event, argument)

    def _call_tracer(self, earlier: TraceFunction | None) -> TraceFunction:
        known = self._line_tracers
        countdown = CALLS_BETWEEN_CHECKS

        def alone(frame: FrameType, _event: str, _argument: Any) -> TraceFunction | None:
            nonlocal countdown
            countdown = countdown - 1 if countdown else check_depth()
            try:
                return known[frame.f_code.co_filename]
            except KeyError:
                return self._new_line_tracer(frame.f_code)

        def shared(frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
            nonlocal earlier
            theirs = earlier(frame, event, argument) if earlier else None
            if gettrace() is not shared:  # coverage.py installs itself whenever it is called.
                earlier = gettrace()
                settrace(shared)
            ours = alone(frame, event, argument)
            if ours and theirs:
                return _both(ours, theirs)
            return ours or theirs

        return shared if earlier else alone

    def _new_line_tracer(self, code: CodeType) -> TraceFunction | None:
        name = code.co_filename
        tracer = None
        if self._wanted(code):
            lines = self._hits.setdefault(name, set())
            tracer = _line_tracer(lines, self._buffer, self._buffer.base_of(name), self._reprs)
        self._line_tracers[name] = tracer
        return tracer


class ThreadHooks:
    """Covers the threads that `threading` did not start.

    Those that `_thread` starts are given a trace function. Those that native code starts cannot be, so they
    are only noticed: Python numbers its thread states, and an unexplained number is such a thread.
    """

    def __init__(self, on_start: Callable[[], None]) -> None:
        """`on_start` is called in each new thread, before its function."""
        self._on_start = on_start
        self._known: list[None] = []  # One entry for each thread state. Appending is atomic.
        self._replaced: list[tuple[Any, str, Any, Any]] = []
        for module_name, name in _THREAD_STARTERS:
            module = real_sys.modules.get(module_name)
            original = getattr(module, name, None)
            if type(original) is type(len):  # Not gevent's, which starts no thread.
                ours = self._wrap(original)
                self._replaced.append((module, name, original, ours))
                setattr(module, name, ours)
        self._next_number = _state_counter()
        self._first_number = self._next_number()

    def has_native_thread(self) -> bool:
        """Return whether a thread that we could not follow has entered Python."""
        self._known.append(None)  # The question itself takes a number.
        return self._next_number() - self._first_number > len(self._known)

    def close(self) -> None:
        for module, name, original, ours in self._replaced:
            if getattr(module, name, None) is ours:
                setattr(module, name, original)

    def _wrap(self, start: Any) -> Callable[..., Any]:
        def start_new_thread(function: Any, *arguments: Any) -> Any:
            def run(*arguments: Any, **options: Any) -> Any:
                __tracebackhide__ = True
                self._on_start()
                return function(*arguments, **options)

            self._known.append(None)
            return start(run if callable(function) else function, *arguments)

        # Like the function that it replaces, it must not become a method when a class holds it.
        return _Unbound(start_new_thread)


class _Unbound:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.__name__ = function.__name__

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)


def _state_counter() -> Callable[[], int]:
    """Return a function that takes the next number of a thread state, by making one and deleting it."""
    if not hasattr(_API, "PyThreadState_GetID"):
        return lambda: 0
    pointer = ctypes.c_void_p
    interpreter = ctypes.PYFUNCTYPE(pointer)(("PyInterpreterState_Get", _API))()
    create = ctypes.PYFUNCTYPE(pointer, pointer)(("PyThreadState_New", _API))
    number_of = ctypes.PYFUNCTYPE(ctypes.c_uint64, pointer)(("PyThreadState_GetID", _API))
    clear = ctypes.PYFUNCTYPE(None, pointer)(("PyThreadState_Clear", _API))
    delete = ctypes.PYFUNCTYPE(None, pointer)(("PyThreadState_Delete", _API))

    def next_number() -> int:
        state = create(interpreter)
        number: int = number_of(state)
        clear(state)
        delete(state)
        return number

    return next_number


def _line_tracer(lines: set[int], buffer: CrashBuffer, base: int, reprs: ReprFilter) -> TraceFunction:
    held = reprs.held

    def on_line(frame: FrameType, _event: str, _argument: Any) -> TraceFunction:
        if frame.f_lineno not in lines:
            if (held or frame.f_code.co_name in REPR_METHODS) and reprs.hold(frame):
                return on_line
            lines.add(frame.f_lineno)
            try:  # noqa: SIM105
                buffer.marks[next(buffer.slots)] = base + frame.f_lineno
            except (IndexError, TypeError):  # The buffer is full, or the instruction has no line.
                pass
        return on_line

    return on_line


def _both(ours: TraceFunction, theirs: TraceFunction) -> TraceFunction:
    def on_line(frame: FrameType, event: str, argument: Any) -> TraceFunction:
        nonlocal theirs
        ours(frame, event, argument)
        theirs = theirs(frame, event, argument) or theirs
        return on_line

    return on_line


def _thread_hook() -> Any:
    return _THREADING.get("_trace_hook")  # threading.gettrace() came with Python 3.10.
