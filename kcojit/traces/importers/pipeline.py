"""Importing another tool's coverage and reports as a plain trace."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from kcojit.errors import KcojitError
from kcojit.files import write_atomically
from kcojit.functions import outline
from kcojit.recorder.safe_names import safe_prefix
from kcojit.recorder.source import functions_in
from kcojit.traces.formats import MAX_LINE, MAX_NAME
from kcojit.traces.importers import coverage_py, lcov
from kcojit.traces.importers.cases import cases_to_tests, safe_exception, safe_ids
from kcojit.traces.importers.gzoltar import read_gzoltar
from kcojit.traces.importers.inputs import Covered, FunctionSpan, ImportedCoverage, Measurement, Observation
from kcojit.traces.importers.junit import read_junit
from kcojit.traces.importers.matching import Matches, match
from kcojit.traces.importers.sources import LineCheck, Sources, check_lines
from kcojit.traces.reading import parse_trace
from kcojit.traces.trace import Trace, merge
from kcojit.traces.working_dir import JobFiles, WorkingDir

MAX_PARSED_BYTES = 2**20

_WORD = re.compile(r"\w+")
_ANONYMOUS = re.compile(r"\(?anonymous_\d{1,5}\)?")

KINDS = ("lcov", "coverage", "gzoltar")
WRONG_LINES_HINT = (
    "The numbers are those of a template's or transpiler's output, or of another commit. "
    "Measure with source maps, and import in the checkout that was tested."
)

_READERS = {"lcov": (lcov.read_lcov, lcov.HINT), "coverage": (coverage_py.read_coverage_py, coverage_py.HINT)}


@dataclass(frozen=True)
class ImportResult:
    """What was imported, and what was not. No name in here holds a value."""

    trace: Trace
    unmeasured: dict[str, list[str]]  # The ids of tests that no coverage was matched to, by outcome.
    unnamed: int  # How many tests have a name of which no part is in the source.
    unmatched: list[str]  # Names in the coverage that fit no test, or several.
    groups: int  # How many measurements covered several tests.
    missing_files: list[str]
    lines: LineCheck


def import_trace(
    kind: str, paths: Sequence[Path], reports: Sequence[Path], *, output: Path, job: str, attempt: int
) -> ImportResult:
    """Import coverage and replace the job's trace in `output`. A failed import replaces nothing."""
    working_dir = WorkingDir.current()
    sources = Sources(working_dir)
    if kind == "gzoltar":
        matches, coverage = _read_gzoltar(paths, reports, sources)
    else:
        matches, coverage = _read_and_match(kind, paths, reports, sources)

    lines = check_lines(_all_lines(matches, coverage), coverage.run_as_python, sources)
    ids = safe_ids([observation.case for observation in matches.observations], sources)
    document = _plain_document(matches.observations, ids, coverage, lines.kept, sources)
    if not any(test["lines"] for test in document["tests"]):
        wrong = lines.misnumbered + lines.past_end + lines.not_code
        if wrong:
            raise KcojitError(
                f"the covered lines of {wrong[0]} are comments, blank or past its end. {WRONG_LINES_HINT}"
            )
        raise KcojitError(f"no test ran a file of {sources.root}. Import in the project that was tested.")

    content = json.dumps({"commit": working_dir.commit, "job": job, "attempt": attempt} | document).encode()
    trace = merge([parse_trace(content, "the import")])  # This also checks a trace's limits.
    _write(content, JobFiles(output, job))

    unmeasured: dict[str, list[str]] = defaultdict(list)
    for id, (case, covered) in zip(ids, matches.observations, strict=True):
        if covered is None:
            unmeasured[case.outcome].append(id)
    return ImportResult(
        trace=trace,
        unmeasured=unmeasured,
        unnamed=sum(id.startswith("*[") for id in ids),
        unmatched=[
            _describe(measurement, sources) for measurement in matches.unmatched if measurement.covered
        ],
        groups=matches.groups,
        missing_files=[path for path in trace.files if not sources.holds(path)],
        lines=lines,
    )


def _read_gzoltar(
    paths: Sequence[Path], reports: Sequence[Path], sources: Sources
) -> tuple[Matches, ImportedCoverage]:
    if reports or len(paths) > 1:
        raise KcojitError("GZoltar's report has its own outcomes. Name its one folder, without --junit.")
    observations, coverage = read_gzoltar(paths[0], sources)
    return Matches(observations), coverage


