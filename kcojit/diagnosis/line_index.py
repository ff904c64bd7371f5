"""Numbering a trace's lines, and finding the function, the file and the changes of each."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kcojit.arrays import Integers
from kcojit.traces.trace import MODULE, Function, Lines, Trace

LineIds = NDArray[np.int64]  # A file's number in the high half, a line's in the low one.

_LINE_BITS = 32
_END = 2**_LINE_BITS - 2


class LineIndex:
    """Every line lies in one function: the innermost, or else its file's `<module>`."""

    def __init__(self, trace: Trace) -> None:
        self.paths = sorted(trace.files)
        self._starts = {path: number << _LINE_BITS for number, path in enumerate(self.paths)}
        spans = [Function(path, MODULE, 0, _END) for path in self.paths]
        spans += [span for span in trace.functions if span.name != MODULE and span.first <= span.last]
        spans.sort(key=lambda span: (span.path, span.first, -span.last))
        self.functions = spans
        self.is_module = np.array([span.name == MODULE for span in spans], bool)

        edges: list[tuple[int, int]] = []  # From this key on, lines are this function's.
        enclosing: list[tuple[int, int]] = []  # The last key of each function that is still open.
        for number, span in enumerate(spans):
            first = self._starts[span.path] + span.first
            while enclosing and enclosing[-1][0] < first:
                end, _ = enclosing.pop()
                if enclosing:
                    edges.append((end + 1, enclosing[-1][1]))
            last = self._starts[span.path] + span.last
            enclosing.append((min(last, enclosing[-1][0]) if enclosing else last, number))
            edges.append((first, number))
        edges += [(inner[0] + 1, outer[1]) for inner, outer in pairwise(reversed(enclosing))]
        self._firsts = np.array([self._starts[span.path] + span.first for span in spans], np.int64)
        self._edges = np.array([key for key, _ in edges], np.int64)
        self._owners = np.array([owner for _, owner in edges], np.intp)

    def keys(self, lines: Lines) -> LineIds:
        starts = np.fromiter(map(self._starts.__getitem__, lines.paths), np.int64, len(lines.paths))
        return starts.repeat(lines.counts) + lines.numbers

    def keys_of(self, lines: Mapping[str, Iterable[int]]) -> LineIds:
        """Files that the trace lacks are left out."""
        known = ((self._starts[path], numbers) for path, numbers in lines.items() if path in self._starts)
        return np.array([start + number for start, numbers in known for number in numbers], np.int64)

    def function_of(self, keys: LineIds) -> Integers:
        owners: Integers = self._owners[self._edges.searchsorted(keys, "right") - 1]
        return owners

    def next_function(self, keys: LineIds) -> Integers:
        """The first to begin below each line; below a file's last, some file's `<module>`."""
        return self._firsts.searchsorted(keys, "right") % len(self._firsts)

    @staticmethod
    def file_of(keys: LineIds) -> Integers:
        return keys >> _LINE_BITS

    @staticmethod
    def line_of(keys: LineIds) -> Integers:
        return keys % (1 << _LINE_BITS)


def with_statements(changed: LineIds, imported: LineIds, line_index: LineIndex) -> LineIds:
    """Adds the first line of each changed top-level statement: in a long string or table, no other runs."""
    starts = np.concatenate([[0], np.sort(imported)])
    loose = changed[line_index.is_module[line_index.function_of(changed)]]
    above = starts[starts.searchsorted(loose, "right") - 1]
    return np.union1d(
        changed, above[(above > 0) & (line_index.function_of(above) == line_index.function_of(loose))]
    )


def beside(changed: LineIds, suspects: LineIds, line_index: LineIndex) -> LineIds:
    """For each changed line that is no suspect, the nearest suspects above and below it in its function.

    They stand for a deletion between two comments, and for the branch that should have reached new code.
    """
    unseen, suspects = np.setdiff1d(changed, suspects), np.sort(suspects)
    unseen = unseen[~line_index.is_module[line_index.function_of(unseen)]]
    below = suspects.searchsorted(unseen)
    nearest = suspects.take(np.concatenate([below - 1, below]), mode="clip")
    return nearest.compress(line_index.function_of(nearest) == np.tile(line_index.function_of(unseen), 2))
