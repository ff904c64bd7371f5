"""Setting aside the lines that run only to put an object into a failure's message.

Only failing tests run such a `__repr__`, so it would be the prime suspect. It is known by who calls it: a
test framework, the logging of an error, or any code that can no longer do anything but raise.
"""

from __future__ import annotations

import dis
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType

from .crash_buffer import Hits
from .path_filter import STANDARD_LIBRARY, installed_path

DESCRIBING_METHODS = frozenset(("__repr__", "__str__", "__format__"))

_FRAMEWORKS = ("_pytest", "hypothesis", "mock", "unittest")
_LOGGING_OF_ERRORS = ("warning", "error", "exception", "critical")
_MAX_CALLERS = 30

_BY_FRAMEWORK = "framework"
_BY_LOGGING = "logging"

_RAISES = ("RAISE_VARARGS", "RERAISE")
_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_ABSOLUTE")


class Descriptions:
    def __init__(self, is_ours: Callable[[CodeType], bool]) -> None:
        self._is_ours = is_ours
        # By the reason for the description, which may be the code that was about to raise.
        self.aside: dict[str | CodeType, Hits] = {}
        self._must_raise: dict[tuple[CodeType, int], bool] = {}

    def set_aside(self, frame: FrameType) -> bool:
        """Set the frame's line aside if it runs for a description, and return whether it does."""
        method = None
        for caller in _stack(frame):
            if caller.f_code.co_name in DESCRIBING_METHODS and self._is_ours(caller.f_code):
                method = caller
        reason = method and self._reason_for(method)
        if reason:
            self.aside.setdefault(reason, {}).setdefault(frame.f_code.co_filename, set()).add(frame.f_lineno)
        return bool(reason)

    def give_back(self, hits: Hits, errors: Iterable[BaseException] = (), reads_logs: bool = False) -> Hits:
        """Add to a test's lines those that did not describe one of its `errors` after all."""
        raised_through = {code for error in errors for code in _codes_of(error)}
        # A method that raised is no innocent bystander.
        keeps_all = not raised_through or any(code.co_name in DESCRIBING_METHODS for code in raised_through)
        while self.aside:
            reason, lines_by_file = self.aside.popitem()
            if reason == _BY_LOGGING:
                is_kept = reads_logs
            else:
                is_kept = reason != _BY_FRAMEWORK and reason not in raised_through
            if keeps_all or is_kept:
                for filename, lines in list(lines_by_file.items()):
                    hits.setdefault(filename, set()).update(lines)
        return hits

    def _reason_for(self, method: FrameType) -> str | CodeType | None:
        callers = []
        for caller in _stack(method.f_back):
            callers.append(caller)
            is_example = caller.f_code.co_filename.startswith("<doctest")
            if is_example or self._is_ours(caller.f_code) or len(callers) == _MAX_CALLERS:
                break
        modules = [str(caller.f_globals.get("__name__")) for caller in callers]

        if "logging" in modules:
            is_error = any(caller.f_code.co_name in _LOGGING_OF_ERRORS for caller in callers[:-1])
            if is_error and "unittest._log" not in modules:  # `assertLogs` checks the message.
                return _BY_LOGGING
        elif method.f_code.co_name == "__repr__":  # A framework also calls `__str__` to match a message.
            for caller, module in zip(callers, modules):
                if module.partition(".")[0] in _FRAMEWORKS and not self._is_ours(caller.f_code):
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
    """Return whether every way on from this instruction ends in `raise`, or in a call of `fail`."""
    instructions = list(dis.get_instructions(code))
    places = {instruction.offset: place for place, instruction in enumerate(instructions)}
    current = max((place for at, place in places.items() if at <= offset), default=0)

    # In `fail(f"{thing}")`, the function has been loaded already.
    for instruction in reversed(instructions[:current]):
        if _loads_fail(instruction):
            return True
        if instruction.opname.startswith(("POP_", "STORE_", "RETURN_")):
            break

    waiting, seen = [current], set()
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
