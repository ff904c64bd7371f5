"""A diagnosis as GitHub-flavoured Markdown, small enough for a comment."""

from collections.abc import Iterator, Sequence

from kcojit.diagnosis.result import Diagnosis, Suspect
from kcojit.report import diagnosis_words as words
from kcojit.report.comment_parts import MAX_COMMENT_BYTES, folded, paragraphs
from kcojit.report.diagnosis_blocks import Blocks

MAX_BYTES = MAX_COMMENT_BYTES - 1_000  # Leaving some to whoever posts it.
MOST_ROWS = 8


def as_markdown(diagnosis: Diagnosis) -> str:
    """Names are never shortened: fewer are listed instead, and the top suspect always is."""
    for most in range(MOST_ROWS, -1, -1):
        text = paragraphs(*_blocks(diagnosis, most))
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _blocks(diagnosis: Diagnosis, most: int) -> Iterator[str]:
    blocks = Blocks(diagnosis)

    def table(suspects: Sequence[Suspect]) -> str:
        shown = words.shortlist(suspects, most)
        hidden = len(suspects) - len(shown)
        return paragraphs(blocks.table(shown), f"And {hidden:,} more." if hidden else "")

    if not diagnosis.functions:
        yield f"**{words.tally(diagnosis)}** {words.why_no_ranking(diagnosis)}"
    else:
        best = diagnosis.functions[0]
        yield f"**{words.lead(diagnosis)}:** {blocks.place(best)}"
        yield " ".join([words.tally(diagnosis), words.evidence(best), *words.caveats(diagnosis)])
        yield blocks.rival() if most else ""
        yield blocks.causes(most)
        yield blocks.culprit()
        if most:
            yield table(diagnosis.functions)
            yield folded("By file", table(diagnosis.files))
    yield blocks.reproduction()
    yield from blocks.tests(most)
