"""Updating the diagnosis comment, which has a section for each workflow.

Each section lies under an HTML comment that names the run. These headers are the only state that kcojit
keeps about a pull request, so they are a stored format.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kcojit.github.api import PullRequest
from kcojit.github.comments import Commenter, Posted
from kcojit.report.markdown import MAX_COMMENT_BYTES, paragraphs

MARKER = "<!-- kcojit:diagnosis -->"

_END = "<!-- kcojit:end -->"
_RESOLVED = "**Resolved.** What failed has turned green."
_FOOTER = "<sub>kcojit ranks suspects by the lines that tests ran. Only reruns confirm one.</sub>"
# Users' text never starts a line, so it cannot imitate a header. Later releases may add words at the end.
_SECTION = re.compile(
    r"^<!-- kcojit:section (failed|passed) workflow=(\d+) run=(\d+)\.(\d+) event=(\w+) head=(\w+) .*?-->\n"
    r"((?s:.*?))(?=^<!-- kcojit:|\Z)",
    re.MULTILINE,
)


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

    return commenter.upsert(pull.number, MARKER, revise)


def may_change(commenter: Commenter, pull: PullRequest, workflow_id: int) -> bool:
    """Whether a run of this workflow that has no diagnosis may still change the comment."""
    comments = commenter.find_marked(pull.number, MARKER)
    if not comments:
        return False
    if len(comments) > 1:  # Ours among the later ones must be deleted.
        return True
    (comment,) = comments
    workflows = [section.workflow_id for section in _parse_sections(comment.body)]
    return commenter.is_ours(comment) and workflow_id in workflows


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
        return paragraphs(f"{MARKER}\n{_RESOLVED}", *texts)

    parts = [f"{MARKER}\n{texts[0]}"]
    for text in texts[1:]:
        parts.append(f"{_END}\n---\n{text}")
    return paragraphs(*parts, f"{_END}\n{_FOOTER}")
