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
    Coverage,
    FunctionSpan,
    MalformedError,
    Observation,
    check_test_count,
    checked_input,
    empty_covered,
    parse_duration,
    read_lines,
)
from kcojit.traces.importers.sources import Sources

# As in org.shop$Cart$Item#price(int,java.lang.String):42
_PROBE = re.compile(r"([\w.]*)\$([\w$-]+)#([^(]+)(\(.*\)):(-?\d{1,9})")
# What follows a test's name: its verdict, its nanoseconds, and the class that its stack trace begins with.
_VERDICT = re.compile(r", *(PASS|FAIL) *(?:$|,([^,]*)(?:, *((?:[\w$]+\.)+[\w$]+)(?=[:\s]|$))?)")
_LAMBDA = re.compile(r"lambda\$(.+)\$\d+")


class _Probe(NamedTuple):
    path: str
    function: str
    signature: str
    line: int


def read_gzoltar(place: Path, sources: Sources) -> tuple[list[Observation], Coverage]:
    """The tests, and the functions of their files. The report may lie anywhere below `place`."""
    folder = _report_in(place)
    probes = _probes(folder / "spectra.csv", sources)
    cases = _cases(folder / "tests.csv")
    observations = []
    with checked_input(folder / "matrix.txt", "GZoltar's matrix"):
        rows = read_lines(folder / "matrix.txt")
        for case, (number, row) in zip(cases, rows, strict=False):
            cells = "".join(row.split()).encode()
            if len(cells) != len(probes) + 1 or cells[:-1].strip(b"01"):
                raise MalformedError(
                    f"line {number} lacks a 0 or 1 for each of the {len(probes):,} in spectra.csv"
                )
            if cells[-1:] != (b"-" if case.outcome == "failed" else b"+"):
                raise MalformedError(f"line {number} does not end in the verdict that tests.csv gives")
            covered = empty_covered()
            for column in np.flatnonzero(np.frombuffer(cells, np.uint8) == ord("1")).tolist():
                if (probe := probes[column]).line:
                    covered[probe.path].append(probe.line)
            observations.append(Observation(case, covered))
        if len(observations) < len(cases) or any(rows):
            raise MalformedError(f"it does not have a row for each of the {len(cases):,} in tests.csv")
    return observations, _functions(probes)


def _report_in(place: Path) -> Path:
    found = [place] if place.is_file() else sorted(place.rglob("matrix.txt"))
    if not found:
        raise KcojitError(f"there is no matrix.txt in {place}. Name the folder of GZoltar's txt report.")
    if found[1:]:
        raise KcojitError(f"{place} holds {len(found)} reports. Import each by itself, with its own --job.")
    return found[0].parent


def _probes(path: Path, sources: Sources) -> list[_Probe]:
    probes = []
    with checked_input(path, "GZoltar's list of lines"):
        for number, line in read_lines(path):
            if found := _PROBE.fullmatch(line):
                package, owner, method, signature, at = found.groups()
                source = f"{package.replace('.', '/')}/{owner.partition('$')[0]}.java".lstrip("/")
                source = sources.path_of(source, path) or source
                name = ".".join([owner.replace("$", "."), _LAMBDA.sub(r"\1", method)])
                probes.append(_Probe(source, name, method + signature, int(at) * (0 < int(at) <= MAX_LINE)))
            elif probes or line != "name":
                raise MalformedError(f"line {number} is not of the form package$Class#method():line")
        if not probes:
            raise MalformedError("it is empty")
    return probes


def _cases(path: Path) -> list[Case]:
    cases = []
    with checked_input(path, "GZoltar's list of tests"):
        for _, line in read_lines(path):
            if found := _VERDICT.search(line):  # Other lines are the header, or part of a stack trace.
                verdict, nanoseconds, exception = found.groups("")
                owner, _, name = line[: found.start()].strip().partition("#")
                seconds = parse_duration(nanoseconds) / 1e9
                cases.append(
                    Case(owner, name, "failed" if verdict == "FAIL" else "passed", seconds, exception)
                )
                check_test_count(len(cases))
        if not cases:
            raise MalformedError("no line is of the form name,PASS or name,FAIL")
    return cases


def _functions(probes: list[_Probe]) -> Coverage:
    lines = defaultdict(list)
    for probe in probes:
        if probe.line:
            lines[probe.path, probe.function, probe.signature].append(probe.line)
    coverage = Coverage(has_declared_names=True)
    for (path, name, signature), numbers in lines.items():
        if not _LAMBDA.match(signature):  # It is part of its method.
            coverage.functions[path].add(FunctionSpan(name, min(numbers), max(numbers)))
    return coverage
