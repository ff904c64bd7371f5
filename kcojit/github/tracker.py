"""What the issue tracker knows of bugs: which commits closed one, and when each was reported."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import islice

from kcojit.git.commits import Commit
from kcojit.github.api import Json

# 300 requests, which leaves most of a repository's hourly 1,000 to its other workflows.
MAX_ISSUES = 30_000

_BUG = re.compile(r"(?<![a-z])(bugs?|bug-?fix|defect|regression|crash)(?![a-z])")
_NO_BUG = re.compile(r"(?<![a-z])(not?|non|maybe|unconfirmed|upstream|bounty|docs?|tests?)(?![a-z])")
_MERGED_PULL = re.compile(r"^Merge pull request #(\d{1,10}) |\(#(\d{1,10})\)$")
_HTML_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)  # Templates show "Fixes #123" in one.


class BugReports:
    def __init__(self, closed_issues: Iterable[Json], full_name: str, labels: Collection[str]) -> None:
        """Without `labels`, the usual names for a bug count."""
        name = re.escape(full_name)
        self._closing = re.compile(
            rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
            rf"(?:#|gh-|{name}#|https?://[^/\s]+/{name}/issues/)(\d{{1,10}})\b",
            re.IGNORECASE,
        )
        self._reports: dict[int, int] = {}
        self._closed_by_pull: dict[int, set[int]] = {}
        wanted = {label.lower() for label in labels}
        for issue in islice(closed_issues, MAX_ISSUES):
            number = issue["number"]
            if _is_bug(issue, wanted):
                self._reports[number] = int(datetime.fromisoformat(issue["created_at"]).timestamp())
            if issue.get("pull_request"):
                description = _HTML_COMMENT.sub("", issue.get("body") or "")
                self._closed_by_pull[number] = {number, *self._closed_by(description)}

    def __len__(self) -> int:
        return len(self._reports)

    def reported_at(self, commit: Commit) -> int | None:
        """The first report of a bug that `commit` closes, by its message or by the pull request it lands."""
        closed = self._closed_by(commit.message)
        if merged := _MERGED_PULL.search(commit.subject):
            closed |= self._closed_by_pull.get(int(merged[1] or merged[2]), set())
        return min((self._reports[number] for number in closed if number in self._reports), default=None)

    def _closed_by(self, text: str) -> set[int]:
        return set(map(int, self._closing.findall(text)))


def _is_bug(issue: Json, wanted: set[str]) -> bool:
    if issue.get("state_reason") == "not_planned":
        return False
    tags = [*issue["labels"], issue.get("type") or ""]
    names = [(tag if isinstance(tag, str) else tag.get("name", "")).lower() for tag in tags]
    if wanted:
        return not wanted.isdisjoint(names)
    return any(_BUG.search(name) and not _NO_BUG.search(name) for name in names)
