"""Keeping out of a test's lines those that ran only to describe its failure.

A `__repr__` that pytest calls for its report runs in failing tests alone, and would be the prime suspect.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .crash_buffer import Hits
from .private import real_sys
from .tracers import Tracer

# What a failed assertion calls to write its message. Any may be gone. No hook surrounds them: even what
# `pytest_assertrepr_compare` returns may be lazy, and be worked out after it.
_DESCRIBERS = (
    ("_pytest.assertion.rewrite", "_saferepr"),
    ("_pytest.assertion.rewrite", "_call_reprcompare"),
    ("unittest.case", "safe_repr"),
    ("unittest.case", "_common_shorten_repr"),
)


class Aftermath:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._originals: dict[tuple[str, str], Callable[..., Any]] = {}
        self._earlier: Hits = {}
        self._noise: Hits = {}

    def watch(self) -> None:
        """Surround the describers that are imported by now."""
        for module, name in _DESCRIBERS:
            if (module, name) not in self._originals and hasattr(real_sys.modules.get(module), name):
                describer = self._originals[module, name] = getattr(real_sys.modules[module], name)
                setattr(real_sys.modules[module], name, self._surrounded(describer))

    def begin(self) -> None:
        for filename, lines in self._tracer.take().items():
            self._earlier.setdefault(filename, set()).update(lines.difference(self._noise.get(filename, ())))

    def end(self) -> None:
        for filename, lines in self._tracer.take().items():
            self._noise.setdefault(filename, set()).update(lines)

    def own_lines(self) -> Hits:
        """What the test that has just ended ran for itself."""
        if not self._earlier and not self._noise:
            return self._tracer.take()
        self.begin()
        hits, self._earlier, self._noise = self._earlier, {}, {}
        return hits

    def close(self) -> None:
        for (module, name), describer in self._originals.items():
            if module in real_sys.modules:
                setattr(real_sys.modules[module], name, describer)

    def _surrounded(self, describer: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(describer)
        def describe(*arguments: Any, **options: Any) -> Any:
            self.begin()
            try:
                return describer(*arguments, **options)
            finally:
                self.end()

        return describe
