"""The sentences that the text and Markdown views of a diagnosis share."""

from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.runners.reproduce import FailedTest, reproduce_command
from kcojit.traces.trace import THREADS_GAP, TRACER_GAP
from kcojit.wording import count, line_range, percent

MAX_RANGES = 4
MAX_STALE_USES = 3
MIN_SHOWN = 0.005  # A less likely suspect is not listed.
MIN_NOT_THIS_CHANGE = 0.3  # Most diffs get a smaller probability, so that one is not worth a sentence.

Name = Callable[[str], str]  # It marks up a path, a function or a branch.

BY_RANKING = "by the ranking alone"
ALTERNATIVE = "If the change only exposed an older fault"
_NO_SOURCE = "Failed without running any source"
_NO_COVERAGE = "Failed, with no coverage matched"
_CUT_SHORT = "The recording was cut short, so tests may be missing."
_GAPS = {
    THREADS_GAP: "Threads that native code started are missing. Python 3.12 or later records them.",
    TRACER_GAP: "A debugger or another tool paused the recording, so lines are missing.",
}


def quoted(text: str) -> str:
    return f"`{text}`"


def summary(diagnosis: Diagnosis) -> str:
    sentence = f"{failure_count(diagnosis)}, {pass_count(diagnosis)}."
    return " ".join([sentence, *what_is_missing(diagnosis)])


