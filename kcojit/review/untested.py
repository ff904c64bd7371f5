"""Finding the changed lines that no test ran."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from coverage.config import DEFAULT_EXCLUDE
from coverage.exceptions import NotPython
from coverage.parser import PythonParser

from kcojit.functions import outline
from kcojit.git.changes import diff_texts
from kcojit.git.diffs import Edit, read_edits
from kcojit.history.comments import syntax_of
from kcojit.recorder.source import functions_in
from kcojit.review.coverage import Coverage
from kcojit.review.coverage_formats import FileCoverage
from kcojit.review.findings import MAX_FINDINGS, Finding
from kcojit.review.result import LineCoverage
from kcojit.risk.branch import MAX_SENTENCE_LENGTH
from kcojit.traces.trace import MODULE
from kcojit.wording import shorten

_WORD = re.compile(rb"\w")


class ChangedSource(NamedTuple):
    path: str
    text: bytes  # In the head's version.
    edits: Sequence[Edit]


class Untested(NamedTuple):
    findings: list[Finding]  # Those of one function are together, and the riskiest function is first.
    lines: LineCoverage | None  # None if no changed line is measured.


class _Function(NamedTuple):
    name: str
    first: int
    last: int


def find_untested(
    sources: Sequence[ChangedSource],
    coverage: Coverage,
    risks: Mapping[str, float],
    warn: Callable[[str], None],
) -> Untested:
    """Return a finding for each run of untested lines. A function's risk is its file's times their number."""
    usual_risk = sum(risks.values()) / len(risks) if risks else 1
    measured = 0
    by_function: dict[tuple[str, _Function], list[Finding]] = {}
    for source in sources:
        has_run = _measured_lines(source, coverage, warn)
        added = _added_lines(source)
        measured += len(added.intersection(has_run))
        untested = {line for line in added if has_run.get(line) is False}
        for function, finding in _findings(source, untested, sorted(has_run)):
            by_function.setdefault((source.path, function), []).append(finding)
    if not measured:
        return Untested([], None)

    def risk(findings: list[Finding]) -> float:
        return risks.get(findings[0].path, usual_risk) * _count_lines(findings)

    ordered = []
    for findings in sorted(by_function.values(), key=risk, reverse=True):
        ordered += findings
    return Untested(ordered[:MAX_FINDINGS], LineCoverage(measured, _count_lines(ordered)))


def _added_lines(source: ChangedSource) -> set[int]:
    added: set[int] = set()
    for edit in source.edits:
        first = edit.new_offset + 1
        added.update(range(first, first + len(edit.added)))
    return added


def _findings(
    source: ChangedSource, untested: set[int], measured: Sequence[int]
) -> Iterator[tuple[_Function, Finding]]:
    """Yield a finding for each run of `untested` lines in one function that no other measured line breaks."""
    if not untested:
        return
    functions = _functions(source)
    owners = {line: _function_at(line, functions) for line in untested}
    for function, group in groupby(measured, key=owners.get):
        if function is None:
            continue
        lines = tuple(group)
        name = shorten(function.name, MAX_SENTENCE_LENGTH)
        span = lines[0], lines[-1]
        yield function, Finding("untested", source.path, span, detail=name, untested_lines=lines)


def _count_lines(findings: Sequence[Finding]) -> int:
    return sum(len(finding.untested_lines) for finding in findings)


def _measured_lines(
    source: ChangedSource, coverage: Coverage, warn: Callable[[str], None]
) -> dict[int, bool]:
    """Return whether each measured line ran, by its number in the head's version."""
    reports = coverage.files.get(source.path)
    if not reports:
        return {}
    tested = coverage.read_tested(source.path)
    if tested is None:
        return {}
    tested = tested.replace(b"\r\n", b"\n")
    length = tested.count(b"\n") + 1
    run: set[int] = set()
    missed: set[int] = set()
    for report in reports:
        if max(report.run | report.missed, default=0) > length:
            warn(
                f"the coverage of {source.path} is of another version, so it is ignored. Run the tests again."
            )
            return {}
        report = _with_statements_only(report, source.path, tested)
        run |= report.run
        missed |= report.missed
    numbers = _line_numbers(tested, source.text.replace(b"\r\n", b"\n"))
    return {numbers[line]: line in run for line in run | missed if line in numbers}


def _with_statements_only(report: FileCoverage, path: str, text: bytes) -> FileCoverage:
    if report.lists_only_run:
        return _python_statements(report, text)
    if not report.has_whole_blocks:
        return report
    syntax = syntax_of(path)
    code = set()
    for number, line in enumerate(syntax.without_blocks(text).split(b"\n"), 1):
        if _WORD.search(syntax.code(line)):
            code.add(number)
    return FileCoverage(report.run & code, report.missed & code)


def _python_statements(report: FileCoverage, text: bytes) -> FileCoverage:
    """Find the statements that did not run as coverage.py does, with its default exclusions."""
    source = text.decode("utf-8-sig", errors="replace")
    parser = PythonParser(text=source or "\n", exclude="|".join(DEFAULT_EXCLUDE))
    try:
        parser.parse_source()
    except (NotPython, RecursionError, ValueError):
        return FileCoverage(report.run)
    run = parser.translate_lines(report.run)
    return FileCoverage(parser.statements & run, parser.statements - run)


def _line_numbers(tested: bytes, head: bytes) -> dict[int, int]:
    """Map the lines that two versions share. CI tests a merge with the base, and a checkout may be edited."""
    edits = [] if tested == head else read_edits(io.BytesIO(diff_texts(tested, head)))
    numbers = {}
    start = 0
    shift = 0
    for edit in [*edits, Edit(tested.count(b"\n") + 1, [], 0, [])]:
        for line in range(start + 1, edit.old_offset + 1):
            numbers[line] = line + shift
        start = edit.old_offset + len(edit.removed)
        shift += len(edit.added) - len(edit.removed)
    return numbers


def _functions(source: ChangedSource) -> list[_Function]:
    if source.path.endswith(".py"):
        return [_Function(*function) for function in functions_in(source.text)]
    found = outline(source.path, source.text).function_list
    return [_Function(function.name, function.start_line, function.end_line) for function in found]


def _function_at(line: int, functions: Sequence[_Function]) -> _Function:
    """Return the innermost function with a name that holds the line."""
    holders = []
    for function in functions:
        if function.first <= line <= function.last and function.name not in ("", "(anonymous)"):
            holders.append(function)
    return max(holders, key=lambda function: function.first, default=_Function(MODULE, 0, 0))
