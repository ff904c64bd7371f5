"""A diagnosis for a terminal."""

from collections.abc import Iterator, Sequence

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.report import diagnosis_words as words
from kcojit.terminal import paint, printable
from kcojit.wording import and_more, count, first_few, percent

MAX_FUNCTIONS = 8
MAX_FILES = 5
MAX_TESTS = 5

_COLUMNS = "  chance  failing  passing  "

_Section = tuple[str, Sequence[str]]  # A heading and its lines.


def as_text(diagnosis: Diagnosis, *, here: str = ".", colour: bool = False) -> str:
    """`here` is the reader's folder, relative to the repository's root."""
    paragraphs = []
    for heading, lines in _sections(diagnosis, here):
        indented = [printable(f"  {line}") for line in lines]
        paragraphs.append("\n".join([paint(printable(heading), "bold", colour=colour), *indented]))
    return "\n\n".join(paragraphs)


def _sections(diagnosis: Diagnosis, here: str) -> Iterator[_Section]:
    if diagnosis.functions:
        yield words.summary(diagnosis), _priors_used(diagnosis)
        yield from _ranking(diagnosis)
    else:
        yield words.summary(diagnosis), [words.why_no_ranking(diagnosis)]

    for heading, failures in words.failure_lists(diagnosis):
        yield heading, first_few([_failure(diagnosis, failure) for failure in failures], MAX_TESTS)
    for heading, ids in words.other_test_lists(diagnosis):
        yield heading, first_few(ids, MAX_TESTS)
    command = words.reproduce(diagnosis, here)
    if command:
        yield "To reproduce", [command]


def _priors_used(diagnosis: Diagnosis) -> list[str]:
    used = []
    if diagnosis.diff:
        used.append(diagnosis.diff)
    if diagnosis.has_history:
        used.append("the history of fixes")
    return [f"Weighing {' and '.join(used)}."] if used else []


def _ranking(diagnosis: Diagnosis) -> Iterator[_Section]:
    best = diagnosis.functions[0]
    heading = f"{words.headline(diagnosis)}: {best.name} ({percent(best.probability)})"
    yield heading, [*_details(best), *words.caveats(diagnosis)]

    if diagnosis.alternative:
        yield f"{words.ALTERNATIVE}: {diagnosis.alternative.name}", _details(diagnosis.alternative)
    if diagnosis.faults > 1:
        yield from _causes(diagnosis)
    commit = diagnosis.suspect_commit
    if commit:
        heading = f"Likeliest commit{words.condition(diagnosis)}"
        yield f"{heading}: {commit.id[:7]} ({percent(commit.probability)})", [commit.subject]

    yield _table("function", diagnosis.functions, MAX_FUNCTIONS)
    yield _table("file", diagnosis.files, MAX_FILES)


def _details(suspect: Suspect) -> list[str]:
    return [f"{suspect.path}:{words.line_ranges(suspect.lines)}", words.evidence(suspect)]


def _causes(diagnosis: Diagnosis) -> Iterator[_Section]:
    for number, (suspect, failures) in enumerate(diagnosis.causes[:MAX_FUNCTIONS], 1):
        heading = f"Cause {number}: {suspect.name} ({percent(suspect.probability)})"
        place = f"{suspect.path}:{suspect.lines[0]} explains {count(len(failures), 'failure')}:"
        yield heading, [place, *first_few([failure.id for failure in failures], MAX_TESTS)]


def _table(kind: str, suspects: Sequence[Suspect], limit: int) -> _Section:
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


def _failure(diagnosis: Diagnosis, failure: Failure) -> str:
    error = failure.exception
    if failure.place:
        path, line = failure.place
        error = f"{error} at {path}:{line}".lstrip()
    details = "; ".join(filter(None, [error, *words.remarks(diagnosis, failure)]))
    return f"{failure.id}  ({details})" if details else failure.id
