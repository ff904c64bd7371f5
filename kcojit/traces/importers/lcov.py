"""LCOV tracefiles, as geninfo(1) defines them. `TN:` names a section's test, or else its file's name does."""

from collections.abc import Sequence
from pathlib import Path

from kcojit.traces.fields import MAX_LINE
from kcojit.traces.importers.inputs import Malformed, check_test_count, labelled_files, lines_of, reading
from kcojit.traces.importers.model import Coverage, Span, nothing_covered

CURE = "Measure each test by itself, and name it in a TN: line or in its file's name."


def read_lcov(places: Sequence[Path]) -> Coverage:
    coverage = Coverage()
    for path, label in labelled_files(places, (".info", ".lcov", ".dat")).items():
        with reading(path, "an LCOV file"):
            parser = _Parser(coverage, label)
            for number, line in lines_of(path):
                try:
                    parser.read(line)
                except (ValueError, KeyError) as error:
                    raise Malformed(f"line {number} is no record that can stand there") from error
            if parser.source is not None:
                raise Malformed("it is cut short, with no last end_of_record")
    return coverage


class _Parser:
    def __init__(self, coverage: Coverage, label: str) -> None:
        self._coverage = coverage
        self._test = self._label = label
        self._leaders: dict[str, list[int]] = {}
        self.source: str | None = None

    def read(self, line: str) -> None:
        match line.partition(":"):
            case "DA", _, fields if self.source:
                number, hits, *_ = fields.split(",")
                if float(hits) > 0 and int(number):
                    self._coverage.by_label[self._test][self.source].append(_line(number))
            case "TN", _, name:
                self._test = name.strip() or self._label
                self._coverage.by_label.setdefault(self._test, nothing_covered())  # Even if it ran nothing.
                check_test_count(len(self._coverage.by_label))
            case "SF" | "KF", _, path:
                self.source, self._leaders = path.strip(), {}
            case "FN", _, fields:
                first, name = fields.split(",", 1)
                last, has_end, rest = name.partition(",")
                if has_end and last.isdecimal():
                    self._add_function(rest, int(first), int(last))
                else:
                    self._add_function(name, int(first))
            case "FNL", _, fields:
                index, first, *end = fields.split(",")
                self._leaders[index] = [int(first), *map(int, end[:1])]
            case "FNA", _, fields:
                index, _, name = fields.split(",", 2)
                if span := self._leaders[index]:
                    self._add_function(name, *span)
                    span.clear()  # Its other names are aliases.
            case "end_of_record", "", _:
                self.source = None
            case key, ":", _ if key.isalpha() and key.isupper() and key != "DA":
                pass  # Branches, totals, and whatever a later version adds.
            case _ if not line.startswith("#"):
                raise ValueError(line)

    def _add_function(self, name: str, first: int, last: int | None = None) -> None:
        if self.source is None:
            raise ValueError(name)
        if first:
            self._coverage.functions[self.source].add(Span(name, _line(first), _line(last) if last else None))


def _line(number: str | int) -> int:
    if not 1 <= (line := int(number)) <= MAX_LINE:
        raise ValueError(number)
    return line
