"""The risk comment as terminal text."""

from collections.abc import Sequence

from kcojit.report import risk_words as words
from kcojit.report.scores import LEVEL_STYLES
from kcojit.review.findings import Finding
from kcojit.review.result import RiskResult
from kcojit.terminal import paint, printable
from kcojit.wording import first_few, shorten

MAX_ITEMS = 30
MAX_FILES = 3


def as_text(result: RiskResult, *, colour: bool) -> str:
    style = LEVEL_STYLES[result.change.level] if result.is_scored else "bold"
    lines = [f"{paint(words.verdict(result), style, colour=colour)}: {words.explanation(result)}"]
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


def _sections(result: RiskResult) -> list[tuple[str, list[str]]]:
    undone = words.of_kind(result.findings, "undoes_fix")
    watched = words.of_kind(result.findings, "watched")
    reasons = [words.capitalized(_with_fixes(reason, result.fixes)) for reason in words.reasons(result)]
    files = []
    for file in result.files[:MAX_FILES]:
        files.append(
            f"{file.path}  +{file.added:,} -{file.removed:,}  {_with_fixes(file.why, file.fixes)}".rstrip()
        )

    sections = [
        (words.undone_heading(words.by_fix(undone)), list(map(_undone_item, undone))),
        ("Changes a watched path", [f"{_place(finding)}  {finding.detail}".rstrip() for finding in watched]),
        ("Review first", files if words.lists_files(result) else []),
        ("Why this score", reasons),
    ]
    sections = [(heading, items) for heading, items in sections if items]
    if result.coverage:
        functions = list(map(_untested_item, words.by_function(result.findings)))
        sections.append((words.untested_heading(result.coverage), functions))
    return sections


def _undone_item(finding: Finding) -> str:
    fix = f"{(finding.commit or '')[:7]} {shorten(finding.detail, words.MAX_SUBJECT_LENGTH)}"
    return f"{_place(finding)} {words.undoing(finding, fix)}"


def _untested_item(findings: Sequence[Finding]) -> str:
    ranges = ", ".join(words.line_range(finding.lines) for finding in findings)
    return f"{findings[0].path}:{ranges}  {findings[0].detail}"


def _place(finding: Finding) -> str:
    return f"{finding.path}:{words.line_range(finding.deleted_lines or finding.lines)}"


def _with_fixes(reason: str, fixes: Sequence[str]) -> str:
    if not fixes or not words.counts_fixes(reason):
        return reason
    return f"{reason}, most recently {', '.join(id[:7] for id in fixes)}"
