"""The risk comment, which is also the job summary.

Coverage may arrive after the comment is posted. So its section has markers, which are a stored format.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from kcojit.report import risk_words as words
from kcojit.report.markdown import (
    MAX_COMMENT_BYTES,
    code,
    commit_link,
    folded,
    left_out,
    name,
    paragraphs,
    prose,
    table,
    within,
)
from kcojit.review.findings import Finding
from kcojit.review.result import CommitRisk, LineCoverage, RiskResult
from kcojit.risk.branch import FileRisk
from kcojit.risk.model import Level
from kcojit.wording import count, first_few, line_range, percent, shorten

MARKER = "<!-- kcojit:risk -->"
MAX_ROWS = 30
MAX_COMMITS = 10
MAX_COVERAGE_BYTES = 15_000

_ICONS: dict[Level, str] = {"high": "🔴", "medium": "🟡", "low": "🟢"}
_MAX_UNFOLDED_FILES = 3
_MAX_UNFOLDED_FINDINGS = 5
_FOOTER_START = "<sub>kcojit scored "
_COVERAGE_START = "<!-- kcojit:coverage -->"
_COVERAGE_END = "<!-- kcojit:end -->"
# Users' text never starts a line, so it cannot imitate a marker.
_COVERAGE = re.compile(f"^{_COVERAGE_START}$.*?^{_COVERAGE_END}$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Links:
    """Makes the links of a comment. Without addresses, as in a clone without a host, it makes none."""

    repository_url: str = ""
    diff_url: str = ""

    def commit(self, id: str) -> str:
        return commit_link(self.repository_url, id) if self.repository_url else code(id[:7])

    def diff(self, label: str, path: str, place: str = "") -> str:
        if not self.diff_url:
            return label
        anchor = hashlib.sha256(path.encode(errors="replace")).hexdigest()
        return f"[{label}]({self.diff_url}#diff-{anchor}{place})"

    def lines(self, label: str, finding: Finding) -> str:
        side = "L" if finding.deleted_lines else "R"
        first, last = finding.deleted_lines or finding.lines
        place = f"{side}{first}" if first == last else f"{side}{first}-{side}{last}"
        return self.diff(label, finding.path, place)


@dataclass(frozen=True)
class RiskView:
    result: RiskResult
    links: Links
    reported_by: str | None = None  # A link to the fork's run, if that reported the result.

    def comment(self) -> str:
        """Return the comment. For a low risk it has only the findings, or else it is one line."""
        if self.result.change.level != "low":
            return f"{MARKER}\n{self.in_full()}"
        if self.result.findings or self.result.coverage or self.result.touches:
            return f"{MARKER}\n{self._within_limit(with_scores=False)}"
        return f"{MARKER}\n{self._headline()}<br>{self._footer()}"

    def in_full(self) -> str:
        return self._within_limit(with_scores=True)

    def _within_limit(self, *, with_scores: bool) -> str:
        def render(rows: int) -> str:
            scores = self._scores(rows) if with_scores else ""
            return paragraphs(self._headline(), self._touches(rows), self._findings(rows), scores)

        footer = self._footer()
        room = MAX_COMMENT_BYTES - MAX_COVERAGE_BYTES - len(f"{MARKER}\n\n\n\n\n{footer}".encode())
        coverage = coverage_section(self.result.findings, self.result.coverage, self.links)
        return paragraphs(within(room, render, MAX_ROWS), coverage, footer)

    def _headline(self) -> str:
        result = self.result
        icon = _ICONS[result.change.level] if result.is_scored else "⚪"
        return f"{icon} **{words.headline(result)}**: {words.explanation(result)}"

    def _touches(self, rows: int) -> str:
        items = []
        for touched in self.result.touches[:rows]:
            paths = [self._file_link(path) for path in touched.paths]
            listing = ", ".join(first_few(paths, len(paths), total=touched.count))
            items.append(f"- {words.capitalized(touched.area)}: {listing}")
        return "\n".join(items)

    def _findings(self, rows: int) -> str:
        undone = words.by_fix(self.result.findings)
        undone_items = [self._undone_item(findings) for findings in undone]
        watched = words.of_kind(self.result.findings, "watched")
        watched_items = [self._watched_item(finding) for finding in watched]
        return paragraphs(
            _listing(f"⚠️ **{words.undone_heading(undone)}**", undone_items, rows),
            _listing("👀 **Changes a watched path**", watched_items, rows),
        )

    def _undone_item(self, findings: Sequence[Finding]) -> str:
        finding = findings[0]
        subject = code(shorten(finding.detail, words.MAX_SUBJECT_LENGTH))
        fix = f"{self.links.commit(finding.commit or '')} {subject}"
        item = f"- {self._place(finding)} {words.undoing(finding, fix)}"
        if len(findings) > 1:
            others = first_few(list(map(self._place, findings[1:])), words.MAX_PLACES)
            item += f", also in {', '.join(others)}"
        return item

    def _watched_item(self, finding: Finding) -> str:
        if not finding.detail:
            return f"- {self._place(finding)}"
        return f"- {self._place(finding)}: {prose(finding.detail)}"

    def _place(self, finding: Finding) -> str:
        return self.links.lines(name(words.place(finding)), finding)

    def _scores(self, rows: int) -> str:
        first = self.result.files[: min(rows, _MAX_UNFOLDED_FILES)]
        parts = []
        if words.lists_files(self.result):
            parts.append(self._file_table("Review first", first))
        parts.append(self._other_files(len(first), rows))
        parts.append(self._reasons())
        parts.append(self._commits(rows))
        return paragraphs(*parts)

    def _reasons(self) -> str:
        items = []
        for reason in words.reasons(self.result):
            items.append(f"- {self._reason(words.capitalized(reason), self.result.fixes)}")
        if not items:
            return ""
        return paragraphs("**Why this score**", "\n".join(items))

    def _reason(self, text: str, fixes: Sequence[str]) -> str:
        if not fixes or not words.counts_fixes(text):
            return prose(text)
        return f"{prose(text)}, most recently {', '.join(map(self.links.commit, fixes))}"

    def _other_files(self, shown: int, rows: int) -> str:
        rest = self.result.file_count - shown
        files = self.result.files[shown : shown + rows]
        if not files:
            return ""
        listing = paragraphs(self._file_table("File", files), left_out(rest - len(files)))
        return folded(count(rest, "more source file"), listing)

    def _file_table(self, heading: str, files: list[FileRisk]) -> str:
        rows = [(self._file_link(file.path), self._change(file)) for file in files]
        return table((heading, "Change"), rows)

    def _file_link(self, path: str) -> str:
        return self.links.diff(name(path), path)

    def _change(self, file: FileRisk) -> str:
        lines = f"+{file.added:,}&nbsp;&minus;{file.removed:,}"
        if not file.why:
            return lines
        return f"{lines}, {self._reason(file.why, file.fixes)}"

    def _commits(self, rows: int) -> str:
        result = self.result
        if result.commit_count < 2 or not result.is_scored:  # A lone commit is what the headline describes.
            return ""
        # Merges, and commits that change no source, have nothing to show.
        shown = [commit for commit in result.commits[: min(rows, MAX_COMMITS)] if commit.probability]
        if not shown:
            return ""
        listing = "\n".join(map(self._commit_item, shown))
        summary = f"{count(result.commit_count, 'commit')}, riskiest first"
        hidden = result.commit_count - len(shown)
        note = left_out(hidden)
        if hidden and len(shown) < min(rows, MAX_COMMITS):
            note = f"Left out: {count(hidden, 'commit')} without source changes."
        return folded(summary, paragraphs(listing, note))

    def _commit_item(self, commit: CommitRisk) -> str:
        risk = f"{_ICONS[commit.level]} {commit.level.capitalize()}, {percent(commit.probability)}:"
        subject = code(shorten(commit.subject, words.MAX_SUBJECT_LENGTH))
        item = f"- {risk} {self.links.commit(commit.id)} {subject}"
        if commit.level != "low":
            for reason in commit.reasons:
                item += f"\n  - {prose(words.capitalized(reason))}"
        return item

    def _footer(self) -> str:
        scored = self.links.commit(self.result.change.id)
        if self.reported_by:
            scored += f", as reported by {self.reported_by}"
        return f"{_FOOTER_START}{scored}. {prose(self.result.model)}</sub>"


def coverage_section(
    findings: Sequence[Finding], lines: LineCoverage | None, links: Links, reported_by: str | None = None
) -> str:
    """Return the section on untested lines, or an empty string if no changed line is measured."""
    if lines is None:
        return ""
    heading = f"🧪 **{words.untested_heading(lines)}**"
    if reported_by:
        heading += f", as reported by {reported_by}"
    items = [_untested_item(group, links) for group in words.by_function(findings)]

    def render(rows: int) -> str:
        return f"{_COVERAGE_START}\n{_listing(heading, items, rows) or heading}\n\n{_COVERAGE_END}"

    return within(MAX_COVERAGE_BYTES, render, MAX_ROWS)


def is_of_commit(comment: str, id: str) -> bool:
    """Return whether a posted comment has the scores of this commit."""
    _, footer = _split_footer(comment)
    return footer.startswith(f"{_FOOTER_START}[`{id[:7]}`]")


def coverage_section_of(comment: str) -> str:
    section = _COVERAGE.search(comment.replace("\r\n", "\n"))
    return section[0] if section else ""


def with_coverage_section(comment: str, section: str) -> str:
    """Return a posted comment with this section in the place of the one that it has, if any."""
    text, footer = _split_footer(comment)
    text = _COVERAGE.sub("", text).rstrip().removesuffix("<br>")
    return paragraphs(text, section, footer)


def _untested_item(findings: Sequence[Finding], links: Links) -> str:
    """Return a list item for the untested lines of one function."""
    ranges = [links.lines(line_range(*finding.lines), finding) for finding in findings]
    listing = ", ".join(first_few(ranges, words.MAX_RANGES))
    first = findings[0]
    is_one_line = len(findings) == 1 and first.lines[0] == first.lines[1]
    noun = "line" if is_one_line else "lines"
    return f"- {name(first.detail)} in {name(first.path)}, {noun} {listing}"


def _split_footer(comment: str) -> tuple[str, str]:
    comment = comment.replace("\r\n", "\n").rstrip()  # An edit in the browser saves it with CRLF.
    start = comment.find(_FOOTER_START, comment.rfind("\n") + 1)
    if start < 0:
        return comment, ""
    return comment[:start], comment[start:]


def _listing(heading: str, items: Sequence[str], rows: int) -> str:
    """Return the first few items under a heading, and fold up to `rows` others."""
    if not items:
        return ""
    shown = min(rows, _MAX_UNFOLDED_FINDINGS)
    rest = items[shown:]
    others = ""
    if rest:
        listing = paragraphs("\n".join(rest[:rows]), left_out(len(rest) - rows))
        others = folded(f"{len(rest):,} more", listing)
    return paragraphs(heading, "\n".join(items[:shown]), others)