def _read_and_match(
    kind: str, paths: Sequence[Path], reports: Sequence[Path], sources: Sources
) -> tuple[Matches, ImportedCoverage]:
    if not reports:
        raise KcojitError("coverage files have no test results. Add --junit and the run's JUnit XML.")
    read, hint = _READERS[kind]
    coverage = read(paths, sources)
    entries = read_junit(reports)
    if coverage.is_from_pytest:
        entries = [replace(entry, runner="pytest") for entry in entries]
    cases = cases_to_tests(entries, sources)
    inherited = {}
    if kind == "coverage" and not coverage.is_from_pytest:
        inherited = coverage_py.shared_methods(cases, sources)
    matches = match(coverage.measurements, cases, inherited)

    is_matched = any(observation.covered is not None for observation in matches.observations)
    is_one_total = len({(part.name, part.file) for part in coverage.measurements}) < 2
    is_one_method = len(inherited) == 1 or len({case.name for case in cases}) == 1
    if kind == "lcov" and not coverage.measurements:
        raise KcojitError(f"the coverage in {paths[0]} is empty. Have the tool write it again.")
    if is_one_total and (not is_matched or (matches.groups and not is_one_method)):
        raise KcojitError(f"the coverage in {paths[0]} is not per test. {hint}")
    if not is_matched:
        name = _describe(matches.unmatched[0], sources)
        test = safe_ids(cases[:1], sources)[0]
        raise KcojitError(
            f"no name in the coverage, such as '{name}', fits one test in the report, such as '{test}'. "
            f"{hint}"
        )
    return matches, coverage


def _all_lines(matches: Matches, coverage: ImportedCoverage) -> dict[str, set[int]]:
    lines: dict[str, set[int]] = defaultdict(set)
    for covered in (coverage.at_import, *(observation.covered for observation in matches.observations)):
        for path, numbers in (covered or {}).items():
            lines[path].update(numbers)
    return lines


def _plain_document(
    observations: Sequence[Observation],
    ids: Sequence[str],
    coverage: ImportedCoverage,
    code_lines: dict[str, set[int]],
    sources: Sources,
) -> dict[str, Any]:
    """Build a trace in the plain format. Lines that are not in `code_lines` are left out."""
    numbers: dict[str, int] = {}

    def numbered(covered: Covered) -> dict[int, list[int]]:
        lines = {}
        for path, found in sorted(covered.items()):
            kept = code_lines.get(path, set()).intersection(found)
            if kept:
                number = numbers.setdefault(path, len(numbers))
                lines[number] = sorted(kept)
        return lines

    tests = []
    for id, (case, covered) in zip(ids, observations, strict=True):
        test = {
            "id": id,
            "outcome": case.outcome,
            "duration": round(case.duration, 4),
            "exception": safe_exception(case.exception, sources) if case.outcome == "failed" else "",
            "lines": numbered(covered or {}),
        }
        if covered is None or (covered and not test["lines"]):
            test["measured"] = False
        if case.outcome == "flaky":
            # A plain trace says that a test is flaky by listing it as both failed and passed.
            tests.append(test | {"outcome": "failed"})
            tests.append(test | {"outcome": "passed"})
        else:
            tests.append(test)

    import_lines = numbered(coverage.at_import)
    functions = []
    for path, number in numbers.items():
        reported = coverage.functions[path]
        for span in _function_spans(path, reported, sources, has_declared_names=coverage.has_declared_names):
            functions.append([number, *span])
    return {
        "runner": _runner(observations),
        "files": list(numbers),
        "functions": functions,
        "import_lines": import_lines,
        "tests": tests,
    }


def _function_spans(
    path: str, reported: Collection[FunctionSpan], sources: Sources, *, has_declared_names: bool
) -> list[tuple[str, int, int]]:
    """Return the name, first line and last line of each function in a file.

    If the tool gives no last line, it comes from the source, or else the function ends before the next one.

    A function may be named at run time, after a value. So a name with words that are not in the source is
    replaced by the name that the source has at that line.
    """
    source = sources.read(path) or b""
    words = set(_WORD.findall(source.decode(errors="replace")))
    if len(source) > MAX_PARSED_BYTES:
        source = b""
    if path.endswith(".py"):
        parsed = functions_in(source)
        if parsed:  # It is empty if the syntax is too new for this Python.
            return parsed

    has_word = words.__contains__ if words else sources.code.has_word
    unsafe = set()
    for span in reported:
        is_in_source = all(map(has_word, _WORD.findall(span.name)))
        if not (has_declared_names or is_in_source or _ANONYMOUS.fullmatch(span.name)):
            unsafe.add(span.name)

    starts = sorted({span.first for span in reported})
    ends = dict.fromkeys(starts, MAX_LINE)
    for start, next_start in pairwise(starts):
        ends[start] = next_start - 1
    names = {}
    if source and (unsafe or any(span.last is None for span in reported)):
        for function in outline(PurePosixPath(path).name, source).function_list:
            ends[function.start_line] = function.end_line
            names[function.start_line] = function.name

    spans = set()
    for name, first, last in reported:
        safe = names.get(first, f"(line {first})") if name in unsafe else name
        spans.add((safe[:MAX_NAME], first, last or ends[first]))
    return sorted(spans)


def _runner(observations: Sequence[Observation]) -> str:
    runners = {observation.case.runner for observation in observations}
    if runners in ({"pytest"}, {"unittest"}):
        return runners.pop()
    return "unknown"


def _describe(measurement: Measurement, sources: Sources) -> str:
    """Return a measurement's name without values, since messages end up in logs."""
    safe = safe_prefix(measurement.name, sources.code)
    return safe if safe == measurement.name else f"{safe}*"


def _write(content: bytes, files: JobFiles) -> None:
    files.make_folder()
    write_atomically(files.imported, gzip.compress(content, 6, mtime=0))
    for path in set(files.existing()) - {files.imported}:
        path.unlink(missing_ok=True)
