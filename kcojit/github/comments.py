"""Keeping one comment of a kind on a pull request, whatever fails and whoever else is writing."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from kcojit.github.api import Artifact, Comment, PullRequest, RepoApi, WorkflowRun
from kcojit.github.artifacts import ArtifactError, ArtifactReader
from kcojit.github.client import TransientError, ignore_not_found
from kcojit.report import risk_result
from kcojit.report.risk_comment import MARKER, RiskView
from kcojit.report.risk_result import RiskResult

# From the present body, if there is one, to the wanted body, or to None for no change. It is called again
# on its own result, which it must leave as it is.
Revise = Callable[[str | None], str | None]

_MAX_WRITES = 4


class Posted(StrEnum):
    WRITTEN = "the comment is written"
    UNCHANGED = "there is nothing new to say"
    LEFT_TO_OTHER = "another kcojit bot already comments there"


@dataclass(frozen=True)
class Commenter:
    api: RepoApi
    login: str  # Whose token it is: 'github-actions[bot]', or an App's 'slug[bot]'.
    # GitHub has no conditional write. Where writers cannot take turns, each waits this many seconds before
    # it reads back, by when a rival who read too early has overwritten it.
    settle_seconds: float = 0

    def upsert(self, number: int, marker: str, revise: Revise) -> Posted:
        """Read, write, and read again, until the one comment that starts with `marker` is as wanted."""
        attempts = itertools.count(1)
        has_tried, has_created, writes = False, False, 0
        while True:
            comments = self._marked(number, marker)
            try:
                kept = self._delete_duplicates(comments)
                if kept and not self._is_ours(kept):
                    return Posted.LEFT_TO_OTHER
                body = revise(kept.body if kept else None)
                # A listing that lags behind our new comment is no reason to post it again.
                if body is None or (kept.body == body if kept else has_created):
                    return Posted.WRITTEN if has_tried else Posted.UNCHANGED
                if writes == _MAX_WRITES:
                    break
                has_tried = True
                if kept:
                    with ignore_not_found():
                        self.api.update_comment(kept.id, body)
                else:
                    self.api.create_comment(number, body)
                    has_created = True
                writes += 1
                time.sleep(self.settle_seconds)
            except TransientError as error:
                self.api.client.back_off(error, next(attempts))
        raise TransientError(f"someone else keeps rewriting the comment on #{number}")

    def _marked(self, number: int, marker: str) -> list[Comment]:
        """People can paste the marker, so it counts only from us or from a bot."""
        return [
            comment
            for comment in self.api.comments(number)
            if comment.body.startswith(marker) and (comment.is_by_bot or self._is_ours(comment))
        ]

    def _delete_duplicates(self, comments: list[Comment]) -> Comment | None:
        """When several have posted at once, all agree that the oldest comment stays."""
        for surplus in filter(self._is_ours, comments[1:]):
            with ignore_not_found():
                self.api.delete_comment(surplus.id)
        return comments[0] if comments else None

    def _is_ours(self, comment: Comment) -> bool:
        return comment.login.lower() == self.login.lower()


_MAX_FILES = 10


def _wants_comment(pull: PullRequest, result: RiskResult, policy: str | None) -> bool:
    """Whether `policy`, a value of the `risk_comment` setting other than never, calls for a new comment."""
    is_for_people = not pull.is_draft and not pull.is_by_bot
    is_telling = policy is None or result.change.level != "low"
    return pull.is_open and (policy == "always" or (is_for_people and is_telling))


def risk_view(pull: PullRequest, result: RiskResult, reported_by: str | None = None) -> RiskView:
    diff_url = f"{pull.repository_url}/pull/{pull.number}/files"
    return RiskView(result, pull.repository_url, diff_url, reported_by)


def post_risk(commenter: Commenter, pull: PullRequest, view: RiskView, policy: str | None) -> Posted:
    """An existing comment is kept up to date even when no new one is wanted, or it would mislead."""
    if policy == "never" or view.result.change.id != pull.head_sha:
        return Posted.UNCHANGED
    body, is_wanted = view.comment(), _wants_comment(pull, view.result, policy)
    return commenter.upsert(pull.number, MARKER, lambda present: body if present or is_wanted else None)


def relay_risk(
    commenter: Commenter, pull: PullRequest, run: WorkflowRun, artifact: Artifact, policy: str | None
) -> Posted:
    """Post the result that `run` left because its own token could not."""
    reader = ArtifactReader(commenter.api, max_bytes=risk_result.MAX_BYTES, max_files=_MAX_FILES)
    content = next(reader.files(artifact, (".json",)), None)
    if content is None:
        raise ArtifactError(f"the artifact {artifact.name} holds no risk result.")
    source = "the fork's own run" if pull.is_from_fork else "its own run"
    view = risk_view(pull, risk_result.decode(content), reported_by=f"[{source}]({run.url})")
    return post_risk(commenter, pull, view, policy)
