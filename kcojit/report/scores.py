"""Commit scores as terminal text, Markdown and JSON."""

import sys
from collections import Counter
from collections.abc import Iterator

from kcojit.report import markdown, model
from kcojit.risk.model import Level
from kcojit.risk.scoring import Score, Scores
from kcojit.terminal import Style, paint, printable
from kcojit.wording import count, percent, shorten

LONG_PUSH = 20
_RISKIEST_SHOWN = 5
_SUBJECT_LENGTH = 72
_MIN_SUBJECT_LENGTH = 20
_STYLES: dict[Level, Style] = {"high": "red", "medium": "yellow", "low": "green"}


def as_text(scores: Scores, *, colour: bool, width: int = sys.maxsize) -> str:
    lines = [line for score in scores.commits for line in _lines(score, colour, width, in_full=True)]
    return "\n".join([*lines, paint(model.describe(scores.stored), "dim", colour=colour)])


def push_text(scores: Scores, total: int, *, colour: bool, width: int) -> str:
    """A line per commit or, for a long push of `total` commits, its riskiest and a count."""
    shown, heading = scores.commits, f"kcojit: risk of a defect in {count(total, 'new commit')}"
    if total > LONG_PUSH:
        levels = Counter(score.level for score in shown)
        sample = f"of the newest {len(shown):,}, " if len(shown) < total else ""
        heading += f" ({sample}{levels['high']:,} high and {levels['medium']:,} medium). The riskiest:"
        shown = sorted(shown, key=lambda score: -score.probability)[:_RISKIEST_SHOWN]
    lines = [line for score in shown for line in _lines(score, colour, width - 2, in_full=False)]
    footer = paint(model.describe(scores.stored), "dim", colour=colour)
    return "\n".join([heading, *(f"  {line}" for line in [*lines, footer])])


def as_markdown(scores: Scores) -> str:
    return f"{commit_table(scores.commits)}\n\n{model.describe(scores.stored)}"


def commit_table(commits: list[Score]) -> str:
    return markdown.table(
        ("Commit", "Risk", "Probability", "Percentile", "Why"),
        (
            (
                f"{markdown.code(score.id[:7])} {markdown.code(shorten(score.subject, _SUBJECT_LENGTH))}",
                f"**{score.level}**" if score.level == "high" else score.level,
                percent(score.probability),
                f"{int(score.percentile)}",
                "<br>".join(score.reasons),
            )
            for score in commits
        ),
    )


def as_json(scores: Scores) -> dict[str, object]:
    commits = [vars(score) | {"metrics": score.metrics.classic()} for score in scores.commits]
    return {"model": model.as_json(scores.stored), "commits": commits}


def _lines(score: Score, colour: bool, width: int, *, in_full: bool) -> Iterator[str]:
    rank = f"{f'p{int(score.percentile)}':>5}" if in_full else ""
    figures = f"{score.id[:7]}  {score.level:<6} {percent(score.probability):>4}{rank}  "
    room = min(max(width - len(figures), _MIN_SUBJECT_LENGTH), _SUBJECT_LENGTH)
    level = paint(score.level, _STYLES[score.level], colour=colour)
    yield figures.replace(score.level, level) + printable(shorten(score.subject, room))
    if score.level != "low" or (in_full and not score.metrics.source_nf):
        yield from (f"         - {reason}" for reason in score.reasons)
