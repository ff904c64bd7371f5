"""A diagnosis for a terminal."""

from collections.abc import Container, Iterable, Iterator, Sequence

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.report import diagnosis_words as words
from kcojit.terminal import paint, printable
from kcojit.wording import and_more, count, first_few, percent

MAX_FUNCTIONS = 8
MAX_FILES = 5
MAX_TESTS = 5

_COLUMNS = "  chance  failing  passing  "

Section = tuple[str, Sequence[str]]  # A heading and its lines.


def as_text(diagnosis: Diagnosis, *, here: str = ".", colour: bool = False) -> str:
    """`here` is the reader's folder, relative to the repository's root."""
    return render(sections(diagnosis, here), colour=colour)


def render(sections: Iterable[Section], *, colour: bool) -> str:
    paragraphs = []
    for heading, lines in sections:
        indented = [printable(f"  {line}") if line else "" for line in lines]
        paragraphs.append("\n".join([paint(printable(heading), "bold", colour=colour), *indented]))
    return "\n\n".join(paragraphs)


def sections(diagnosis: Diagnosis, here: str) -> Iterator[Section]:
    if diagnosis.functions:
        yield words.summary(diagnosis), _priors_used(diagnosis)
        yield from ranking(diagnosis)
    else:
        yield words.summary(diagnosis), [words.why_no_ranking(diagnosis)]
        if diagnosis.files:
            yield file_table(diagnosis)

    for heading, failures in words.failure_lists(diagnosis):
        yield heading, first_few([failure_line(diagnosis, failure) for failure in failures], MAX_TESTS)
    yield from other_tests(diagnosis)
    yield from reproduction(diagnosis, here)


def other_tests(diagnosis: Diagnosis, shown: Container[str] = ()) -> Iterator[Section]:
    """Yield the tests that gave no evidence, except those that were `shown` already."""
    for heading, ids in words.other_test_lists(diagnosis):
        others = [id for id in ids if id not in shown]
        if others:
            yield heading, first_few(others, MAX_TESTS)


def reproduction(diagnosis: Diagnosis, here: str) -> Iterator[Section]:
    command = words.reproduce(diagnosis, here)
    if command:
        yield "To reproduce", [command]


def file_table(diagnosis: Diagnosis) -> Section:
    return _table("file", diagnosis.files, MAX_FILES)


def _priors_used(diagnosis: Diagnosis) -> list[str]:
    used = []
    if diagnosis.diff:
        used.append(diagnosis.diff)
    if diagnosis.has_history:
        used.append("the history of fixes")
    return [f"Weighing {' and '.join(used)}."] if used else []


def ranking(diagnosis: Diagnosis, *, names_commit: bool = True) -> Iterator[Section]:
    best = diagnosis.best
    heading = f"{words.headline(diagnosis)}: {best.name or best.path} ({percent(best.probability)})"
    yield heading, [*_details(best), *words.caveats(diagnosis), *words.stale_uses(diagnosis)]

    if diagnosis.alternative:
        yield f"{words.ALTERNATIVE}: {diagnosis.alternative.name}", _details(diagnosis.alternative)
    if diagnosis.faults > 1:
        yield from _causes(diagnosis)
    commit = diagnosis.suspect_commit
    if commit and names_commit:
        heading = f"Likeliest commit{words.condition(diagnosis)}"
        yield f"{heading}: {commit.id[:7]} ({percent(commit.probability)})", [commit.subject]

    yield _table("function", diagnosis.functions, MAX_FUNCTIONS)
    yield file_table(diagnosis)


def _details(suspect: Suspect) -> list[str]:
    return [f"{suspect.path}:{words.line_ranges(suspect.lines)}", words.evidence(suspect)]


def _causes(diagnosis: Diagnosis) -> Iterator[Section]:
    for number, (suspect, failures) in enumerate(diagnosis.causes[:MAX_FUNCTIONS], 1):
        heading = f"Cause {number}: {suspect.name} ({percent(suspect.probability)})"
        place = f"{suspect.path}:{suspect.lines[0]} explains {count(len(failures), 'failure')}:"
        yield heading, [place, *first_few([failure.id for failure in failures], MAX_TESTS)]


def _table(kind: str, suspects: Sequence[Suspect], limit: int) -> Section:
    rows = [_row(suspect) for suspect in words.shortlist(suspects, limit)]
    if len(rows) < len(suspects):
        rows.append(" " * (len(_COLUMNS) - 2) + and_more(len(suspects) - len(rows)))
    return _COLUMNS + kind, rows


def _row(suspect: Suspect) -> str:
    place = suspect.path
    if suspect.name:
        place = f"{suspect.name}  {suspect.path}:{suspect.lines[0]}"
    if suspect.changed:
        place += "  (changed)"
    failing, passing = suspect.evidence
    return f"{percent(suspect.probability):>6}  {failing:>7,}  {passing:>7,}  {place}"


def failure_line(diagnosis: Diagnosis, failure: Failure) -> str:
    error = failure.exception
    if failure.place:
        path, line = failure.place
        error = f"{error} at {path}:{line}".lstrip()
    details = "; ".join(filter(None, [error, *words.remarks(diagnosis, failure)]))
    return f"{failure.id}  ({details})" if details else failure.id
