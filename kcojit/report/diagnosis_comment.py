"""One workflow's part of the diagnosis comment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from kcojit.diagnosis.result import Diagnosis
from kcojit.report import diagnosis_words as words
from kcojit.report.comment_parts import commit_link, name, paragraphs, prose, source_link, within
from kcojit.report.diagnosis_blocks import Blocks
from kcojit.wording import count, shorten

MAX_SECTION_BYTES = 30_000
_MAX_SUSPECTS = 5
_MAX_TESTS = 10
_WORKFLOW_LENGTH = 80


@dataclass(frozen=True)
class RunView:
    workflow: str
    run_url: str
    repository_url: str
    commit: str  # The one that was tested: for a pull request, usually its merge with the base.
    head: str  # The one that the author pushed.
    base_branch: str
    is_queued: bool = False

    def passed(self) -> str:
        return f"✅ {self._status('passes')}."

    def failed_untraced(self) -> str:
        return f"❌ {self._status('failed')}, but no traced test did."

    def failed(self, diagnosis: Diagnosis, inherited: Sequence[str], gaps: Sequence[str] = ()) -> str:
        """`inherited` tests fail on the base branch too. `gaps` say what the diagnosis had to do without."""
        blocks = Blocks(diagnosis, name, self._link, partial(commit_link, self.repository_url))

        def render(rows: int) -> str:
            suspects = words.shortlist(diagnosis.functions, min(rows, _MAX_SUSPECTS))
            return paragraphs(
                # A crowded comment keeps only these two.
                "<br>".join(filter(None, [self._heading(blocks, inherited), blocks.rival()])),
                " ".join([*self._account(diagnosis, inherited), *gaps]),
                blocks.causes(min(rows, _MAX_SUSPECTS)),
                blocks.culprit(),
                blocks.table(suspects) if suspects[1:] else "",
                blocks.reproduction(),
                *blocks.tests(rows, ("Failing on the base branch too", inherited)),
            )

        return within(MAX_SECTION_BYTES, render, _MAX_TESTS)

    def _status(self, verb: str) -> str:
        place = (
            "in the merge queue" if self.is_queued else f"at {commit_link(self.repository_url, self.head)}"
        )
        return f"[{prose(shorten(self.workflow, _WORKFLOW_LENGTH))}]({self.run_url}) {verb} {place}"

    def _heading(self, blocks: Blocks, inherited: Sequence[str]) -> str:
        diagnosis = blocks.diagnosis
        if not diagnosis.functions:
            is_innocent = inherited and not diagnosis.failed and not diagnosis.unfinished
            return (
                f"⚠️ **Already failing on {name(self.base_branch)}**" if is_innocent else "❌ **No suspect**"
            )
        best = diagnosis.functions[0]
        likeliest = f"Likeliest cause{words.proviso(diagnosis)}:**"
        lead = "No clear suspect.** First among many:" if diagnosis.is_flat else likeliest
        evidence = words.evidence(best)
        if diagnosis.diff and best.path not in diagnosis.unknown_changes:
            evidence += f" This pull request {'changes' if best.changed else 'does not change'} the function."
        return f"❌ **{lead} {blocks.place(best)}<br>{evidence}"

    def _account(self, diagnosis: Diagnosis, inherited: Sequence[str]) -> Iterator[str]:
        failed = words.failure_count(diagnosis, len(inherited))
        yield f"{self._status('failed')}: {failed.lower()} and {diagnosis.passed:,} passed."
        yield from words.what_is_missing(diagnosis)
        if inherited:
            shared = count(len(inherited), "failure") if inherited[1:] else "one failure"
            yield f"No code is blamed for the {shared} that {name(self.base_branch)} has too."
        if diagnosis.functions:
            yield from words.caveats(diagnosis)
        elif diagnosis.unexplained:
            yield words.why_no_ranking(diagnosis)

    def _link(self, label: str, path: str, lines: Sequence[int]) -> str:
        anchor = f"#L{lines[0]}" + (f"-L{lines[-1]}" if lines[1:] else "")
        return source_link(label, f"{self.repository_url}/blob/{self.commit}", path, anchor)
