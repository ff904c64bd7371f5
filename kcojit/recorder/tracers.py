"""Two ways to learn which lines ran.

Their callbacks run in the middle of tests, so they do as little as they can.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from sys import _getframe, gettrace, settrace
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, Protocol

from .crash_buffer import Hits, Trail
from .descriptions import DESCRIBING_METHODS, Descriptions
from .overflow import CALLS_BETWEEN_CHECKS, check_depth
from .private import real_sys
from .threads import Threads

_THREADING = vars(real_sys.modules["threading"])

Wanted = Callable[[CodeType], bool]
TraceFunction = Callable[[FrameType, Any, Any], Any]


class Tracer(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...

    def take(self) -> Hits:
        """What ran, in any thread, since this was last asked."""

    def gaps(self) -> list[str]:
        """The codes for what it has been unable to record. It takes up recording again if it can."""

    def close(self) -> None: ...


class NoTracer:
    """For a run in which only the outcomes count."""

    def start(self) -> None:
        """There is nothing to start, stop or close."""

    stop = close = start

    def take(self) -> Hits:
        return {}

    def gaps(self) -> list[str]:
        return []


def best_tracer(wanted: Wanted, trail: Trail, descriptions: Descriptions) -> Tracer:
    monitoring = getattr(sys, "monitoring", None)
    # The other tool ids belong, by convention, to debuggers, coverage, profilers and optimisers.
    free = [tool for tool in (4, 3) if monitoring and monitoring.get_tool(tool) is None]
    if not free:
        return SettraceTracer(wanted, trail, descriptions)
    # A copy, which no patch reaches.
    return MonitoringTracer(wanted, trail, descriptions, SimpleNamespace(**vars(monitoring)), free[0])


class MonitoringTracer:
    """For Python 3.12 and later. A line reports once per test, and foreign code once per run."""

    def __init__(
        self, wanted: Wanted, trail: Trail, descriptions: Descriptions, monitoring: Any, tool: int
    ) -> None:
        self._monitoring = monitoring
        self._tool = tool
        # Keyed by identity: equal code objects may come from different files.
        ran: dict[int, tuple[CodeType, list[int], int]] = {}
        self._ran = ran
        events, disable, watch = monitoring.events, monitoring.DISABLE, monitoring.set_local_events
        aside = descriptions.aside

        def on_start(code: CodeType, _offset: int) -> Any:
            if wanted(code):
                watch(tool, code, events.LINE)
            return disable

        def on_line(code: CodeType, line: int) -> Any:
            if (aside or code.co_name in DESCRIBING_METHODS) and descriptions.set_aside(_getframe(1)):
                return None  # The test may yet run this line for itself.
            try:
                _, lines, base = ran[id(code)]
            except KeyError:
                _, lines, base = ran[id(code)] = code, [], trail.base_of(code.co_filename)
            lines.append(line)
            try:  # noqa: SIM105 (`suppress` costs more than all the rest)
                trail.marks[next(trail.slots)] = base + line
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
        watch, line_event = self._monitoring.set_local_events, self._monitoring.events.LINE
        for key in list(self._ran):
            code, lines, _ = self._ran.pop(key, (None, [], 0))
            if code is None:  # Another thread's failed assertion took it.
                continue
            hits.setdefault(code.co_filename, set()).update(lines)
            # Arms this code again. restart_events() would wake all code, and other tools too.
            watch(self._tool, code, 0)
            watch(self._tool, code, line_event)
        return hits

    def close(self) -> None:
        self.take()
        self._monitoring.set_events(self._tool, 0)
        for event in (self._monitoring.events.PY_START, self._monitoring.events.LINE):
            self._monitoring.register_callback(self._tool, event, None)
        self._monitoring.free_tool_id(self._tool)


class SettraceTracer:
    """For older Pythons. A thread has one trace function, so ours passes events on to the one it found."""

    def __init__(self, wanted: Wanted, trail: Trail, descriptions: Descriptions) -> None:
        self._wanted = wanted
        self._descriptions = descriptions
        self._trail = trail
        self._hits: Hits = {}
        self._line_tracers: dict[str, TraceFunction | None] = {}
        self._ours: TraceFunction | None = None
        self._earlier: TraceFunction | None = None
        self._earlier_for_threads: TraceFunction | None = None
        self._threads = Threads(on_start=lambda: settrace(self._call_tracer(None)))

    def start(self) -> None:
        self.stop()  # Collectors may nest, and we must never pass events on to ourselves.
        self._earlier, self._earlier_for_threads = gettrace(), _thread_hook()
        self._ours = self._call_tracer(self._earlier)
        threading.settrace(self._enter_thread)
        settrace(self._ours)

    def take(self) -> Hits:
        hits = {name: lines.copy() for name, lines in list(self._hits.items()) if lines}
        for name in hits:
            self._hits[name].clear()
        return hits

    def stop(self) -> None:
        # A debugger that has taken over keeps its place.
        if self._ours and gettrace() in (self._ours, None):
            settrace(self._earlier)
        if _thread_hook() == self._enter_thread:
            threading.settrace(self._earlier_for_threads)
        self._ours = None

    def gaps(self) -> list[str]:
        gaps = ["threads"] if self._threads.has_foreign() else []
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
                return self._meet(frame.f_code)

        def shared(frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
            nonlocal earlier
            theirs = earlier(frame, event, argument) if earlier else None
            if gettrace() is not shared:  # coverage.py installs itself whenever it is called.
                earlier = gettrace()
                settrace(shared)
            ours = alone(frame, event, argument)
            return _both(ours, theirs) if ours and theirs else ours or theirs

        return shared if earlier else alone

    def _meet(self, code: CodeType) -> TraceFunction | None:
        name, tracer = code.co_filename, None
        if self._wanted(code):
            lines = self._hits.setdefault(name, set())
            tracer = _adding_to(lines, self._trail, self._trail.base_of(name), self._descriptions)
        self._line_tracers[name] = tracer
        return tracer


def _adding_to(lines: set[int], trail: Trail, base: int, descriptions: Descriptions) -> TraceFunction:
    aside = descriptions.aside

    def on_line(frame: FrameType, _event: str, _argument: Any) -> TraceFunction:
        if frame.f_lineno not in lines:
            if (aside or frame.f_code.co_name in DESCRIBING_METHODS) and descriptions.set_aside(frame):
                return on_line
            lines.add(frame.f_lineno)
            try:  # noqa: SIM105
                trail.marks[next(trail.slots)] = base + frame.f_lineno
            except (IndexError, TypeError):  # The trail is full, or the instruction has no line.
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
