"""A diagnosis with the verdict of its experiments, for a terminal, as Markdown and as JSON."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from kcojit.experiments.conclusion import Conclusion, Place
from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.git.diffs import Edit
from kcojit.report import diagnosis_json, diagnosis_markdown, diagnosis_text
from kcojit.report import diagnosis_words as words
from kcojit.report import verdict_words as verdicts
from kcojit.report.diagnosis_markdown import (
    MAX_BYTES,
    MAX_ROWS,
    MAX_SUBJECT_LENGTH,
    MAX_TESTS_PER_CAUSE,
    Blocks,
)
from kcojit.report.diagnosis_text import MAX_TESTS, Section
from kcojit.report.markdown import code_block, name, paragraphs, prose, within
from kcojit.report.verdict_words import Statement
from kcojit.terminal import printable
from kcojit.wording import and_more, count, first_few, name_few, percent, shorten

MAX_STATEMENTS = 8
MAX_SUSPECTS = 5
MAX_DIFF_LINES = 10  # Of the removed lines of one place, and of its added lines.
MAX_LINE_LENGTH = 160

Hunks = Mapping[Place, Sequence[Edit]]  # The text of the confirmed changes.

_NO_HUNKS: Hunks = MappingProxyType({})


def as_json(checked: CheckedDiagnosis, *, exit_code: int = 0) -> dict[str, Any]:
    conclusion = checked.conclusion
    result = diagnosis_json.as_json(checked.diagnosis)
    for failure in (*result["failures"], *result["unexplained"]):
        verdict = conclusion.of(failure["id"])
        failure.update(verdict=verdict.verdict, reason=verdict.reason)
    statements = verdicts.statements(checked)
    if statements:
        result["summary"] = f"{statements[0].sentence} {words.summary(checked.diagnosis)}"
    result["verdict"] = checked.verdict
    if exit_code and checked.verdict == "passed":
        result["summary"] = _without_failures(checked, exit_code)
        if not checked.diagnosis.passed:  # Tests may have failed without being recorded.
            result["verdict"] = "suspected"
    result["confirmed"] = [_place_as_json(place) for place in conclusion.confirmed]
    result["first_bad_commit"] = None
    if conclusion.first_bad_commit:
        subject = verdicts.first_bad_subject(checked)
        result["first_bad_commit"] = {"id": conclusion.first_bad_commit, "subject": subject}
    result["experiments"] = _experiments_as_json(conclusion)
    return result


def as_text(
    checked: CheckedDiagnosis, *, here: str, colour: bool, hunks: Hunks = _NO_HUNKS, exit_code: int = 0
) -> str:
    """`here` is the reader's folder, relative to the repository's root. `exit_code` is the test command's."""
    diagnosis = checked.diagnosis
    statements = verdicts.statements(checked)
    if checked.verdict == "passed":
        sections = [(_without_failures(checked, exit_code), ()), *diagnosis_text.other_tests(diagnosis)]
    elif statements:
        sections = list(_sections(checked, statements, hunks, here))
    else:
        opening = _without_experiments(checked), verdicts.notes(checked.conclusion)
        sections = [opening, *diagnosis_text.sections(diagnosis, here)]
    return diagnosis_text.render(sections, colour=colour)


def as_markdown(checked: CheckedDiagnosis, *, hunks: Hunks = _NO_HUNKS, exit_code: int = 0) -> str:
    blocks = Blocks(checked.diagnosis)
    statements = verdicts.statements(checked, name)

    def show_code(statement: Statement) -> Iterator[str]:
        for place in statement.places:
            yield name(verdicts.lines_of(place))
            if hunks.get(place):
                yield code_block("\n".join(_diff(hunks[place])), "diff")

    def render(rows: int) -> str:
        if checked.verdict == "passed":
            return paragraphs(f"**{_without_failures(checked, exit_code)}**", *blocks.tests(rows))
        if not statements:
            notes = " ".join(verdicts.notes(checked.conclusion, name))
            return paragraphs(*diagnosis_markdown.document(blocks, rows), notes)
        return paragraphs(
            f"**{statements[0].sentence}** {statements[0].hint}".rstrip(),
            f"{words.summary(checked.diagnosis)} {verdicts.basis(checked.conclusion, name)}",
            *markdown_details(checked, statements, blocks, show_code, rows),
            blocks.reproduction(),
            *blocks.tests(rows),
        )

    return within(MAX_BYTES, render, MAX_ROWS)


def markdown_details(
    checked: CheckedDiagnosis,
    statements: Sequence[Statement],
    blocks: Blocks,
    show_code: Callable[[Statement], Iterable[str]],
    rows: int,
) -> Iterator[str]:
    """Yield what follows the first statement's sentence: its code, the other statements, and the ranking."""
    blaming, clearing = _split(statements[:rows])
    for statement in blaming:
        yield from _markdown_statement(statement, statements, show_code)
    commit = checked.conclusion.first_bad_commit
    if commit:
        subject = prose(shorten(verdicts.first_bad_subject(checked), MAX_SUBJECT_LENGTH))
        yield f"{verdicts.FIRST_BAD_COMMIT}: {blocks.commit(commit)} {subject}".rstrip()
    for statement in clearing:
        yield from _markdown_statement(statement, statements, show_code)
    hidden = len(statements) - max(rows, 1)
    if hidden > 0:
        yield f"There is no room for {count(hidden, 'more verdict')}."

    yield blocks.stale_uses()
    yield " ".join(verdicts.notes(checked.conclusion, name))
    if rows and checked.diagnosis.files:
        yield from _markdown_ranking(checked, blocks, min(rows, MAX_SUSPECTS))


def _place_as_json(place: Place) -> dict[str, Any]:
    return {"path": place.path, "name": place.name, "lines": [place.first, place.last]}


