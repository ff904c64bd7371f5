"""Regular expressions that are compiled on first use, since the hook needs few of them and must be quick."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._arguments), name)
        setattr(self, name, value)  # Later uses find it without this method.
        return value


def compile_lazily(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return an object with the methods of the compiled pattern."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(pattern, flags))
