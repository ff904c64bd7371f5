"""Keeping exactly one comment of each kind on a pull request, though several jobs may write at once."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from kcojit.github.api import Comment, RepoApi
from kcojit.github.client import TransientError, ignore_not_found

_MAX_WRITES = 4

# Takes the current body, if any, and returns the new body, or None for no change. It must be idempotent.
Revise = Callable[[str | None], str | None]


class Posted(StrEnum):
    WRITTEN = "the comment is written"
    UNCHANGED = "no change is needed"
    LEFT_TO_OTHER = "another kcojit bot already comments there"


@dataclass(frozen=True)
class Commenter:
    api: RepoApi
    login: str  # The token's account: 'github-actions[bot]', or an App's 'slug[bot]'.
    # GitHub has no conditional write. Concurrent writers wait this long before they read a comment back,
    # so that they notice if another one has overwritten it.
    settle_seconds: float = 0

    def upsert(self, number: int, marker: str, revise: Revise) -> Posted:
        """Create or update the one comment that starts with `marker`, and read it back to check it."""
        attempts = itertools.count(1)
        posted = Posted.UNCHANGED
        has_created = False
        writes = 0
        while True:
            comments = self.find_marked(number, marker)
            try:
                current = self._delete_duplicates(comments)
                if current and not self.is_ours(current):
                    return Posted.LEFT_TO_OTHER

                if current:
                    body = revise(current.body)
                    is_done = body == current.body
                else:
                    body = revise(None)
                    is_done = has_created  # The listing may lag behind our new comment.
                if body is None or is_done:
                    return posted
                if writes == _MAX_WRITES:
                    break

                posted = Posted.WRITTEN  # Even a write that raises may take effect.
                if current:
                    with ignore_not_found():
                        self.api.update_comment(current.id, body)
                else:
                    self.api.create_comment(number, body)
                    has_created = True
                writes += 1
                time.sleep(self.settle_seconds)
            except TransientError as error:
                self.api.client.back_off(error, next(attempts))
        raise TransientError(f"someone else keeps rewriting the comment on #{number}")

    def find_marked(self, number: int, marker: str) -> list[Comment]:
        """Return the comments of any kcojit bot that start with `marker`, oldest first."""
        comments = []
        for comment in self.api.comments(number):
            is_trusted = comment.is_by_bot or self.is_ours(comment)  # People can paste the marker.
            if is_trusted and comment.body.startswith(marker):
                comments.append(comment)
        return comments

    def is_ours(self, comment: Comment) -> bool:
        return comment.login.lower() == self.login.lower()

    def _delete_duplicates(self, comments: list[Comment]) -> Comment | None:
        """Return the oldest comment, which every writer keeps, and delete our other ones."""
        if not comments:
            return None
        oldest, *duplicates = comments
        for comment in duplicates:
            if self.is_ours(comment):
                with ignore_not_found():
                    self.api.delete_comment(comment.id)
        return oldest
