"""LCOV tracefiles, as geninfo(1) defines them. `TN:` names a section's test, or else its file's name does."""

from collections.abc import Sequence
from pathlib import Path

from kcojit.traces.formats import MAX_LINE
from kcojit.traces.importers.inputs import (
    FunctionSpan,
    ImportedCoverage,
    MalformedError,
    Measurement,
    check_test_count,
    checked_input,
    clean_name,
    labelled_files,
    read_lines,
)
from kcojit.traces.importers.sources import Sources

HINT = "Measure each test by itself, and name it in a TN: line or in its file's name."


def read_lcov(places: Sequence[Path], sources: Sources) -> ImportedCoverage:
    """Read LCOV files. Each `TN:` line starts a measurement, even if it repeats the previous name."""
    coverage = ImportedCoverage()
    names: set[str] = set()
    for path, label in labelled_files(places, (".info", ".lcov", ".dat")).items():
        with checked_input(path, "an LCOV file"):
            parser = _LcovParser(coverage, path, label, sources)
            for number, line in read_lines(path):
                try:
                    parser.read(line)
                except (ValueError, KeyError) as error:
                    raise MalformedError(f"line {number} is an invalid or misplaced record") from error
            if parser.source is not None:
                raise MalformedError("it is cut short, with no last end_of_record")
        names.update(measurement.name or label for measurement in parser.measurements)
        check_test_count(len(names))
        coverage.measurements += parser.measurements
    return coverage


class _LcovParser:
    """Reads one file, a line at a time. An invalid line raises ValueError or KeyError."""

    def __init__(self, coverage: ImportedCoverage, file: Path, label: str, sources: Sources) -> None:
        self._coverage = coverage
        self._file = file
        self._label = label
        self._sources = sources
        self._paths: dict[str, str | None] = {}
        self._path: str | None = None  # None in a section about another project's file.
        self.measurements: list[Measurement] = []
        self._function_lines: dict[str, list[int]] = {}  # From FNL records, by index.
        self.source: str | None = None

    def read(self, line: str) -> None:
        match line.partition(":"):
            case "DA", _, fields if self.source:
                number, hits, *_ = fields.split(",")
                if float(hits) > 0 and int(number):
                    covered = _line_number(number)
                    if self._path:
                        self.measurements[-1].covered[self._path].append(covered)
            case "TN", _, name:
                self.measurements.append(Measurement(clean_name(name), self._file, self._label))
            case "SF" | "KF", _, path:
                self._start_section(path.strip())
            case "FN", _, fields:
                first, name = fields.split(",", 1)
                last, has_end, rest = name.partition(",")
                if has_end and last.isdecimal():
                    self._add_function(rest, int(first), int(last))
                else:
                    self._add_function(name, int(first))
            case "FNL", _, fields:
                index, first, *end = fields.split(",")
                self._function_lines[index] = [int(first), *map(int, end[:1])]
            case "FNA", _, fields:
                index, _, name = fields.split(",", 2)
                span = self._function_lines[index]
                if span:
                    self._add_function(name, *span)
                    span.clear()  # Its other names are aliases.
            case "end_of_record", "", _:
                self.source = None
            case key, ":", _ if key.isalpha() and key.isupper() and key != "DA":
                pass  # Branches, totals, and whatever a later version adds.
            case _ if not line.startswith("#"):
                raise ValueError(line)

    def _start_section(self, source: str) -> None:
        if not self.measurements:
            self.measurements.append(Measurement("", self._file, self._label))
        if source not in self._paths:
            self._paths[source] = self._sources.path_of(source, self._file)
        self.source = source
        self._path = self._paths[source]
        self._function_lines = {}

    def _add_function(self, name: str, first: int, last: int | None = None) -> None:
        if self.source is None:
            raise ValueError(name)
        if first and self._path:
            end = _line_number(last) if last else None
            self._coverage.functions[self._path].add(FunctionSpan(name, _line_number(first), end))


def _line_number(number: str | int) -> int:
    line = int(number)
    if not 1 <= line <= MAX_LINE:
        raise ValueError(number)
    return line
