"""Writing what was imported as a plain trace."""

from collections.abc import Sequence
from typing import Any

from kcojit.traces.importers.functions import spans_in
from kcojit.traces.importers.model import Coverage, Covered, Observation
from kcojit.traces.importers.naming import safe_exception
from kcojit.traces.importers.sources import Sources


def as_plain(
    observations: Sequence[Observation],
    ids: Sequence[str],
    coverage: Coverage,
    code_lines: dict[str, set[int]],
    sources: Sources,
) -> dict[str, Any]:
    """Lines that are not in `code_lines` are left out."""
    numbers: dict[str, int] = {}

    def numbered(covered: Covered) -> dict[int, list[int]]:
        lines = {}
        for path, found in sorted(covered.items()):
            if kept := code_lines.get(path, set()).intersection(found):
                lines[numbers.setdefault(path, len(numbers))] = sorted(kept)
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
        for span in spans_in(path, reported, sources, has_declared_names=coverage.has_declared_names):
            functions.append([number, *span])
    return {
        "runner": _runner(observations),
        "files": list(numbers),
        "functions": functions,
        "import_lines": import_lines,
        "tests": tests,
    }


def _runner(observations: Sequence[Observation]) -> str:
    runners = {observation.case.runner for observation in observations}
    return runners.pop() if runners in ({"pytest"}, {"unittest"}) else "unknown"
