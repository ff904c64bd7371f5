"""The sentences of a review, which the comment and the terminal share."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby

from kcojit.review.findings import Finding, Kind
from kcojit.review.result import LineCoverage, RiskResult
from kcojit.risk.reasons import FIXES_REASON
from kcojit.wording import count, line_range, percent

MAX_SUBJECT_LENGTH = 72
MAX_PLACES = 3  # For one undone fix.
MAX_RANGES = 6  # Of untested lines, for one function.

_COMPARED_WITH = {
    "commits": "recent commits",
    "pull requests": "recent pull requests",
    "other projects' commits": "commits in other projects",
}


def headline(result: RiskResult) -> str:
    if not result.is_scored:
        return "Not scored"
    return f"{result.change.level.capitalize()} risk"


def explanation(result: RiskResult) -> str:
    """Return the sentence that follows the headline."""
    change = result.change
    if not result.is_scored:
        return "no source code of the product changes."
    chance = f"{percent(change.probability)} chance of needing a fix later"
    if change.level == "low":
        return f"{chance}."
    percentile = min(int(change.percentile), 99)
    return f"{chance}, higher than {percentile}% of {_COMPARED_WITH[result.compared_with]}."


def reasons(result: RiskResult) -> list[str]:
    """Return the reasons for the score. Earlier fixes come first, since the diffstat shows the size."""
    if not result.is_scored:
        return []
    return sorted(result.change.reasons, key=lambda reason: not counts_fixes(reason))


def lists_files(result: RiskResult) -> bool:
    """Return whether a list of files adds anything. That of a single file may only repeat the reasons."""
    if result.file_count > 1:
        return True
    has_fixes = any(counts_fixes(file.why) for file in result.files)
    return has_fixes and not any(map(counts_fixes, result.change.reasons))


def counts_fixes(reason: str) -> bool:
    return reason.lower().startswith(FIXES_REASON)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def of_kind(findings: Sequence[Finding], kind: Kind) -> list[Finding]:
    return [finding for finding in findings if finding.kind == kind]


def by_function(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the untested lines by their function."""
    groups = groupby(of_kind(findings, "untested"), key=lambda finding: (finding.path, finding.detail))
    return [list(group) for _, group in groups]


def by_fix(findings: Sequence[Finding]) -> list[list[Finding]]:
    groups: dict[str | None, list[Finding]] = {}
    for finding in of_kind(findings, "undoes_fix"):
        groups.setdefault(finding.commit, []).append(finding)
    return list(groups.values())


def undone_heading(fixes: Sequence[Sequence[Finding]]) -> str:
    if len(fixes) == 1:
        return "Undoes an earlier fix"
    return f"Undoes {len(fixes):,} earlier fixes"


def undoing(finding: Finding, fix: str) -> str:
    """Return what the change does to a fix, which `fix` names."""
    when = ""
    if finding.fixed_at:
        when = f" in {datetime.fromtimestamp(finding.fixed_at, UTC):%B %Y}"
    if finding.is_reversal:
        return f"restores the code that was replaced{when} by {fix}"
    return f"removes code that was added{when} by {fix}"


def untested_heading(lines: LineCoverage) -> str:
    measured = count(lines.measured, "changed line")
    if not lines.untested:
        return f"Tests ran the {measured} of code"
    return f"No test ran {lines.untested:,} of {measured} of code"


def place(finding: Finding) -> str:
    """Return 'shop/cart.py:12-15'. Where code is only deleted, the lines are those of the old version."""
    first, last = finding.deleted_lines or finding.lines
    return f"{finding.path}:{line_range(first, last)}"


def annotation(finding: Finding) -> str:
    """Return a finding as one sentence, to be shown beside its lines."""
    if finding.kind == "undoes_fix":
        return f"This {undoing(finding, f'{finding.commit} ({finding.detail})')}."
    if finding.kind == "untested":
        return f"No test ran these lines of {finding.detail}."
    if finding.detail:
        return f"The team watches this path: {finding.detail}"
    return "The team watches this path."
