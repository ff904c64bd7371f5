"""From tests to what Barinel needs: the suspect lines, the failures that ran each, and its passes.

Its *scope* is the narrowest of these that a failing test reached: the function of a signature, the class of
an attribute, the file. A changed file in which they ran nothing, such as one of constants, serves every test.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from kcojit.arrays import Flags, Integers, distinct
from kcojit.diagnosis.barinel import Bits, fit_alone, passes_that_fit
from kcojit.diagnosis.line_index import LineIds, LineIndex, with_statements
from kcojit.diagnosis.suite import NO_OVERRIDES, Overrides, mark_test_code
from kcojit.traces.trace import MODULE, TestResult, Trace


class ImportTime:
    def __init__(self, line_index: LineIndex, imported: LineIds, ran: LineIds, changed: LineIds) -> None:
        """`ran` are the lines of the failing tests, none of which is in `imported`."""
        self._line_index, self._ran = line_index, ran
        # Scopes are numbered: the functions, then the classes, then the files, then the whole project.
        numbers: dict[tuple[str, str], int] = {}
        owners = [(span.path, span.name.partition(".")[0]) for span in line_index.functions]
        classes = [numbers.setdefault(owner, len(numbers)) for owner in owners]
        self._classes = len(classes) + np.array(classes, np.intp)
        self._first_file = len(classes) + len(numbers)
        self._project = self._first_file + len(line_index.paths)
        self.scope_count = self._project + 1

        reached = self.reached(ran, line_index.function_of(ran))
        functions, below = line_index.function_of(imported), line_index.next_function(imported)
        is_method = np.array(["." in span.name for span in line_index.functions], bool)
        of_class, of_file = self._classes[below], self._first_file + line_index.file_of(imported)
        is_loose = line_index.is_module[functions]
        in_class = is_method[below] & reached[of_class]
        scopes = np.select(
            [~is_loose, in_class, reached[of_file]], [functions, of_class, of_file], self._project
        )
        keep = reached[scopes] & (np.isin(imported, changed) | (is_loose & reached[of_file]))
        self.keys: LineIds = imported[keep]
        self.scopes: Integers = scopes[keep]

    def reached(self, keys: LineIds, functions: Integers) -> Flags:
        """For each scope, whether a test that ran these lines, of these functions, depends on it."""
        reached = np.zeros(self.scope_count, bool)
        for scopes in self._scopes_of(keys, functions):
            reached[scopes] = True
        reached[self._project] = True
        return reached

    def passes_that_count(self, failing: Integers, passing: Integers) -> Integers:
        """`passing`, which counts tests for the lines that ran and then for these, with these ones lowered.

        Most tests in a scope never use a given constant. It acts through one of the scope's lines, nobody
        knows which, so it fits the verdicts as well as those lines do on average.
        """
        ran = len(self._ran)
        levels = (
            *self._scopes_of(self._ran, self._line_index.function_of(self._ran)),
            np.full(ran, self._project),
        )
        scopes, lines = np.concatenate(levels), np.tile(np.arange(ran), len(levels))
        to_explain, total = np.zeros(self.scope_count, np.intp), np.full(self.scope_count, -np.inf)
        to_explain[self.scopes] = failing[ran:]
        able = failing[lines] == to_explain[scopes]
        np.logaddexp.at(total, scopes[able], fit_alone(failing[:ran], passing[:ran])[lines[able]])
        mean = total - np.log(np.bincount(scopes, minlength=self.scope_count).clip(1))
        lowered = passes_that_fit(mean[self.scopes], failing[ran:], at_most=passing[ran:])
        return np.concatenate([passing[:ran], lowered])

    def _scopes_of(self, keys: LineIds, functions: Integers) -> tuple[Integers, ...]:
        return functions, self._classes[functions], self._first_file + self._line_index.file_of(keys)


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
        self, trace: Trace, line_index: LineIndex, changed: LineIds, overrides: Overrides = NO_OVERRIDES
    ) -> None:
        self._line_index = line_index
        failed = [test for test in trace.tests if test.outcome == "failed"]
        self._is_source = ~np.array(mark_test_code(line_index.functions, trace.tests, overrides), bool)
        ran = np.empty(0, np.int64)
        for start in range(0, len(failed), 100):
            ran = distinct(np.concatenate([ran, *map(self.keys_of, failed[start : start + 100])]))
        self._ran = self.source_among(ran)
        self.imported = self.source_among(line_index.keys(trace.import_lines))
        self.changed = with_statements(changed, self.imported, line_index)
        self.changed_functions = np.unique(line_index.function_of(changed))
        self._imports = ImportTime(line_index, np.setdiff1d(self.imported, ran), self._ran, self.changed)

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

    def lines_run_by(self, test: TestResult) -> Integers:
        """Indices into `keys`."""
        keys = self.keys_of(test)
        reached = self._imports.reached(keys, self._line_index.function_of(keys))[self._imports.scopes]
        return np.concatenate([self._ran_among(keys), len(self._ran) + np.flatnonzero(reached)])

    def source_among(self, keys: LineIds) -> LineIds:
        """Without the tests' own code."""
        return keys.compress(self._is_source[self._line_index.function_of(keys)])

    def passes_that_count(self) -> Integers:
        return self._imports.passes_that_count(self.failing.lines, self.passing.lines)

    def keys_of(self, test: TestResult) -> LineIds:
        """Every line that it ran, in source or not."""
        keys = self._line_index.keys(test.lines)
        if not test.traceback:
            return keys
        # Frames ran too, though perhaps at import, or in a shared fixture that failed for an earlier test.
        # A module that only leads to another is a mere import statement.
        imports = {at for at, inner in pairwise(test.traceback) if at.name == inner.name == MODULE}
        frames = (
            self._line_index.keys_of({at.path: [at.line]}) for at in test.traceback if at not in imports
        )
        return np.concatenate([keys, *frames])

    def _ran_among(self, keys: LineIds) -> Integers:
        places = self._ran.searchsorted(keys)
        inside = places < len(self._ran)
        found: Integers = places[inside][self._ran[places[inside]] == keys[inside]]
        return found

    def _tally(self, tests: Iterable[TestResult]) -> Tally:
        line_index, imports = self._line_index, self._imports
        sizes = len(self._ran), imports.scope_count, len(line_index.functions), len(line_index.paths)
        lines, scopes, functions, files = (np.zeros(size, np.intp) for size in sizes)
        for test in tests:
            keys = self.keys_of(test)
            owners = line_index.function_of(keys)
            # An index that repeats is still raised by one.
            lines[self._ran_among(keys)] += 1
            functions[owners] += 1
            files[line_index.file_of(keys)] += 1
            if len(imports.keys):
                scopes += imports.reached(keys, owners)
        return Tally(np.concatenate([lines, scopes[imports.scopes]]), functions, files)
