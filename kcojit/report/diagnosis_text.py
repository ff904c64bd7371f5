"""A diagnosis for a terminal."""

from collections.abc import Iterator, Sequence

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.report import diagnosis_words as words
from kcojit.terminal import paint, printable
from kcojit.wording import count

MAX_FUNCTIONS = 8
MAX_FILES = 5
MAX_TESTS = 5


def as_text(diagnosis: Diagnosis, *, here: str = ".", colour: bool = False) -> str:
    """`here` is the reader's folder, from the root. Each section is a heading and its lines."""
    return "\n\n".join(
        "\n".join(
            [paint(printable(heading), "bold", colour=colour), *(printable(f"  {line}") for line in lines)]
        )
        for heading, lines in _sections(diagnosis, here)
    )


def _sections(diagnosis: Diagnosis, here: str) -> Iterator[tuple[str, Sequence[str]]]:
    if not diagnosis.functions:
        yield words.tally(diagnosis), [words.why_no_ranking(diagnosis)]
    else:
        best = diagnosis.functions[0]
        weighed = [*filter(None, [diagnosis.diff, "the history of fixes" if diagnosis.has_history else None])]
        yield words.tally(diagnosis), [f"Weighing {' and '.join(weighed)}."] if weighed else []
        heading = f"{words.lead(diagnosis)}: {best.name} ({words.chance(best)})"
        yield heading, [*_particulars(best), *words.caveats(diagnosis)]
        if alternative := diagnosis.alternative:
            yield f"{words.RIVAL}: {alternative.name}", _particulars(alternative)
        yield from _causes(diagnosis)
        if suspect_commit := diagnosis.suspect_commit:
            commit = f"{suspect_commit.id[:7]} ({words.chance(suspect_commit)})"
            heading = f"Likeliest commit{words.proviso(diagnosis)}: {commit}"
            yield heading, [suspect_commit.subject]
        yield _table("function", diagnosis.functions, MAX_FUNCTIONS)
        yield _table("file", diagnosis.files, MAX_FILES)
    for heading, failures in words.failure_lists(diagnosis):
        yield heading, _some([_failure(diagnosis, failure) for failure in failures])
    for heading, ids in words.set_apart(diagnosis):
        yield heading, _some(ids)
    if command := words.reproduce(diagnosis, here):
        yield "To reproduce", [command]


def _particulars(suspect: Suspect) -> list[str]:
    return [f"{suspect.path}:{words.line_ranges(suspect.lines)}", words.evidence(suspect)]


def _causes(diagnosis: Diagnosis) -> Iterator[tuple[str, Sequence[str]]]:
    causes = diagnosis.causes[:MAX_FUNCTIONS] if diagnosis.faults > 1 else ()
    for number, (suspect, failures) in enumerate(causes, 1):
        place = f"{suspect.path}:{suspect.lines[0]} explains {count(len(failures), 'failure')}:"
        heading = f"Cause {number}: {suspect.name} ({words.chance(suspect)})"
        yield heading, [place, *_some([failure.id for failure in failures])]


def _table(kind: str, suspects: Sequence[Suspect], most: int) -> tuple[str, list[str]]:
    shown = words.shortlist(suspects, most)
    rows = [
        f"{words.chance(suspect):>6}  {suspect.evidence.failing:>7,}  {suspect.evidence.passing:>7,}  "
        + (f"{suspect.name}  {suspect.path}:{suspect.lines[0]}" if suspect.name else suspect.path)
        + ("  (changed)" if suspect.changed else "")
        for suspect in shown
    ]
    if hidden := len(suspects) - len(shown):
        rows.append(f"{'':26}and {hidden:,} more")
    return f"  chance  failing  passing  {kind}", rows


def _failure(diagnosis: Diagnosis, failure: Failure) -> str:
    place = "at {}:{}".format(*failure.place) if failure.place else ""
    raised = " ".join(filter(None, (failure.exception, place)))
    detail = "; ".join(filter(None, (raised, *words.remarks(diagnosis, failure))))
    return f"{failure.id}  ({detail})" if detail else failure.id


def _some(lines: Sequence[str]) -> list[str]:
    return [*lines[:MAX_TESTS], *([f"and {len(lines) - MAX_TESTS:,} more"] if lines[MAX_TESTS:] else [])]
