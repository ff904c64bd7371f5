"""From tests to what Barinel needs: the suspect lines, and the failing and passing tests that ran each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from kcojit.arrays import Flags, Integers, distinct
from kcojit.diagnosis.barinel import Bits, fit_alone, passes_that_fit
from kcojit.diagnosis.line_index import LineIds, LineIndex
from kcojit.diagnosis.suite import NO_OVERRIDES, Overrides, mark_test_code
from kcojit.traces.trace import MODULE, TestResult, Trace

MAX_BITS = 2**29  # Lines times failures. Beyond it, an even sample of the failures is diagnosed.

_CHUNK_SIZE = 100  # Tests whose lines are in memory at once.


@dataclass(frozen=True)
class RunCounts:
    """How many tests ran each suspect line, each function and each file."""

    lines: Integers
    functions: Integers
    files: Integers


class Spectrum:
    """The suspect lines: source that a failing test ran, then source that ran at import and may affect one.

    `ids`, `at_import` and the counts of lines have shape (suspect lines,).
    """

    def __init__(
        self, trace: Trace, index: LineIndex, changed: LineIds, overrides: Overrides = NO_OVERRIDES
    ) -> None:
        self.index = index
        self.is_source = ~np.array(mark_test_code(index.functions, trace.tests, overrides), bool)
        self.imported = self.source_among(index.ids(trace.import_lines))
        self.changed = index.with_statements(changed, self.imported)
        self.changed_functions = np.unique(index.function_of(changed))

        failed = [test for test in trace.tests if test.outcome == "failed"]
        ran = np.empty(0, np.int64)
        for start in range(0, len(failed), _CHUNK_SIZE):
            chunk = failed[start : start + _CHUNK_SIZE]
            ran = distinct(np.concatenate([ran, *map(self.ids_run_by, chunk)]))
        self._ran = self.source_among(ran)
        self._imports = _ImportLines(index, np.setdiff1d(self.imported, ran), self._ran, self.changed)
        self.ids = np.concatenate([self._ran, self._imports.ids])
        self.at_import = np.arange(len(self.ids)) >= len(self._ran)

        self.explained: list[TestResult] = []  # The failed tests that ran a suspect line.
        self.unexplained: list[TestResult] = []
        for test in failed:
            if len(self.lines_run_by(test)):
                self.explained.append(test)
            else:
                self.unexplained.append(test)
        self.passed = [test for test in trace.tests if test.outcome == "passed"]
        self.failing = self._count(failed)
        self.passing = self._count(self.passed)

    def failure_bits(self) -> tuple[Bits, bool]:
        """Return a row for each suspect line with a bit for each failure, and whether those are a sample."""
        stride = ceil(len(self.ids) * len(self.explained) / MAX_BITS)
        tests = self.explained[::stride]
        bits = np.zeros((ceil(len(tests) / 8), len(self.ids)), np.uint8)
        for number, test in enumerate(tests):
            byte, bit = divmod(number, 8)
            bits[byte, self.lines_run_by(test)] |= 1 << bit
        return bits.T, stride > 1

    def effective_passes(self) -> Integers:
        """Return the number of passing tests that count against each suspect line."""
        return self._imports.effective_passes(self.failing.lines, self.passing.lines)

    def lines_run_by(self, test: TestResult) -> Integers:
        """Return the positions in `ids` of the suspect lines that a test ran or may depend on."""
        ids = self.ids_run_by(test)
        reached = self._imports.reached(ids, self.index.function_of(ids))
        at_import = np.flatnonzero(reached[self._imports.scopes])
        return np.concatenate([self._positions_of(ids), len(self._ran) + at_import])

    def ids_run_by(self, test: TestResult) -> LineIds:
        """Return every line that a test ran, in source or in test code."""
        ids = self.index.ids(test.lines)
        if not test.traceback:
            return ids
        # Frames ran too, though perhaps at import, or in a shared fixture that failed for an earlier test.
        # A module's frame that only leads to another module is an import statement, and is left out.
        imports = {outer for outer, inner in pairwise(test.traceback) if outer.name == inner.name == MODULE}
        frames: dict[str, list[int]] = {}
        for frame in test.traceback:
            if frame not in imports:
                frames.setdefault(frame.path, []).append(frame.line)
        return np.concatenate([ids, self.index.ids_of(frames)])

    def changes_run_by(self, test: TestResult) -> LineIds:
        """Return the lines that a test ran which are changed, or are in a changed function."""
        ids = self.ids_run_by(test)
        functions = self.index.function_of(ids)
        # A function is changed as a whole, but the lines of a module have little to do with each other.
        in_changed_function = np.isin(functions, self.changed_functions) & ~self.index.is_module[functions]
        return ids.compress(in_changed_function | np.isin(ids, self.changed))

    def source_among(self, ids: LineIds) -> LineIds:
        """Return the lines that are not test code."""
        return ids.compress(self.is_source[self.index.function_of(ids)])

    def _positions_of(self, ids: LineIds) -> Integers:
        """Return the positions of those `ids` that a failing test ran."""
        positions = self._ran.searchsorted(ids)
        in_range = positions < len(self._ran)
        positions = positions[in_range]
        found: Integers = positions[self._ran[positions] == ids[in_range]]
        return found

    def _count(self, tests: Iterable[TestResult]) -> RunCounts:
        lines = np.zeros(len(self._ran), np.intp)
        scopes = np.zeros(self._imports.scope_count, np.intp)
        functions = np.zeros(len(self.index.functions), np.intp)
        files = np.zeros(len(self.index.paths), np.intp)
        for test in tests:
            ids = self.ids_run_by(test)
            owners = self.index.function_of(ids)
            # With numpy's indexing, a position that repeats is still raised by only one.
            lines[self._positions_of(ids)] += 1
            functions[owners] += 1
            files[self.index.file_of(ids)] += 1
            if len(self._imports.ids):
                scopes += self._imports.reached(ids, owners)
        return RunCounts(np.concatenate([lines, scopes[self._imports.scopes]]), functions, files)


class _ImportLines:
    """The suspect lines that ran at import, which count as run by every test that reaches their scope.

    A line's *scope* is the narrowest of these that a failing test reached: the function of a signature, the
    class of an attribute, the file. For a changed file in which they ran nothing, it is the whole project.
    Scopes are numbered in that order: the functions, the classes, the files, the project.
    """

    def __init__(self, index: LineIndex, imported: LineIds, ran: LineIds, changed: LineIds) -> None:
        """`ran` are the lines of the failing tests, none of which is in `imported`."""
        self._index = index
        self._ran = ran
        class_numbers: dict[tuple[str, str], int] = {}
        classes = []
        for function in index.functions:
            outermost_name = function.name.partition(".")[0]
            classes.append(class_numbers.setdefault((function.path, outermost_name), len(class_numbers)))
        self._class_of_function = len(index.functions) + np.array(classes, np.intp)
        self._first_file = len(index.functions) + len(class_numbers)
        self._project = self._first_file + len(index.paths)
        self.scope_count = self._project + 1

        reached = self.reached(ran, index.function_of(ran))
        function_scopes = index.function_of(imported)
        next_functions = index.next_function(imported)
        class_scopes = self._class_of_function[next_functions]
        file_scopes = self._first_file + index.file_of(imported)
        is_method = np.array(["." in function.name for function in index.functions], bool)
        in_function = ~index.is_module[function_scopes]
        in_class = is_method[next_functions] & reached[class_scopes]
        in_file = reached[file_scopes]
        is_narrowest = [in_function & reached[function_scopes], in_class, in_file]
        scopes = np.select(is_narrowest, [function_scopes, class_scopes, file_scopes], self._project)

        # A changed function may have done its harm at import, as a decorator or a class factory does.
        is_suspect = np.isin(imported, changed) | (in_file & ~in_function)
        self.ids: LineIds = imported[is_suspect]
        self.scopes: Integers = scopes[is_suspect]

    def reached(self, ids: LineIds, functions: Integers) -> Flags:
        """Return for each scope whether a test that ran these lines, of these functions, reaches it."""
        reached = np.zeros(self.scope_count, bool)
        for scopes in self._scopes_of(ids, functions):
            reached[scopes] = True
        reached[self._project] = True
        return reached

    def effective_passes(self, failing: Integers, passing: Integers) -> Integers:
        """Return `passing` with lower counts for the import lines. Both have shape (suspect lines,).

        Most tests in a scope never use a given constant. It acts through one unknown line of the scope, so
        it fits the test results as well as those lines do on average.
        """
        ran = len(self._ran)
        levels = [
            *self._scopes_of(self._ran, self._index.function_of(self._ran)),
            np.full(ran, self._project),
        ]
        # Each line that ran is paired with each of its scopes. Shape (levels * ran,).
        scopes = np.concatenate(levels)
        lines = np.tile(np.arange(ran), len(levels))

        failures_in_scope = np.zeros(self.scope_count, np.intp)
        failures_in_scope[self.scopes] = failing[ran:]
        explains_all = failing[lines] == failures_in_scope[scopes]
        log_likelihood = fit_alone(failing[:ran], passing[:ran])
        log_total = np.full(self.scope_count, -np.inf)
        np.logaddexp.at(log_total, scopes[explains_all], log_likelihood[lines[explains_all]])
        log_mean = log_total - np.log(np.bincount(scopes, minlength=self.scope_count).clip(1))

        lowered = passes_that_fit(log_mean[self.scopes], failing[ran:], at_most=passing[ran:])
        return np.concatenate([passing[:ran], lowered])

    def _scopes_of(self, ids: LineIds, functions: Integers) -> tuple[Integers, ...]:
        return functions, self._class_of_function[functions], self._first_file + self._index.file_of(ids)
