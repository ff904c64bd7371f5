"""A diagnosis as Markdown, for a terminal and for the pull request comment."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.report import diagnosis_words as words
from kcojit.report.markdown import (
    MAX_COMMENT_BYTES,
    code,
    commit_link,
    folded,
    name,
    paragraphs,
    prose,
    source_link,
    table,
    within,
)
from kcojit.wording import count, shorten

_SUBJECT_LENGTH = 100


@dataclass(frozen=True)
class Blocks:
    """Each is empty when it has nothing to say."""

    diagnosis: Diagnosis
    name: Callable[[str], str] = code
    link: Callable[[str, str, Sequence[int]], str] = lambda label, path, lines: label
    commit: Callable[[str], str] = lambda id: code(id[:7])

    def place(self, suspect: Suspect) -> str:
        return f"{self._linked(suspect)} ({words.chance(suspect)})"

    def _linked(self, suspect: Suspect) -> str:
        lines = f"{'lines' if suspect.lines[1:] else 'line'} {words.line_ranges(suspect.lines)}"
        label = f"{self.name(suspect.name)} in {self.name(suspect.path)}, {lines}"
        return self.link(label, suspect.path, suspect.lines)

    def alternative(self) -> str:
        alternative = self.diagnosis.alternative
        return (
            f"**{words.RIVAL}:** {self._linked(alternative)}<br>{words.evidence(alternative)}"
            if alternative
            else ""
        )

    def suspect_commit(self) -> str:
        if not (suspect_commit := self.diagnosis.suspect_commit):
            return ""
        subject = prose(shorten(suspect_commit.subject, _SUBJECT_LENGTH))
        lead = f"Likeliest commit{words.proviso(self.diagnosis)}"
        return f"{lead}: {self.commit(suspect_commit.id)} {subject} ({words.chance(suspect_commit)})"

    def causes(self, most: int) -> str:
        causes = self.diagnosis.causes[:most] if self.diagnosis.faults > 1 else ()
        return "\n".join(
            f"{number}. {self.place(suspect)} explains {count(len(failures), 'failure')}: "
            + words.some([self.name(failure.id) for failure in failures])
            for number, (suspect, failures) in enumerate(causes, 1)
        )

    def table(self, suspects: Sequence[Suspect]) -> str:
        rows = [
            {
                "Chance": words.chance(suspect),
                **({"Function": self.name(suspect.name)} if suspect.name else {}),
                "File": self.link(self.name(suspect.path), suspect.path, suspect.lines),
                "Likeliest lines": words.line_ranges(suspect.lines),
                "Failing tests": f"{suspect.evidence.failing:,}",
                "Passing tests": f"{suspect.evidence.passing:,}",
                **({"Changed": self._changed(suspect)} if self.diagnosis.diff else {}),
            }
            for suspect in suspects
        ]
        return table(list(rows[0]), [list(row.values()) for row in rows])

    def _changed(self, suspect: Suspect) -> str:
        if suspect.path in self.diagnosis.unknown_changes:
            return "not known"
        return "**yes**" if suspect.changed else "no"

    def reproduction(self) -> str:
        if not (command := words.reproduce(self.diagnosis)):
            return ""
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
        return f"To reproduce:\n{fence}sh\n{command}\n{fence}"

    def tests(self, most: int, *others: tuple[str, Sequence[str]]) -> Iterator[str]:
        """Folded lists of the failures, then of the `others`' ids, then of those set apart."""
        for heading, failures in words.failure_lists(self.diagnosis):
            yield _listing(heading, [self._failure(failure) for failure in failures[:most]], len(failures))
        for heading, ids in (*others, *words.set_apart(self.diagnosis)):
            yield _listing(heading, [self.name(id) for id in ids[:most]], len(ids))

    def _failure(self, failure: Failure) -> str:
        text = self.name(failure.id) + (f": {self.name(failure.exception)}" if failure.exception else "")
        if failure.place:
            path, line = failure.place
            text += f" at {self.link(self.name(f'{path}:{line}'), path, [line])}"
        return text + "".join(f" ({remark})" for remark in words.remarks(self.diagnosis, failure))


def _listing(heading: str, items: Sequence[str], total: int) -> str:
    omitted = [f"and {total - len(items):,} more"] if total > len(items) else []
    listing = "\n".join(f"- {item}" for item in [*items, *omitted])
    return folded(f"{heading} ({total:,})", listing) if total else ""


MAX_BYTES = MAX_COMMENT_BYTES - 1_000  # Leaving some to whoever posts it.
MAX_ROWS = 8


def as_markdown(diagnosis: Diagnosis) -> str:
    """Names are never shortened: fewer are listed instead, and the top suspect always is."""
    for most in range(MAX_ROWS, -1, -1):
        text = paragraphs(*_blocks(diagnosis, most))
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _blocks(diagnosis: Diagnosis, most: int) -> Iterator[str]:
    blocks = Blocks(diagnosis)

    def table(suspects: Sequence[Suspect]) -> str:
        shown = words.shortlist(suspects, most)
        hidden = len(suspects) - len(shown)
        return paragraphs(blocks.table(shown), f"And {hidden:,} more." if hidden else "")

    if not diagnosis.functions:
        yield f"**{words.tally(diagnosis)}** {words.why_no_ranking(diagnosis)}"
    else:
        best = diagnosis.functions[0]
        yield f"**{words.lead(diagnosis)}:** {blocks.place(best)}"
        yield " ".join([words.tally(diagnosis), words.evidence(best), *words.caveats(diagnosis)])
        yield blocks.alternative() if most else ""
        yield blocks.causes(most)
        yield blocks.suspect_commit()
        if most:
            yield table(diagnosis.functions)
            yield folded("By file", table(diagnosis.files))
    yield blocks.reproduction()
    yield from blocks.tests(most)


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
                "<br>".join(filter(None, [self._heading(blocks, inherited), blocks.alternative()])),
                " ".join([*self._account(diagnosis, inherited), *gaps]),
                blocks.causes(min(rows, _MAX_SUSPECTS)),
                blocks.suspect_commit(),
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