def _experiments_as_json(conclusion: Conclusion) -> dict[str, Any]:
    notes = [{"kind": note.kind, "paths": list(note.paths)} for note in conclusion.notes]
    experiments = {"runs": conclusion.runs, "seconds": conclusion.seconds, "notes": notes, "mutation": None}
    mutation = conclusion.mutation
    if mutation:
        experiments["mutation"] = {"path": mutation.path, "line": mutation.line, "rule": mutation.rule}
    return experiments


def _split(statements: Sequence[Statement]) -> tuple[list[Statement], list[Statement]]:
    """Return those that may blame the change, and those that clear it. The failing commit goes between."""
    blaming = [statement for statement in statements if not statement.clears_change]
    clearing = [statement for statement in statements if statement.clears_change]
    return blaming, clearing


def _markdown_statement(
    statement: Statement, statements: Sequence[Statement], show_code: Callable[[Statement], Iterable[str]]
) -> Iterator[str]:
    subject = "The verdict at the top"
    if statement is not statements[0]:
        subject = "This"
        yield f"**{statement.sentence}** {statement.hint}".rstrip()
    if len(statements) > 1:
        tests = [name(failure.id) for failure in statement.failures]
        yield f"{subject} applies to {name_few(tests, MAX_TESTS_PER_CAUSE)}."
    yield from show_code(statement)


def _markdown_ranking(checked: CheckedDiagnosis, blocks: Blocks, rows: int) -> Iterator[str]:
    diagnosis = checked.diagnosis
    if diagnosis.functions and verdicts.needs_ranking(checked):
        best = diagnosis.best
        yield f"**{words.headline(diagnosis)}:** {blocks.suspect(best)}, {words.BY_RANKING}."
        yield " ".join([words.evidence(best), *words.caveats(diagnosis)])
        yield blocks.alternative()
        if not checked.conclusion.first_bad_commit:
            yield blocks.suspect_commit()
    yield "Suspect files, by the ranking:"
    yield blocks.table(words.shortlist(diagnosis.files, rows))


def _without_failures(checked: CheckedDiagnosis, exit_code: int) -> str:
    diagnosis = checked.diagnosis
    if not exit_code:
        return f"{words.summary(diagnosis)} {words.why_no_ranking(diagnosis)}"
    if diagnosis.passed or diagnosis.flaky:
        return verdicts.NO_FAILED_TEST
    return verdicts.NO_RECORDED_TEST


def _without_experiments(checked: CheckedDiagnosis) -> str:
    diagnosis = checked.diagnosis
    if not diagnosis.functions or diagnosis.is_flat:
        return "The ranking has no clear suspect, and no experiment was run."
    best = diagnosis.best
    suspect = f"{words.quoted(best.name or best.path)} ({percent(best.probability)})"
    return f"The ranking suspects {suspect}, but no experiment was run."


def _sections(
    checked: CheckedDiagnosis, statements: Sequence[Statement], hunks: Hunks, here: str
) -> Iterator[Section]:
    diagnosis = checked.diagnosis
    conclusion = checked.conclusion
    blaming, clearing = _split(statements[:MAX_STATEMENTS])
    for statement in blaming:
        yield statement.sentence, _statement_lines(checked, statement, hunks)
    if conclusion.first_bad_commit:
        subject = verdicts.first_bad_subject(checked)
        yield f"{verdicts.FIRST_BAD_COMMIT}: {conclusion.first_bad_commit[:7]} {subject}".rstrip(), ()
    for statement in clearing:
        yield statement.sentence, _statement_lines(checked, statement, hunks)
    if len(statements) > MAX_STATEMENTS:
        yield f"--format json has {count(len(statements) - MAX_STATEMENTS, 'more verdict')}.", ()
    is_ranked = diagnosis.functions and verdicts.needs_ranking(checked)
    if diagnosis.stale_uses and not is_ranked:
        yield "Unchanged code that may need to change too", words.stale_uses(diagnosis)
    yield words.summary(diagnosis), [verdicts.basis(conclusion), *verdicts.notes(conclusion)]

    if is_ranked:
        yield "The rest is a ranking, which no experiment confirmed.", ()
        yield from diagnosis_text.ranking(diagnosis, names_commit=not conclusion.first_bad_commit)
    elif diagnosis.files:
        columns, rows = diagnosis_text.file_table(diagnosis)
        yield f"{columns}, by the ranking", rows
    yield from diagnosis_text.other_tests(diagnosis, shown={failure.id for failure in checked.failures})
    yield from diagnosis_text.reproduction(diagnosis, here)


def _statement_lines(checked: CheckedDiagnosis, statement: Statement, hunks: Hunks) -> list[str]:
    lines = [statement.hint] if statement.hint else []
    for place in statement.places:
        lines += ["", verdicts.lines_of(place), *_diff(hunks.get(place, ()))]
    if statement.places:
        lines.append("")
    tests = [diagnosis_text.failure_line(checked.diagnosis, failure) for failure in statement.failures]
    return lines + first_few(tests, MAX_TESTS)


def _diff(edits: Sequence[Edit]) -> list[str]:
    """Return the first lines of a diff. Each starts with its sign, so none can be a runner's command."""
    lines = []
    seen = {"-": 0, "+": 0}
    for edit in edits:
        for sign, side in (("-", edit.removed), ("+", edit.added)):
            for line in side[: max(MAX_DIFF_LINES - seen[sign], 0)]:
                text = line.decode(errors="replace").rstrip("\r\n").expandtabs(4)
                lines.append(printable(f"{sign} {shorten(text, MAX_LINE_LENGTH)}"))
            seen[sign] += len(side)
    hidden = sum(seen.values()) - len(lines)
    if hidden:
        lines.append(and_more(hidden))
    return lines
