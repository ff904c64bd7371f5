"""One integer for each line of a trace, and the function and the file that each line is in."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Integers
from kcojit.traces.trace import MODULE, Function, Lines, Trace

LineIds = NDArray[np.int64]  # The file's number is in the high half, and the line number in the low half.

_LINE_BITS = 32
_MAX_LINE = 2**_LINE_BITS - 2


class LineIndex:
    """Finds each line's function: the innermost one, or else its file's `<module>`.

    Files are numbered by their position in `paths`, and functions by theirs in `functions`.
    """

    def __init__(self, trace: Trace) -> None:
        self.paths = sorted(trace.files)
        self._file_starts = {path: number << _LINE_BITS for number, path in enumerate(self.paths)}

        self.functions = [Function(path, MODULE, 0, _MAX_LINE) for path in self.paths]
        for function in trace.functions:
            if function.name != MODULE and function.first <= function.last:
                self.functions.append(function)
        self.functions.sort(key=lambda function: (function.path, function.first, -function.last))
        self.is_module = np.array([function.name == MODULE for function in self.functions], bool)

        starts = [self._file_starts[function.path] + function.first for function in self.functions]
        self._function_starts = np.array(starts, np.int64)
        self._range_starts, self._range_owners = np.array(self._ranges(), np.int64).reshape(-1, 2).T.copy()

    def ids(self, lines: Lines) -> LineIds:
        starts = np.fromiter(map(self._file_starts.__getitem__, lines.paths), np.int64, len(lines.paths))
        return starts.repeat(lines.counts) + lines.numbers

    def ids_of(self, lines: Mapping[str, Iterable[int]]) -> LineIds:
        """Return the ids of line numbers given by path. Files that the trace lacks are left out."""
        ids: list[int] = []
        for path, numbers in lines.items():
            if path in self._file_starts:
                ids.extend(self._file_starts[path] + number for number in numbers)
        return np.array(ids, np.int64)

    def function_of(self, ids: LineIds) -> Integers:
        owners: Integers = self._range_owners[self._range_starts.searchsorted(ids, "right") - 1]
        return owners

    def next_function(self, ids: LineIds) -> Integers:
        """Return the first function that starts below each line. After a file's last, it is a `<module>`."""
        return self._function_starts.searchsorted(ids, "right") % len(self._function_starts)

    @staticmethod
    def file_of(ids: LineIds) -> Integers:
        return ids >> _LINE_BITS

    @staticmethod
    def line_of(ids: LineIds) -> Integers:
        return ids % (1 << _LINE_BITS)

    def with_statements(self, changed: LineIds, imported: LineIds) -> LineIds:
        """Add the first line of each changed top-level statement. In a long string or table, only it runs."""
        statements = np.concatenate([[0], np.sort(imported)])
        top_level = changed[self.is_module[self.function_of(changed)]]
        above = statements[statements.searchsorted(top_level, "right") - 1]
        in_same_module = (above > 0) & (self.function_of(above) == self.function_of(top_level))
        return np.union1d(changed, above[in_same_module])

    def neighbours(self, changed: LineIds, suspects: LineIds) -> LineIds:
        """Return the nearest suspects above and below each changed line that is no suspect, in its function.

        They stand for a deletion between two comments, or for the branch that should have reached new code.
        """
        suspects = np.sort(suspects)
        not_run = np.setdiff1d(changed, suspects)
        not_run = not_run[~self.is_module[self.function_of(not_run)]]
        below = suspects.searchsorted(not_run)
        nearest = suspects.take(np.concatenate([below - 1, below]), mode="clip")
        return nearest.compress(self.function_of(nearest) == np.tile(self.function_of(not_run), 2))

    def _ranges(self) -> list[tuple[int, int]]:
        """Cut the ids into ranges that each belong to one function. Return each first id and function."""
        ranges = []
        enclosing: list[tuple[int, int]] = []  # The last id and the number of each function that is open.

        def close_innermost() -> None:
            end, _ = enclosing.pop()
            if enclosing:
                ranges.append((end + 1, enclosing[-1][1]))

        for number, function in enumerate(self.functions):
            first = self._file_starts[function.path] + function.first
            last = self._file_starts[function.path] + function.last
            while enclosing and enclosing[-1][0] < first:
                close_innermost()
            if enclosing:
                last = min(last, enclosing[-1][0])
            enclosing.append((last, number))
            ranges.append((first, number))
        while enclosing:
            close_innermost()
        return ranges
