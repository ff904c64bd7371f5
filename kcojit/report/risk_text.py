"""The risk comment as terminal text."""

from collections.abc import Iterator, Sequence

from kcojit.report import risk_words as words
from kcojit.report.scores import LEVEL_STYLES
from kcojit.review.findings import Finding
from kcojit.review.result import RiskResult
from kcojit.risk.branch import FileRisk
from kcojit.terminal import paint, printable
from kcojit.wording import first_few, line_range, shorten

MAX_ITEMS = 30
MAX_FILES = 3


def as_text(result: RiskResult, *, colour: bool) -> str:
    style = LEVEL_STYLES[result.change.level] if result.is_scored else "bold"
    lines = [f"{paint(words.headline(result), style, colour=colour)}: {words.explanation(result)}"]
    for touched in result.touches:
        paths = ", ".join(first_few(touched.paths, len(touched.paths), total=touched.count))
        lines.append(printable(f"  {words.capitalized(touched.area)}: {paths}"))

    for heading, items in _sections(result):
        lines += ["", paint(heading, "bold", colour=colour)]
        lines += [f"  {printable(item)}" for item in first_few(items, MAX_ITEMS)]

    lines.append("")
    if result.would_comment:
        lines.append("A pull request would get this as a comment.")
    else:
        lines.append("A pull request would get no new comment, only a job summary.")
    lines.append(paint(result.model, "dim", colour=colour))
    return "\n".join(lines)


def _sections(result: RiskResult) -> Iterator[tuple[str, list[str]]]:
    """Yield each heading with its items."""
    undone = words.of_kind(result.findings, "undoes_fix")
    if undone:
        yield words.undone_heading(words.by_fix(undone)), list(map(_undone_item, undone))
    watched = words.of_kind(result.findings, "watched")
    if watched:
        yield "Changes a watched path", list(map(_watched_item, watched))
    if result.files and words.lists_files(result):
        yield "Review first", list(map(_file_item, result.files[:MAX_FILES]))
    reasons = words.reasons(result)
    if reasons:
        yield "Why this score", [words.capitalized(_with_fixes(reason, result.fixes)) for reason in reasons]
    if result.coverage:
        functions = words.by_function(result.findings)
        yield words.untested_heading(result.coverage), list(map(_untested_item, functions))


def _file_item(file: FileRisk) -> str:
    return f"{file.path}  +{file.added:,} -{file.removed:,}  {_with_fixes(file.why, file.fixes)}".rstrip()


def _watched_item(finding: Finding) -> str:
    return f"{words.place(finding)}  {finding.detail}".rstrip()


def _undone_item(finding: Finding) -> str:
    fix = f"{(finding.commit or '')[:7]} {shorten(finding.detail, words.MAX_SUBJECT_LENGTH)}"
    return f"{words.place(finding)} {words.undoing(finding, fix)}"


def _untested_item(findings: Sequence[Finding]) -> str:
    ranges = ", ".join(line_range(*finding.lines) for finding in findings)
    return f"{findings[0].path}:{ranges}  {findings[0].detail}"


def _with_fixes(reason: str, fixes: Sequence[str]) -> str:
    if not fixes or not words.counts_fixes(reason):
        return reason
    return f"{reason}, most recently {', '.join(id[:7] for id in fixes)}"
