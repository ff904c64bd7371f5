"""Leaving out the lines that run only to put an object into a failure's message.

Only failing tests run such a `__repr__`, so it would be the first suspect.
"""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any

from .path_filter import STANDARD_LIBRARY, Hits, add_hits, installed_path
from .private import real_sys

REPR_METHODS = frozenset(("__repr__", "__str__", "__format__"))

# What a failed assertion calls to write its message. They are private, so any may be missing. No hook
# surrounds them: even what `pytest_assertrepr_compare` returns may be lazy, and be worked out later.
_REPR_FUNCTIONS = (
    ("_pytest.assertion.rewrite", "_saferepr"),
    ("_pytest.assertion.rewrite", "_call_reprcompare"),
    ("unittest.case", "safe_repr"),
    ("unittest.case", "_common_shorten_repr"),
)
_FRAMEWORKS = ("_pytest", "hypothesis", "mock", "unittest")
_ERROR_LOGGERS = ("warning", "error", "exception", "critical")
_MAX_CALLERS = 30

_BY_FRAMEWORK = "framework"
_BY_LOGGING = "logging"

_RAISES = ("RAISE_VARARGS", "RERAISE")
_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_ABSOLUTE")


class AssertionFilter:
    """Drops the lines that run while an assertion or a report writes its message."""

    def __init__(self, take_hits: Callable[[], Hits]) -> None:
        self._take_hits = take_hits
        self._originals: dict[tuple[str, str], Callable[..., Any]] = {}
        self._kept: Hits = {}
        self._dropped: Hits = {}

    def install(self) -> None:
        """Wrap the functions that have been imported by now."""
        for module_name, name in _REPR_FUNCTIONS:
            module = real_sys.modules.get(module_name)
            if (module_name, name) not in self._originals and hasattr(module, name):
                original = getattr(module, name)
                self._originals[module_name, name] = original
                setattr(module, name, self._wrap(original))

    def begin_message(self) -> None:
        for filename, lines in self._take_hits().items():
            lines.difference_update(self._dropped.get(filename, ()))
            self._kept.setdefault(filename, set()).update(lines)

    def end_message(self) -> None:
        add_hits(self._dropped, self._take_hits())

    def take(self) -> Hits:
        """Return the lines that have run outside messages since the last call."""
        if not self._kept and not self._dropped:
            return self._take_hits()
        self.begin_message()
        hits = self._kept
        self._kept = {}
        self._dropped = {}
        return hits

    def close(self) -> None:
        for (module_name, name), original in self._originals.items():
            if module_name in real_sys.modules:
                setattr(real_sys.modules[module_name], name, original)

    def _wrap(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def describe(*arguments: Any, **options: Any) -> Any:
            self.begin_message()
            try:
                return original(*arguments, **options)
            finally:
                self.end_message()

        return describe


class ReprFilter:
    """Holds back a `__repr__` whose caller is a test framework, an error's log, or code about to raise."""

    def __init__(self, is_project_code: Callable[[CodeType], bool]) -> None:
        self._is_project_code = is_project_code
        self.held: dict[str | CodeType, Hits] = {}  # By the reason, which may be the code about to raise.
        self._must_raise: dict[tuple[CodeType, int], bool] = {}

    def hold(self, frame: FrameType) -> bool:
        """Hold the frame's line back if it runs for a message, and return whether it does."""
        method = None
        for caller in _stack(frame):
            if caller.f_code.co_name in REPR_METHODS and self._is_project_code(caller.f_code):
                method = caller
        if method is None:
            return False
        reason = self._reason_for(method)
        if reason is None:
            return False
        hits = self.held.setdefault(reason, {})
        hits.setdefault(frame.f_code.co_filename, set()).add(frame.f_lineno)
        return True

    def restore(self, hits: Hits, errors: Iterable[BaseException], reads_logs: bool) -> None:
        """Add to a test's lines those that did not describe one of its `errors` after all."""
        raised_through: set[CodeType] = set()
        for error in errors:
            raised_through.update(_codes_of(error))
        # A method that raised may be the cause of the failure.
        keeps_all = not raised_through or any(code.co_name in REPR_METHODS for code in raised_through)
        while self.held:
            reason, held = self.held.popitem()
            if reason == _BY_LOGGING:
                is_kept = reads_logs
            else:
                is_kept = reason != _BY_FRAMEWORK and reason not in raised_through
            if keeps_all or is_kept:
                add_hits(hits, held)

    def _reason_for(self, method: FrameType) -> str | CodeType | None:
        callers = []
        for caller in _stack(method.f_back):
            callers.append(caller)
            is_example = caller.f_code.co_filename.startswith("<doctest")
            if is_example or self._is_project_code(caller.f_code) or len(callers) == _MAX_CALLERS:
                break
        modules = [str(caller.f_globals.get("__name__")) for caller in callers]

        if "logging" in modules:
            is_error = any(caller.f_code.co_name in _ERROR_LOGGERS for caller in callers[:-1])
            if is_error and "unittest._log" not in modules:  # `assertLogs` checks the message.
                return _BY_LOGGING
        elif method.f_code.co_name == "__repr__":  # A framework also calls `__str__` to match a message.
            for caller, module in zip(callers, modules):
                if module.partition(".")[0] in _FRAMEWORKS and not self._is_project_code(caller.f_code):
                    return _BY_FRAMEWORK
                if not _only_passes_on(caller.f_code.co_filename):
                    break

        for caller in reversed(callers):
            place = caller.f_code, caller.f_lasti
            if place not in self._must_raise:
                self._must_raise[place] = _must_raise(*place)
            if self._must_raise[place]:
                return caller.f_code
        return None


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _only_passes_on(filename: str) -> bool:
    """Return whether this is code such as `pprint`, or the `__repr__` that a dataclass is given."""
    if filename.startswith("<"):
        return not filename.startswith("<doctest")
    return filename.startswith(STANDARD_LIBRARY) and not installed_path(filename)


def _codes_of(error: BaseException | None) -> Iterator[CodeType]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        entry = error.__traceback__
        while entry is not None:
            yield entry.tb_frame.f_code
            entry = entry.tb_next
        error = error.__cause__


def _must_raise(code: CodeType, offset: int) -> bool:
    """Return whether every path from this instruction ends in `raise`, or in a call of `fail`."""
    instructions = list(dis.get_instructions(code))
    places = {instruction.offset: place for place, instruction in enumerate(instructions)}
    current = max((place for at, place in places.items() if at <= offset), default=0)

    # In `fail(f"{thing}")`, the function has been loaded already.
    for instruction in reversed(instructions[:current]):
        if _loads_fail(instruction):
            return True
        if instruction.opname.startswith(("POP_", "STORE_", "RETURN_")):
            break

    waiting = [current]
    seen = set()
    while waiting:
        place = waiting.pop()
        instruction = instructions[place]
        if place in seen or instruction.opname in _RAISES or _loads_fail(instruction):
            continue
        seen.add(place)
        if instruction.opname.startswith(("RETURN_", "YIELD_")) or place + 1 == len(instructions):
            return False
        if instruction.opcode in _JUMPS:
            if instruction.argval <= instruction.offset:  # A loop.
                return False
            waiting.append(places[instruction.argval])
        if instruction.opname not in _ALWAYS_JUMPS:
            waiting.append(place + 1)
    return True


def _loads_fail(instruction: dis.Instruction) -> bool:
    return instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL") and instruction.argval == "fail"
