"""The summary of an import, and warnings about what it left out."""

from collections.abc import Iterator, Sequence

from kcojit.traces.importers.pipeline import WRONG_LINES_HINT, ImportResult
from kcojit.traces.trace import Trace
from kcojit.wording import count, name_few, shorten

MAX_NAMES = 5
MAX_NAME_LENGTH = 100
MIN_TESTS_TO_SHARE_A_LINE = 10


def summary(trace: Trace) -> str:
    failed = sum(test.outcome == "failed" for test in trace.tests)
    flaky = sum(test.outcome == "flaky" for test in trace.tests)
    outcomes = f"{failed:,} failed, {flaky:,} flaky" if flaky else f"{failed:,} failed"
    return f"Imported {count(len(trace.tests), 'test')} ({outcomes}) over {count(len(trace.files), 'file')}."


def warnings(result: ImportResult) -> Iterator[str]:
    yield from _about_tests(result)
    yield from _about_lines(result)


def _about_tests(result: ImportResult) -> Iterator[str]:
    for outcome in ("failed", "passed"):
        ids = result.unmeasured.get(outcome)
        if ids:
            yield f"no coverage was matched to {count(len(ids), outcome + ' test')}: {_quoted(ids)}."
    if result.unmatched:
        yield (
            f"left out the coverage of {count(len(result.unmatched), 'name')} that fit no test in the "
            f"report, or several: {_quoted(result.unmatched)}."
        )
    if result.groups:
        yield (
            f"{count(result.groups, 'measurement')} covered several tests. Each counts as failed if any of "
            "its tests failed. Measuring each test by itself gives a more precise diagnosis."
        )
    if result.unnamed:
        yield (
            f"the source here does not have the name of {count(result.unnamed, 'test')}. Such a name may "
            "hold a secret, so it becomes *[0], *[1] and so on, in the report's order. To keep the names, "
            "import in the checkout that has the tests."
        )


def _about_lines(result: ImportResult) -> Iterator[str]:
    paths = result.missing_files
    if paths:
        yield f"{count(len(paths), 'file')} could not be found from this folder: {_quoted(paths)}."
    paths = result.lines.misnumbered
    if paths:
        yield (
            f"left out {count(len(paths), 'file')} whose covered lines do not fit the source: "
            f"{_quoted(paths)}. {WRONG_LINES_HINT}"
        )
    paths = result.lines.past_end
    if paths:
        yield f"left out covered lines past the end of {count(len(paths), 'file')}: {_quoted(paths)}."
    paths = result.lines.not_code
    if paths:
        yield f"left out covered comments and blank lines in {count(len(paths), 'file')}: {_quoted(paths)}."
    measured = sum(bool(test.lines.paths) for test in result.trace.tests)
    if measured >= MIN_TESTS_TO_SHARE_A_LINE and not _shares_a_line(result.trace):
        yield (
            "no two tests share a line, so each line may be credited to its first test alone. "
            "For coverage.py, set COVERAGE_CORE=ctrace."
        )


def _shares_a_line(trace: Trace) -> bool:
    seen: set[tuple[str, int]] = set()
    for test in trace.tests:
        lines = {(path, line) for path, numbers in test.lines.by_path().items() for line in numbers}
        if not seen.isdisjoint(lines):
            return True
        seen |= lines
    return False


def _quoted(names: Sequence[str]) -> str:
    quoted = [f"'{shorten(name.strip(), MAX_NAME_LENGTH)}'" for name in names]
    return name_few(quoted, MAX_NAMES)
