"""Keeping the trace function through a RecursionError, before Python 3.12.

At the recursion limit the trace function is the first call to fail, and Python then removes it. The removal
is an audited event, which is called off if an audit hook fails too. Any hook slows every traced call and
can never be removed, so one is added only once the stack has grown deep.
"""

from __future__ import annotations

import sys

CALLS_BETWEEN_CHECKS = 32

_MARGIN = 20  # The trace function may fail this far from the limit, in a call of its own.
_NEVER = 2**29
_is_guarded = False


def check_depth() -> int:
    """Add the hook if the stack is deep. Return the number of calls until the next check."""
    global _is_guarded
    if _is_guarded:
        return _NEVER
    try:
        # A frame that is called through C code counts up to four times against the limit.
        sys._getframe(sys.getrecursionlimit() // 5)
    except ValueError:
        return CALLS_BETWEEN_CHECKS
    _is_guarded = True
    sys.addaudithook(_fail_near_the_limit)
    return _NEVER


def _fail_near_the_limit(event: str, _arguments: object) -> None:
    if event != "sys.settrace":
        return
    if sys.version_info >= (3, 10):
        _recurse(_MARGIN)
        return
    try:
        # A second overflow would crash Python 3.9. This call fails near the limit without one.
        sys.setrecursionlimit(sys.getrecursionlimit())
    except RecursionError:
        raise RecursionError("maximum recursion depth exceeded") from None


def _recurse(depth: int) -> None:
    if depth:
        _recurse(depth - 1)
