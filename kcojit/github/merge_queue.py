"""What the name of a merge queue's branch says about its entry."""

import re
from typing import NamedTuple

_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d{1,10})-([0-9a-f]+)")


class QueueEntry(NamedTuple):
    number: int  # Of the pull request.
    parent: str  # The commit that it builds on: the entry ahead, or else the tip of the base branch.


def parse_queue_branch(branch: str | None) -> QueueEntry | None:
    match = _BRANCH.fullmatch(branch or "")
    if not match:
        return None
    return QueueEntry(int(match[1]), match[2])
