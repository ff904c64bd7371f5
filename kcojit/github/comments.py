"""The risk comment and the diagnosis comment: a pull request has at most one of each.

The diagnosis comment has a section for each workflow, under an HTML comment that names the run. These
headers are the only state that kcojit keeps about a pull request, so they are a stored format.
"""

import itertools
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from kcojit.github.api import Artifact, Comment, PullRequest, RepoApi, WorkflowRun
from kcojit.github.artifacts import ArtifactError, ArtifactReader
from kcojit.github.client import TransientError, ignore_not_found
from kcojit.report import risk_comment
from kcojit.report.markdown import MAX_COMMENT_BYTES, paragraphs
from kcojit.report.risk_comment import Links, RiskView
from kcojit.review import result as risk_result
from kcojit.review.result import RiskResult, wants_comment

DIAGNOSIS_MARKER = "<!-- kcojit:diagnosis -->"

_MAX_WRITES = 4
_MAX_RISK_FILES = 10
_END = "<!-- kcojit:end -->"
_RESOLVED = "**Resolved.** What failed has turned green."
_FOOTER = "<sub>kcojit ranks suspects by the lines that tests ran. Only reruns confirm one.</sub>"
# Users' text never starts a line, so it cannot imitate a header. Later releases may add words at the end.
_SECTION = re.compile(
    r"^<!-- kcojit:section (failed|passed) workflow=(\d+) run=(\d+)\.(\d+) event=(\w+) head=(\w+) .*?-->\n"
    r"((?s:.*?))(?=^<!-- kcojit:|\Z)",
    re.MULTILINE,
)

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
            comments = self._find_marked(number, marker)
            try:
                current = self._delete_duplicates(comments)
                if current and not self._is_ours(current):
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

    def _find_marked(self, number: int, marker: str) -> list[Comment]:
        comments = []
        for comment in self.api.comments(number):
            is_trusted = comment.is_by_bot or self._is_ours(comment)  # People can paste the marker.
            if is_trusted and comment.body.startswith(marker):
                comments.append(comment)
        return comments

    def _delete_duplicates(self, comments: list[Comment]) -> Comment | None:
        """Return the oldest comment, which every writer keeps, and delete our other ones."""
        if not comments:
            return None
        oldest, *duplicates = comments
        for comment in duplicates:
            if self._is_ours(comment):
                with ignore_not_found():
                    self.api.delete_comment(comment.id)
        return oldest

    def _is_ours(self, comment: Comment) -> bool:
        return comment.login.lower() == self.login.lower()


@dataclass(frozen=True)
class CommentSection:
    """One workflow's part of the diagnosis comment."""

    has_failed: bool
    workflow_id: int
    order: tuple[int, int]  # The run's id and attempt.
    event: str
    head: str
    text: str

    def is_newer_than(self, other: "CommentSection") -> bool:
        if self.head == other.head and self.event != other.event:
            return False  # One push started both runs, so their ids come in any order.
        return self.order > other.order

    def render(self) -> str:
        state = "failed" if self.has_failed else "passed"
        run, attempt = self.order
        fields = f"workflow={self.workflow_id} run={run}.{attempt} event={self.event} head={self.head}"
        return f"<!-- kcojit:section {state} {fields} -->\n{self.text}"


def post_section(commenter: Commenter, pull: PullRequest, new: CommentSection, *, may_add: bool) -> Posted:
    """Replace a workflow's section of the diagnosis comment. A first one is added only if `may_add`."""

    def revise(body: str | None) -> str | None:
        by_workflow = {section.workflow_id: section for section in _parse_sections(body or "")}
        old = by_workflow.get(new.workflow_id)
        if old is None and not may_add:
            return None
        if old and old.is_newer_than(new):
            return None
        by_workflow[new.workflow_id] = new
        sections = list(by_workflow.values())
        sections.sort(key=lambda section: (section.has_failed, section.order), reverse=True)
        return _render_within_limit(sections)

    return commenter.upsert(pull.number, DIAGNOSIS_MARKER, revise)


