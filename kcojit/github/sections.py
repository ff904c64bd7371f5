"""The diagnosis comment as a whole: a section for each workflow, each stamped with the run that wrote it.

The comment is the only state that kcojit keeps about a pull request, so its stamps are a stored format.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kcojit.report.markdown import MAX_COMMENT_BYTES, paragraphs

MARKER = "<!-- kcojit:diagnosis -->"
_END = "<!-- kcojit:end -->"
_RESOLVED = "**Resolved.** What failed has turned green."
_FOOTER = "<sub>kcojit ranks suspects by the lines that failing and passing tests ran.</sub>"
# Users' text never starts a line, so it cannot pass for a stamp. Later releases may add words at the end.
_SECTION = re.compile(
    r"^<!-- kcojit:section (failed|passed) workflow=(\d+) run=(\d+)\.(\d+) event=(\w+) head=(\w+) .*?-->\n"
    r"((?s:.*?))(?=^<!-- kcojit:|\Z)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Section:
    has_failed: bool
    workflow_id: int
    order: tuple[int, int]  # The run's id and attempt.
    event: str
    head: str
    text: str

    def outranks(self, other: "Section") -> bool:
        """Runs of one commit for different events are twins, whose ids say nothing of which is newer."""
        are_twins = self.head == other.head and self.event != other.event
        return self.order > other.order and not are_twins


def with_section(body: str | None, section: Section, *, may_add: bool) -> str | None:
    """`body` with `section` in place of its workflow's earlier one, or None if it is to stay as it is."""
    sections = {each.workflow_id: each for each in _parse(body or "")}
    present = sections.get(section.workflow_id)
    if present.outranks(section) if present else not may_add:
        return None
    sections[section.workflow_id] = section
    return _fit(sorted(sections.values(), key=lambda each: (each.has_failed, each.order), reverse=True))


def _parse(body: str) -> Iterable[Section]:
    # An edit in the browser saves the comment with CRLF.
    for state, workflow, run, attempt, event, head, text in _SECTION.findall(body.replace("\r\n", "\n")):
        yield Section(state == "failed", int(workflow), (int(run), int(attempt)), event, head, text.strip())


def _fit(sections: list[Section]) -> str:
    """Over the limit, the last sections shrink to their two opening paragraphs, and then go."""
    whole = len(sections)
    while len((body := _join(sections)).encode()) > MAX_COMMENT_BYTES:
        if whole > 1:
            whole -= 1
            opening = paragraphs(*sections[whole].text.split("\n\n")[:2])
            sections[whole] = replace(sections[whole], text=opening)
        else:
            sections.pop()
    return body


def _join(sections: list[Section]) -> str:
    is_resolved = not any(section.has_failed for section in sections)
    texts = [f"{_stamp(section)}\n{section.text}" for section in sections]
    if is_resolved:
        return paragraphs(f"{MARKER}\n{_RESOLVED}", *texts)
    return paragraphs(
        f"{MARKER}\n{texts[0]}", *(f"{_END}\n---\n{text}" for text in texts[1:]), f"{_END}\n{_FOOTER}"
    )


def _stamp(section: Section) -> str:
    state, (run, attempt) = "failed" if section.has_failed else "passed", section.order
    origin = f"workflow={section.workflow_id} run={run}.{attempt} event={section.event} head={section.head}"
    return f"<!-- kcojit:section {state} {origin} -->"
