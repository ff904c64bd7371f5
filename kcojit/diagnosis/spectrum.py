"""From tests to what Barinel needs: the suspect lines, the failures that ran each, and its passes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from kcojit.arrays import Integers, distinct
from kcojit.diagnosis.changes import with_statements
from kcojit.diagnosis.import_time import ImportTime
from kcojit.diagnosis.layout import Keys, Layout
from kcojit.diagnosis.likelihood import Bits
from kcojit.diagnosis.suite import NO_OVERRIDES, Overrides, mark_test_code
from kcojit.traces.trace import MODULE, Run, Trace

MAX_BITS = 2**29  # Lines times failures. Beyond it, an even sample of the failures is diagnosed.


@dataclass(frozen=True)
class Tally:
    """How many tests ran each suspect line, each function and each file."""

    lines: Integers
    functions: Integers
    files: Integers


class Spectrum:
    """A suspect is a source line that a failing test ran, or one that it may depend on that ran at import."""

    def __init__(
        self, trace: Trace, layout: Layout, changed: Keys, overrides: Overrides = NO_OVERRIDES
    ) -> None:
        self._layout = layout
        failed = [test for test in trace.tests if test.outcome == "failed"]
        self._is_source = ~np.array(mark_test_code(layout.functions, trace.tests, overrides), bool)
        ran = np.empty(0, np.int64)
        for start in range(0, len(failed), 100):
            ran = distinct(np.concatenate([ran, *map(self.keys_of, failed[start : start + 100])]))
        self._ran = self.source_among(ran)
        self.imported = self.source_among(layout.keys(trace.import_lines))
        self.changed = with_statements(changed, self.imported, layout)
        self.changed_functions = np.unique(layout.function_of(changed))
        self._imports = ImportTime(layout, np.setdiff1d(self.imported, ran), self._ran, self.changed)

        self.keys = np.concatenate([self._ran, self._imports.keys])
        self.at_import = np.arange(len(self.keys)) >= len(self._ran)
        is_explained = [len(self.lines_run_by(test)) > 0 for test in failed]
        self.explained = [test for test, yes in zip(failed, is_explained, strict=True) if yes]
        self.unexplained = [test for test, yes in zip(failed, is_explained, strict=True) if not yes]
        self.failing = self._tally(failed)
        self.passed = [test for test in trace.tests if test.outcome == "passed"]
        self.passing = self._tally(self.passed)

    def failure_bits(self) -> tuple[Bits, bool]:
        """A row for each suspect and a bit for each failure, and whether those are only a sample."""
        stride = ceil(len(self.keys) * len(self.explained) / MAX_BITS)
        tests = self.explained[::stride]
        bits = np.zeros((ceil(len(tests) / 8), len(self.keys)), np.uint8)
        for number, test in enumerate(tests):
            bits[number // 8, self.lines_run_by(test)] |= 1 << number % 8
        return bits.T, stride > 1

    def lines_run_by(self, test: Run) -> Integers:
        """Indices into `keys`."""
        keys = self.keys_of(test)
        reached = self._imports.reached(keys, self._layout.function_of(keys))[self._imports.scopes]
        return np.concatenate([self._ran_among(keys), len(self._ran) + np.flatnonzero(reached)])

    def source_among(self, keys: Keys) -> Keys:
        """Without the tests' own code."""
        return keys.compress(self._is_source[self._layout.function_of(keys)])

    def passes_that_count(self) -> Integers:
        return self._imports.passes_that_count(self.failing.lines, self.passing.lines)

    def keys_of(self, test: Run) -> Keys:
        """Every line that it ran, in source or not."""
        keys = self._layout.keys(test.lines)
        if not test.traceback:
            return keys
        # Frames ran too, though perhaps at import, or in a shared fixture that failed for an earlier test.
        # A module that only leads to another is a mere import statement.
        imports = {at for at, inner in pairwise(test.traceback) if at.name == inner.name == MODULE}
        frames = (self._layout.keys_of({at.path: [at.line]}) for at in test.traceback if at not in imports)
        return np.concatenate([keys, *frames])

    def _ran_among(self, keys: Keys) -> Integers:
        places = self._ran.searchsorted(keys)
        inside = places < len(self._ran)
        found: Integers = places[inside][self._ran[places[inside]] == keys[inside]]
        return found

    def _tally(self, tests: Iterable[Run]) -> Tally:
        layout, imports = self._layout, self._imports
        sizes = len(self._ran), imports.scope_count, len(layout.functions), len(layout.paths)
        lines, scopes, functions, files = (np.zeros(size, np.intp) for size in sizes)
        for test in tests:
            keys = self.keys_of(test)
            owners = layout.function_of(keys)
            # An index that repeats is still raised by one.
            lines[self._ran_among(keys)] += 1
            functions[owners] += 1
            files[layout.file_of(keys)] += 1
            if len(imports.keys):
                scopes += imports.reached(keys, owners)
        return Tally(np.concatenate([lines, scopes[imports.scopes]]), functions, files)
