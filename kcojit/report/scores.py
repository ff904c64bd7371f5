"""Commit scores as terminal text, Markdown and JSON."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kcojit.report import model
from kcojit.risk.model import Level
from kcojit.risk.scoring import Score, Scores
from kcojit.terminal import Style, paint, printable
from kcojit.wording import count, first_few, percent, shorten

if TYPE_CHECKING:
    from kcojit.review.undone_fixes import UndoneFix

MAX_LISTED_COMMITS = 20  # Of a longer push, only the riskiest are shown.
MAX_RISKIEST = 5
MAX_UNDONE_FIXES = 5  # For one commit.
MAX_SUBJECT_LENGTH = 72
MIN_SUBJECT_LENGTH = 20
LEVEL_STYLES: dict[Level, Style] = {"high": "red", "medium": "yellow", "low": "green"}


def as_text(scores: Scores, *, colour: bool, width: int = sys.maxsize) -> str:
    lines = []
    for score in scores.commits:
        lines += _lines(score, colour, width, in_full=True)
    lines.append(paint(model.describe(scores.stored), "dim", colour=colour))
    return "\n".join(lines)


def push_text(
    scores: Scores, total: int, undone: Mapping[str, Sequence["UndoneFix"]], *, colour: bool, width: int
) -> str:
    """Return a line for each commit or, for a long push of `total` commits, for those that need attention."""
    shown = scores.commits
    heading = f"kcojit: risk of a defect in {count(total, 'new commit')}"
    if total > MAX_LISTED_COMMITS:
        levels = Counter(score.level for score in shown)
        sample = f"of the newest {len(shown):,}, " if len(shown) < total else ""
        heading += f" ({sample}{levels['high']:,} high and {levels['medium']:,} medium). The riskiest:"
        shown = sorted(shown, key=lambda score: -score.probability)[:MAX_RISKIEST]
        shown += [score for score in scores.commits if undone.get(score.id) and score not in shown]
    lines = []
    for score in shown:
        lines += _lines(score, colour, width - 2, in_full=False)
        for finding in first_few(list(map(_undone_line, undone.get(score.id, ()))), MAX_UNDONE_FIXES):
            lines.append(f"         ! {finding}")
    lines.append(paint(model.describe(scores.stored), "dim", colour=colour))
    return "\n  ".join([heading, *lines])


def as_markdown(scores: Scores) -> str:
    from kcojit.report import markdown  # The hook does without it.

    header = ("Commit", "Risk", "Probability", "Percentile", "Why")
    table = markdown.table(header, map(_table_row, scores.commits))
    return f"{table}\n\n{model.describe(scores.stored)}"


def as_json(scores: Scores) -> dict[str, object]:
    commits = [_score_as_json(score) for score in scores.commits]
    return {"model": model.as_json(scores.stored), "commits": commits}


def _score_as_json(score: Score) -> dict[str, object]:
    return {
        "id": score.id,
        "subject": score.subject,
        "probability": score.probability,
        "percentile": score.percentile,
        "level": score.level,
        "reasons": score.reasons,
        "metrics": score.metrics.classic(),
    }


def _undone_line(undone: "UndoneFix") -> str:
    subject = shorten(undone.fix.subject, MAX_SUBJECT_LENGTH)
    return printable(f"{undone.path}:{undone.lines[0]} undoes the fix {undone.fix.id[:7]} {subject}")


def _table_row(score: Score) -> list[str]:
    from kcojit.report import markdown

    subject = markdown.code(shorten(score.subject, MAX_SUBJECT_LENGTH))
    level = f"**{score.level}**" if score.level == "high" else score.level
    return [
        f"{markdown.code(score.id[:7])} {subject}",
        level,
        percent(score.probability),
        str(int(score.percentile)),
        "<br>".join(score.reasons),
    ]


def _lines(score: Score, colour: bool, width: int, *, in_full: bool) -> list[str]:
    rank = ""
    if in_full:
        rank = f"p{int(score.percentile)}".rjust(5)
    figures = f"{score.id[:7]}  {score.level:<6} {percent(score.probability):>4}{rank}  "
    room = min(max(width - len(figures), MIN_SUBJECT_LENGTH), MAX_SUBJECT_LENGTH)
    level = paint(score.level, LEVEL_STYLES[score.level], colour=colour)
    lines = [figures.replace(score.level, level) + printable(shorten(score.subject, room))]
    if score.level != "low" or (in_full and not score.metrics.source_nf):
        for reason in score.reasons:
            lines.append(f"         - {reason}")
    return lines
