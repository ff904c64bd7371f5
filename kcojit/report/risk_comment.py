"""The risk comment, which is also the job summary."""

import hashlib
from dataclasses import dataclass

from kcojit.report.markdown import (
    MAX_COMMENT_BYTES,
    code,
    commit_link,
    folded,
    name,
    paragraphs,
    prose,
    table,
    within,
)
from kcojit.report.risk_result import CommitRisk, RiskResult
from kcojit.risk.branch import FileRisk
from kcojit.risk.model import Level
from kcojit.wording import and_more, count, percent, shorten

MARKER = "<!-- kcojit:risk -->"
_LIGHTS: dict[Level, str] = {"high": "🔴", "medium": "🟡", "low": "🟢"}
_FILES_IN_VIEW = 3
MAX_ROWS = 30
_SUBJECT_LENGTH = 72


@dataclass(frozen=True)
class RiskView:
    result: RiskResult
    repository_url: str
    diff_url: str
    reported_by: str | None = None  # A link to the fork's run, if that reported the result.

    def comment(self) -> str:
        """Return the comment, which is one line for a low risk."""
        if self.result.change.level == "low":
            return f"{MARKER}\n{self._headline()}<br>{self._footer()}"
        return f"{MARKER}\n{self.in_full()}"

    def in_full(self) -> str:
        return within(MAX_COMMENT_BYTES - len(MARKER) - 1, self._render, MAX_ROWS)

    def _render(self, rows: int) -> str:
        result = self.result
        first = result.files[: min(rows, _FILES_IN_VIEW)]
        return paragraphs(
            self._headline(),
            "\n".join(f"- {_sentence(reason)}" for reason in result.change.reasons),
            self._file_table("Review first", first) if result.file_count > 1 else "",
            self._other_files(len(first), rows),
            self._commits(rows),
            self._footer(),
        )

    def _headline(self) -> str:
        change = self.result.change
        headline = f"{_LIGHTS[change.level]} **{change.level.capitalize()} risk**"
        if not change.probability:
            return f"{headline}: no source code changes."
        chance = f"{percent(change.probability)} chance of needing a fix later"
        if change.level == "low":
            return f"{headline}: {chance}."
        rank = min(int(change.percentile), 99)
        return f"{headline}: {chance}. Taken as one change, it is riskier than {rank}% of commits."

    def _other_files(self, shown: int, rows: int) -> str:
        rest = self.result.file_count - shown
        files = self.result.files[shown : shown + rows]
        if not files:
            return ""
        listing = paragraphs(self._file_table("File", files), _left_out(rest - len(files)))
        return folded(count(rest, "more source file"), listing)

    def _file_table(self, heading: str, files: list[FileRisk]) -> str:
        return table((heading, "Change"), ((self._file_link(file.path), _change(file)) for file in files))

    def _file_link(self, path: str) -> str:
        anchor = hashlib.sha256(path.encode(errors="replace")).hexdigest()
        return f"[{name(path)}]({self.diff_url}#diff-{anchor})"

    def _commits(self, rows: int) -> str:
        result = self.result
        if result.commit_count < 2:  # A lone commit is the change that the headline describes.
            return ""
        # Merges, and commits that change no source, have nothing to show.
        shown = [commit for commit in result.commits[:rows] if commit.probability]
        if not shown:
            return ""
        listing = "\n".join(map(self._commit_item, shown))
        summary = f"{count(result.commit_count, 'commit')}, riskiest first"
        return folded(summary, paragraphs(listing, _left_out(result.commit_count - len(shown))))

    def _commit_item(self, commit: CommitRisk) -> str:
        risk = f"{_LIGHTS[commit.level]} {commit.level.capitalize()}, {percent(commit.probability)}:"
        subject = code(shorten(commit.subject, _SUBJECT_LENGTH))
        item = f"- {risk} {commit_link(self.repository_url, commit.id)} {subject}"
        if commit.level != "low":
            for reason in commit.reasons:
                item += f"\n  - {_sentence(reason)}"
        return item

    def _footer(self) -> str:
        scored = f"kcojit scored {commit_link(self.repository_url, self.result.change.id)}"
        if self.reported_by:
            scored += f", as reported by {self.reported_by}"
        return f"<sub>{scored}. {prose(self.result.model)}</sub>"


def _change(file: FileRisk) -> str:
    lines = f"+{file.added:,}&nbsp;&minus;{file.removed:,}"
    return f"{lines}, {prose(file.why)}" if file.why else lines


def _sentence(reason: str) -> str:
    return prose(reason[:1].upper() + reason[1:])


def _left_out(number: int) -> str:
    if not number:
        return ""
    return f"{and_more(number).capitalize()}, none riskier."
