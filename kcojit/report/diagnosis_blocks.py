"""The Markdown that `diagnose` prints and the comment posts alike. They differ in how they name and link."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.report import diagnosis_words as words
from kcojit.report.comment_parts import folded, prose
from kcojit.report.markdown import code, table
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

    def rival(self) -> str:
        rival = self.diagnosis.rival
        return f"**{words.RIVAL}:** {self._linked(rival)}<br>{words.evidence(rival)}" if rival else ""

    def culprit(self) -> str:
        if not (culprit := self.diagnosis.culprit):
            return ""
        subject = prose(shorten(culprit.subject, _SUBJECT_LENGTH))
        lead = f"Likeliest commit{words.proviso(self.diagnosis)}"
        return f"{lead}: {self.commit(culprit.id)} {subject} ({words.chance(culprit)})"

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
