"""GZoltar's text report: spectra.csv names the columns of matrix.txt, and tests.csv its rows.

Despite their names, neither is CSV: GZoltar quotes nothing, and names and messages hold commas.
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kcojit.errors import KcojitError
from kcojit.traces.formats import MAX_LINE
from kcojit.traces.importers.inputs import (
    Case,
    Covered,
    FunctionSpan,
    ImportedCoverage,
    MalformedError,
    Observation,
    Outcome,
    check_test_count,
    checked_input,
    empty_covered,
    parse_duration,
    read_lines,
)
from kcojit.traces.importers.sources import Sources

# As in org.shop$Cart$Item#price(int,java.lang.String):42
_PROBE = re.compile(r"([\w.]*)\$([\w$-]+)#([^(]+)(\(.*\)):(-?\d{1,9})")
# What follows a test's name: its outcome, its nanoseconds, and the class that its stack trace begins with.
_OUTCOME = re.compile(r", *(PASS|FAIL) *(?:$|,([^,]*)(?:, *((?:[\w$]+\.)+[\w$]+)(?=[:\s]|$))?)")
_LAMBDA = re.compile(r"lambda\$(.+)\$\d+")


class _Probe(NamedTuple):
    """A place in the code that GZoltar measures: one column of the matrix."""

    path: str
    function: str
    signature: str
    line: int  # Zero if it is not known.


def read_gzoltar(place: Path, sources: Sources) -> tuple[list[Observation], ImportedCoverage]:
    """Return the tests and the functions of their files. The report may be anywhere below `place`."""
    folder = _report_in(place)
    probes = _probes(folder / "spectra.csv", sources)
    cases = _cases(folder / "tests.csv")
    observations = []
    with checked_input(folder / "matrix.txt", "GZoltar's matrix"):
        rows = read_lines(folder / "matrix.txt")
        for case, (number, row) in zip(cases, rows, strict=False):
            observations.append(Observation(case, _read_row(row, number, case, probes)))
        if len(observations) < len(cases) or any(rows):
            raise MalformedError(f"it does not have a row for each of the {len(cases):,} in tests.csv")
    return observations, _functions(probes)


def _read_row(row: str, number: int, case: Case, probes: list[_Probe]) -> Covered:
    """Return the lines that a test ran. Its row has a 0 or 1 for each probe, and then + or -."""
    cells = "".join(row.split()).encode()
    hits = cells[:-1]
    if len(hits) != len(probes) or hits.strip(b"01"):
        raise MalformedError(f"line {number} lacks a 0 or 1 for each of the {len(probes):,} in spectra.csv")
    sign = b"-" if case.outcome == "failed" else b"+"
    if not cells.endswith(sign):
        raise MalformedError(f"line {number} does not end in the outcome that tests.csv gives")

    is_hit = np.frombuffer(hits, np.uint8) == ord("1")  # Shape: (probes,).
    covered = empty_covered()
    for column in np.flatnonzero(is_hit).tolist():
        probe = probes[column]
        if probe.line:
            covered[probe.path].append(probe.line)
    return covered


def _report_in(place: Path) -> Path:
    found = [place] if place.is_file() else sorted(place.rglob("matrix.txt"))
    if not found:
        raise KcojitError(f"there is no matrix.txt in {place}. Name the folder of GZoltar's txt report.")
    if len(found) > 1:
        raise KcojitError(f"{place} holds {len(found)} reports. Import each by itself, with its own --job.")
    return found[0].parent


def _probes(path: Path, sources: Sources) -> list[_Probe]:
    probes: list[_Probe] = []
    with checked_input(path, "GZoltar's list of lines"):
        for number, line in read_lines(path):
            match = _PROBE.fullmatch(line)
            is_header = line == "name" and not probes
            if match:
                probes.append(_probe(match, path, sources))
            elif not is_header:
                raise MalformedError(f"line {number} is not of the form package$Class#method():line")
        if not probes:
            raise MalformedError("it is empty")
    return probes


def _probe(match: re.Match[str], report: Path, sources: Sources) -> _Probe:
    package, owner, method, parameters, line = match.groups()
    outer_class = owner.partition("$")[0]
    source = f"{package.replace('.', '/')}/{outer_class}.java".lstrip("/")
    class_name = owner.replace("$", ".")
    method_name = _LAMBDA.sub(r"\1", method)
    return _Probe(
        path=sources.path_of(source, report) or source,
        function=f"{class_name}.{method_name}",
        signature=method + parameters,
        line=int(line) if 0 < int(line) <= MAX_LINE else 0,
    )


def _cases(path: Path) -> list[Case]:
    cases = []
    with checked_input(path, "GZoltar's list of tests"):
        for _, line in read_lines(path):
            match = _OUTCOME.search(line)
            if match is None:  # The header, or part of a stack trace.
                continue
            status, nanoseconds, exception = match.groups("")
            owner, _, name = line[: match.start()].strip().partition("#")
            outcome: Outcome = "failed" if status == "FAIL" else "passed"
            cases.append(Case(owner, name, outcome, parse_duration(nanoseconds) / 1e9, exception))
            check_test_count(len(cases))
        if not cases:
            raise MalformedError("no line is of the form name,PASS or name,FAIL")
    return cases


def _functions(probes: list[_Probe]) -> ImportedCoverage:
    lines = defaultdict(list)
    for probe in probes:
        if probe.line:
            lines[probe.path, probe.function, probe.signature].append(probe.line)
    coverage = ImportedCoverage(has_declared_names=True)
    for (path, name, signature), numbers in lines.items():
        if not _LAMBDA.match(signature):  # A lambda counts as part of its method.
            coverage.functions[path].add(FunctionSpan(name, min(numbers), max(numbers)))
    return coverage
