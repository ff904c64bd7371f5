"""Bug reports from the issue tracker: which commits closed one, and when each was reported."""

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
    """The closed bugs of a repository. If `labels` is empty, the usual labels for a bug are used."""

    def __init__(self, closed_issues: Iterable[Json], full_name: str, labels: Collection[str]) -> None:
        name = re.escape(full_name)
        self._closing = re.compile(
            rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
            rf"(?:#|gh-|{name}#|https?://[^/\s]+/{name}/issues/)(\d{{1,10}})\b",
            re.IGNORECASE,
        )
        self._reports: dict[int, int] = {}  # From an issue's number to the time of its creation.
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
        """Return when the oldest bug was reported that `commit`, or its pull request, closes."""
        closed = self._closed_by(commit.message)
        merged = _MERGED_PULL.search(commit.subject)
        if merged:
            pull = int(merged[1] or merged[2])
            closed |= self._closed_by_pull.get(pull, set())
        times = [self._reports[number] for number in closed if number in self._reports]
        return min(times, default=None)

    def _closed_by(self, text: str) -> set[int]:
        return set(map(int, self._closing.findall(text)))


def _is_bug(issue: Json, wanted: set[str]) -> bool:
    if issue.get("state_reason") == "not_planned":
        return False
    names = []
    for tag in [*issue["labels"], issue.get("type") or ""]:
        name = tag if isinstance(tag, str) else tag.get("name", "")
        names.append(name.lower())
    if wanted:
        return not wanted.isdisjoint(names)
    return any(_BUG.search(name) and not _NO_BUG.search(name) for name in names)
