"""The paragraphs on experiments that `--format markdown` and the pull request comment share."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.report import diagnosis_words as words
from kcojit.report import verdict_words as verdicts
from kcojit.report.diagnosis_markdown import MAX_SUBJECT_LENGTH, MAX_TESTS_PER_CAUSE, Blocks
from kcojit.report.markdown import name, prose
from kcojit.report.verdict_words import Statement
from kcojit.wording import count, name_few, shorten

MAX_SUSPECTS = 5


def details(
    checked: CheckedDiagnosis,
    statements: Sequence[Statement],
    blocks: Blocks,
    show_code: Callable[[Statement], Iterable[str]],
    rows: int,
) -> Iterator[str]:
    """Yield what follows the first statement's sentence: its code, the other statements, and the ranking."""
    for number, statement in enumerate(statements[:rows]):
        if number:
            yield f"**{statement.sentence}** {statement.hint}".rstrip()
        if len(statements) > 1:
            tests = [name(failure.id) for failure in statement.failures]
            yield f"This applies to {name_few(tests, MAX_TESTS_PER_CAUSE)}."
        yield from show_code(statement)
    hidden = len(statements) - max(rows, 1)
    if hidden > 0:
        yield f"There is no room for {count(hidden, 'more verdict')}."

    yield blocks.stale_uses()
    commit = checked.conclusion.first_bad_commit
    if commit:
        subject = prose(shorten(verdicts.first_bad_subject(checked), MAX_SUBJECT_LENGTH))
        yield f"{verdicts.FIRST_BAD_COMMIT}: {blocks.commit(commit)} {subject}".rstrip()
    yield " ".join(verdicts.notes(checked.conclusion, name))
    if rows and checked.diagnosis.files:
        yield from _ranking(checked, blocks, min(rows, MAX_SUSPECTS))


def _ranking(checked: CheckedDiagnosis, blocks: Blocks, rows: int) -> Iterator[str]:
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