def risk_view(pull: PullRequest, result: RiskResult, reported_by: str | None = None) -> RiskView:
    return RiskView(result, links_of(pull), reported_by)


def links_of(pull: PullRequest) -> Links:
    return Links(pull.repository_url, f"{pull.repository_url}/pull/{pull.number}/files")


def wants_new_comment(pull: PullRequest, result: RiskResult, policy: str | None) -> bool:
    return pull.is_open and wants_comment(result, policy, is_draft_or_by_bot=pull.is_draft or pull.is_by_bot)


def post_risk(commenter: Commenter, pull: PullRequest, view: RiskView, policy: str | None) -> Posted:
    """Post the risk comment as `policy`, a value of the `risk_comment` setting, asks."""
    if policy == "never" or view.result.change.id != pull.head_sha:
        return Posted.UNCHANGED
    new_body = view.comment()

    def revise(body: str | None) -> str | None:
        if body is None:
            return new_body if wants_new_comment(pull, view.result, policy) else None
        # An existing comment is always updated, because an old score would mislead.
        section = risk_comment.coverage_section_of(body)
        if section and view.result.coverage is None and risk_comment.is_of_commit(body, pull.head_sha):
            return risk_comment.with_coverage_section(new_body, section)
        return new_body

    return commenter.upsert(pull.number, risk_comment.MARKER, revise)


def post_coverage(commenter: Commenter, pull: PullRequest, section: str) -> Posted:
    """Put a section on untested lines into the risk comment, if there is one for the pull request's head."""

    def revise(body: str | None) -> str | None:
        if body and risk_comment.is_of_commit(body, pull.head_sha):
            return risk_comment.with_coverage_section(body, section)
        return None

    return commenter.upsert(pull.number, risk_comment.MARKER, revise)


def relay_risk(
    commenter: Commenter, pull: PullRequest, run: WorkflowRun, artifact: Artifact, policy: str | None
) -> Posted:
    """Post the scores that `run` uploaded because its own token could not comment."""
    reader = ArtifactReader(commenter.api, max_bytes=risk_result.MAX_BYTES, max_files=_MAX_RISK_FILES)
    content = next(reader.files(artifact, (".json",)), None)
    if content is None:
        raise ArtifactError(f"the artifact {artifact.name} holds no risk result.")
    source = "the fork's own run" if pull.is_from_fork else "its own run"
    view = risk_view(pull, risk_result.decode(content), reported_by=f"[{source}]({run.url})")
    return post_risk(commenter, pull, view, policy)


def _parse_sections(body: str) -> Iterator[CommentSection]:
    body = body.replace("\r\n", "\n")  # An edit in the browser saves the comment with CRLF.
    for state, workflow, run, attempt, event, head, text in _SECTION.findall(body):
        order = int(run), int(attempt)
        yield CommentSection(state == "failed", int(workflow), order, event, head, text.strip())


def _render_within_limit(sections: list[CommentSection]) -> str:
    """Render the comment. If it is too long, shorten the last sections to two paragraphs, then drop them."""
    unshortened = len(sections)
    body = _render(sections)
    while len(body.encode()) > MAX_COMMENT_BYTES:
        if unshortened > 1:
            unshortened -= 1
            section = sections[unshortened]
            opening = section.text.split("\n\n")[:2]
            sections[unshortened] = replace(section, text=paragraphs(*opening))
        else:
            sections.pop()
        body = _render(sections)
    return body


def _render(sections: list[CommentSection]) -> str:
    texts = [section.render() for section in sections]
    if not any(section.has_failed for section in sections):
        return paragraphs(f"{DIAGNOSIS_MARKER}\n{_RESOLVED}", *texts)

    parts = [f"{DIAGNOSIS_MARKER}\n{texts[0]}"]
    for text in texts[1:]:
        parts.append(f"{_END}\n---\n{text}")
    return paragraphs(*parts, f"{_END}\n{_FOOTER}")
