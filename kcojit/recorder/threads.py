"""Threads that `threading` did not start, before Python 3.12.

Those that `_thread` starts are given a trace function. Those that native code starts cannot be, so they are
only noticed: Python numbers its thread states, and a number that we cannot account for is such a thread.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .private import real_sys

try:
    import ctypes

    _API = ctypes.PyDLL(None) if sys.platform != "win32" else ctypes.pythonapi
except (ImportError, AttributeError, OSError):  # PyPy, or a Python that was built without libffi.
    _API = None  # type: ignore[assignment]

_STARTERS = (("_thread", "start_new_thread"), ("_thread", "start_new"), ("threading", "_start_new_thread"))


class Threads:
    def __init__(self, on_start: Callable[[], None]) -> None:
        """`on_start` is called in each new thread, before its function."""
        self._on_start = on_start
        self._known: list[None] = []  # One entry for each thread state. Appending is atomic.
        self._replaced: list[tuple[Any, str, Any, Any]] = []
        for module_name, name in _STARTERS:
            module = real_sys.modules.get(module_name)
            original = getattr(module, name, None)
            if type(original) is type(len):  # Not gevent's, which starts no thread.
                ours = self._surrounded(original)
                self._replaced.append((module, name, original, ours))
                setattr(module, name, ours)
        self._next_number = _state_counter()
        self._first_number = self._next_number()

    def has_foreign(self) -> bool:
        """Return whether a thread that we could not follow has entered Python."""
        self._known.append(None)  # The question itself takes a number.
        return self._next_number() - self._first_number > len(self._known)

    def close(self) -> None:
        for module, name, original, ours in self._replaced:
            if getattr(module, name, None) is ours:
                setattr(module, name, original)

    def _surrounded(self, start: Any) -> Callable[..., Any]:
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