def what_is_missing(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.gaps:
        return [_GAPS[gap] for gap in diagnosis.gaps]
    if diagnosis.is_partial:
        return [_CUT_SHORT]
    return []


def failure_count(diagnosis: Diagnosis, others: int = 0) -> str:
    """Return '2 tests failed'. `others` are failures that were left out of the diagnosis."""
    files = _count_compile_errors(diagnosis)
    tests = diagnosis.failed - files + others
    parts = []
    if tests and diagnosis.is_hang and not others:
        parts.append(f"{count(tests, 'test')} did not finish")
    elif tests:
        parts.append(f"{count(tests, 'test')} failed")
    if files:
        parts.append(f"{count(files, 'file')} did not compile")
    return ", ".join(parts) or "No test failed"


def pass_count(diagnosis: Diagnosis) -> str:
    """Return the words that follow those of `failure_count`."""
    if _count_compile_errors(diagnosis):
        return f"{count(diagnosis.passed, 'test')} passed"
    return f"{diagnosis.passed:,} passed"


def is_compile_error(failure: Failure) -> bool:
    """A trace lists a file that does not compile as a failed test."""
    return failure.exception == "CompileError"


def why_no_ranking(diagnosis: Diagnosis) -> str:
    if not all(failure.is_measured for failure in diagnosis.unexplained):
        return "No coverage was matched to the failing tests, so nothing is ranked."
    if any(map(is_compile_error, diagnosis.unexplained)):
        return "Some code does not compile, so nothing is ranked. The failure gives its file and line."
    if diagnosis.unexplained:
        return (
            "No failing test ran any of the project's source, so nothing is ranked. "
            "Look at the tests themselves, or at code that runs at import or in another process."
        )
    return "There is nothing to diagnose."


def headline(diagnosis: Diagnosis) -> str:
    """Return the words before the top suspect."""
    if diagnosis.is_flat:
        return "No clear suspect. Top candidate"
    return f"Likeliest{condition(diagnosis)}"


def condition(diagnosis: Diagnosis) -> str:
    return ", if the change is at fault" if diagnosis.alternative else ""


def evidence(suspect: Suspect) -> str:
    """Return a sentence on the tests that ran the suspect's likeliest line."""
    if not suspect.name:
        return "The diff changes this file, which is not traced source."
    line = "That line" if len(suspect.lines) == 1 else "The likeliest of these lines"
    verb = "runs at import, and may affect" if suspect.at_import else "was run by"
    failing, passing = suspect.line_evidence
    return f"{line} {verb} {failing:,} failing and {count(passing, 'passing test')}."


def caveats(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.is_flat:
        hint = "A smaller failing test" if diagnosis.diff else "A diff, or a smaller failing test,"
        yield f"Several suspects score about the same. {hint} would help to separate them."
    if diagnosis.diff:
        yield from _caveats_on_diff(diagnosis)
    if diagnosis.truncated:
        yield "The search for combinations of faults was cut short, so the figures are rougher than usual."
    if diagnosis.faults > 1:
        yield f"The failures most likely have {diagnosis.faults:,} separate causes."


def stale_uses(diagnosis: Diagnosis, name: Name = quoted) -> list[str]:
    """Return a sentence on each of the first unchanged lines that may need to change too."""
    sentences = []
    for use in diagnosis.stale_uses[:MAX_STALE_USES]:
        place = name(f"{use.path}:{use.line}")
        if use.reason == "removed":
            sentences.append(f"{place} still uses {name(use.name)}, a name that the change removes.")
        else:
            sentences.append(f"{place} still calls {name(use.name)}, whose parameters have changed.")
    return sentences


def remarks(diagnosis: Diagnosis, failure: Failure) -> list[str]:
    """Return short notes on how a failure relates to the diff."""
    if is_compile_error(failure):
        return []
    if failure.is_changed:
        return ["test changed"]
    if diagnosis.diff and failure.ran_change is False:
        return ["ran no changed function"]
    return []


def failure_lists(diagnosis: Diagnosis) -> list[tuple[str, Sequence[Failure]]]:
    """Return the failed tests under their headings."""
    if diagnosis.is_hang:  # They are listed as still running.
        return []
    lists: dict[str, list[Failure]] = {"Failed": list(diagnosis.failures), _NO_SOURCE: [], _NO_COVERAGE: []}
    for failure in diagnosis.unexplained:
        heading = _NO_SOURCE if failure.is_measured else _NO_COVERAGE
        lists[heading].append(failure)
    return [(heading, failures) for heading, failures in lists.items() if failures]


def other_test_lists(diagnosis: Diagnosis) -> list[tuple[str, Sequence[str]]]:
    """Return the ids of the tests that gave no evidence, under their headings."""
    lists = {
        "Flaky: both failed and passed, so nothing is blamed": diagnosis.flaky,
        "Still running when the run was stopped": diagnosis.unfinished,
        "Not run yet, and would separate the suspects": diagnosis.next_tests,
    }
    return [(heading, ids) for heading, ids in lists.items() if ids]


def shortlist(suspects: Sequence[Suspect], limit: int) -> list[Suspect]:
    """Return the first suspect and the others that are likely enough to show, up to `limit` in all."""
    others = [suspect for suspect in suspects[1:limit] if suspect.probability >= MIN_SHOWN]
    return [*suspects[:1], *others][:limit]


def line_ranges(lines: Sequence[int]) -> str:
    """Return '12-15, 18'."""
    ranges: list[tuple[int, int]] = []
    for line in lines:
        first = line
        if ranges and line == ranges[-1][1] + 1:
            first, _ = ranges.pop()
        ranges.append((first, line))
    shown = ", ".join(line_range(first, last) for first, last in ranges[:MAX_RANGES])
    if len(ranges) > MAX_RANGES:
        return f"{shown} and more, to {lines[-1]}"
    return shown


def reproduce(diagnosis: Diagnosis, here: str = ".") -> str | None:
    """Return a shell command, to be run in the folder `here`, for the first few failures."""
    failures = (*diagnosis.failures, *diagnosis.unexplained)
    return reproduce_command([FailedTest(each.runner, each.folder, each.id) for each in failures], here)


def _count_compile_errors(diagnosis: Diagnosis) -> int:
    return sum(map(is_compile_error, (*diagnosis.failures, *diagnosis.unexplained)))


def _caveats_on_diff(diagnosis: Diagnosis) -> Iterator[str]:
    tests = list(filterfalse(is_compile_error, diagnosis.failures))
    unrelated = [failure for failure in tests if failure.ran_change is False]
    if tests and len(unrelated) == len(tests):
        yield "No failing test ran a changed function."
    elif unrelated:
        yield f"{count(len(unrelated), 'failing test')} ran no changed function."
    changed = sum(failure.is_changed for failure in unrelated)
    if changed:
        yield f"The diff changes {count(changed, 'failing test')}, which may be wrong or expose an old fault."
    if diagnosis.not_this_change and diagnosis.not_this_change >= MIN_NOT_THIS_CHANGE:
        yield f"The chance that the diff is not the cause is {percent(diagnosis.not_this_change)}."
