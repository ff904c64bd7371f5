"""What the text and Markdown views of a diagnosis both say."""

from collections.abc import Iterator, Sequence

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect, SuspectCommit, TestCounts
from kcojit.runners.reproduce import FailedTest, reproduce_command
from kcojit.traces.trace import THREADS_GAP, TRACER_GAP
from kcojit.wording import count, percent

MAX_RANGES = 4
MAX_NAMED = 3
WORTH_SHOWING = 0.005
# The most that real bugs bear out, however certain Barinel is. See docs/diagnosis.md.
SUREST_OF_CHANGED, SUREST_OF_OTHERS = 0.9, 0.7
RIVAL = "If the change only exposed an older fault"  # Its chance is not shown: the others' assume the diff.
_CUT_SHORT = "The recording was cut short, so tests may be missing."
_GAPS = {
    THREADS_GAP: "Threads that native code started are missing. Python 3.12 or later records them.",
    TRACER_GAP: "A debugger or another tool paused the recording, so lines are missing.",
}


def chance(of: Suspect | SuspectCommit) -> str:
    surest = SUREST_OF_CHANGED if isinstance(of, SuspectCommit) or of.changed else SUREST_OF_OTHERS
    return f">{surest:.0%}" if of.probability > surest else percent(of.probability)


def some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - MAX_NAMED:,} more" if names[MAX_NAMED:] else ""
    return ", ".join(names[:MAX_NAMED]) + rest


def tally(diagnosis: Diagnosis) -> str:
    sentence = f"{failure_count(diagnosis)}, {diagnosis.passed:,} passed."
    return " ".join([sentence, *what_is_missing(diagnosis)])


def what_is_missing(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.gaps:
        return [_GAPS[gap] for gap in diagnosis.gaps]
    return [_CUT_SHORT] if diagnosis.is_partial else []


def failure_count(diagnosis: Diagnosis, others: int = 0) -> str:
    """'2 tests failed'. `others` are failures that were left out of the diagnosis."""
    failed = diagnosis.failed + others
    if not failed:
        return "No test failed"
    verb = "did not finish" if diagnosis.is_hang and not others else "failed"
    return f"{count(failed, 'test')} {verb}"


def why_no_ranking(diagnosis: Diagnosis) -> str:
    if not all(failure.is_measured for failure in diagnosis.unexplained):
        return "No coverage was matched to the failing tests, so nothing is ranked."
    if diagnosis.unexplained:
        return (
            "No failing test ran any of the project's source, so nothing is ranked. "
            "Look at the tests themselves, or at code that runs at import or in another process."
        )
    return "There is nothing to diagnose."


def lead(diagnosis: Diagnosis) -> str:
    return "No clear suspect. First among many" if diagnosis.is_flat else f"Likeliest{proviso(diagnosis)}"


def proviso(diagnosis: Diagnosis) -> str:
    return ", if the change is at fault" if diagnosis.alternative else ""


def ran_by(evidence: TestCounts) -> str:
    return f"{evidence.failing:,} failing and {count(evidence.passing, 'passing test')}"


def evidence(suspect: Suspect) -> str:
    line = "That line" if len(suspect.lines) == 1 else "The likeliest of these lines"
    runs = "runs at import, and may affect" if suspect.at_import else "was run by"
    return f"{line} {runs} {ran_by(suspect.line_evidence)}."


def caveats(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.is_flat:
        hint = "A smaller failing test" if diagnosis.diff else "A diff, or a smaller failing test,"
        yield f"The evidence is flat: these tests cannot tell the suspects apart. {hint} would narrow it."
    if diagnosis.diff:
        yield from _about_the_diff(diagnosis)
    if diagnosis.truncated:
        yield "The search for combinations of faults was cut short, so the figures are rougher than usual."
    if diagnosis.faults > 1:
        yield f"The failures most likely have {diagnosis.faults:,} separate causes."


def _about_the_diff(diagnosis: Diagnosis) -> Iterator[str]:
    untouched = [failure for failure in diagnosis.failures if failure.ran_change is False]
    if len(untouched) == len(diagnosis.failures):
        yield "No failing test ran a changed function."
    elif untouched:
        yield f"{count(len(untouched), 'failing test')} ran no changed function."
    if changed := sum(failure.is_changed for failure in untouched):
        yield f"The diff changes {count(changed, 'failing test')}, which may be wrong or expose an old fault."


def remarks(diagnosis: Diagnosis, failure: Failure) -> list[str]:
    """What a failure has to do with the diff, where that is worth a word."""
    if failure.is_changed:
        return ["test changed"]
    return ["ran no changed function"] if diagnosis.diff and failure.ran_change is False else []


def failure_lists(diagnosis: Diagnosis) -> Iterator[tuple[str, Sequence[Failure]]]:
    if diagnosis.is_hang:  # They are listed as still running.
        return iter(())
    lists = {
        "Failed": diagnosis.failures,
        "Failed without running any source": [each for each in diagnosis.unexplained if each.is_measured],
        "Failed, with no coverage matched": [each for each in diagnosis.unexplained if not each.is_measured],
    }
    return ((heading, failures) for heading, failures in lists.items() if failures)


def shortlist(suspects: Sequence[Suspect], most: int) -> Sequence[Suspect]:
    return [
        each for rank, each in enumerate(suspects[:most]) if not rank or each.probability >= WORTH_SHOWING
    ]


def set_apart(diagnosis: Diagnosis) -> Iterator[tuple[str, Sequence[str]]]:
    """Headings and test ids, for the tests that are no evidence."""
    lists = {
        "Flaky: both failed and passed, so nothing is blamed": diagnosis.flaky,
        "Still running when the run was stopped": diagnosis.unfinished,
        "Not run yet, and would tell the suspects apart": diagnosis.next_tests,
    }
    return ((heading, ids) for heading, ids in lists.items() if ids)


def line_ranges(lines: Sequence[int]) -> str:
    """'12-15, 18'."""
    ranges: list[list[int]] = []
    for line in lines:
        if ranges and line == ranges[-1][-1] + 1:
            ranges[-1][1:] = [line]
        else:
            ranges.append([line])
    shown = ", ".join("-".join(map(str, ends)) for ends in ranges[:MAX_RANGES])
    return f"{shown} and more, to {lines[-1]}" if ranges[MAX_RANGES:] else shown


def reproduce(diagnosis: Diagnosis, here: str = ".") -> str | None:
    """Return a shell command, to be run in the folder `here`, for the first few failures."""
    failures = (*diagnosis.failures, *diagnosis.unexplained)
    return reproduce_command([FailedTest(each.runner, each.folder, each.id) for each in failures], here)
