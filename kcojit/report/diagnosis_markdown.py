"""A diagnosis as Markdown. The pull request comment uses the same blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.report import diagnosis_words as words
from kcojit.report.markdown import (
    MAX_COMMENT_BYTES,
    code,
    code_block,
    folded,
    left_out,
    paragraphs,
    prose,
    table,
    within,
)
from kcojit.wording import count, first_few, name_few, percent, shorten

MAX_BYTES = MAX_COMMENT_BYTES - 1_000  # Whoever posts the text may add a little.
MAX_ROWS = 8
MAX_TESTS_PER_CAUSE = 3
MAX_SUBJECT_LENGTH = 100


def as_markdown(diagnosis: Diagnosis) -> str:
    """To fit a comment, this lists fewer rows. Names are never shortened, and the top suspect stays."""
    blocks = Blocks(diagnosis)
    return within(MAX_BYTES, lambda rows: paragraphs(*document(blocks, rows)), MAX_ROWS)


@dataclass(frozen=True)
class Blocks:
    """The parts that every layout uses. A part is an empty string if it has nothing to say."""

    diagnosis: Diagnosis
    name: Callable[[str], str] = code
    link: Callable[[str, str, Sequence[int]], str] = lambda label, path, lines: label
    commit: Callable[[str], str] = lambda id: code(id[:7])

    def suspect(self, suspect: Suspect) -> str:
        return f"{self._place(suspect)} ({percent(suspect.probability)})"

    def alternative(self) -> str:
        alternative = self.diagnosis.alternative
        if not alternative:
            return ""
        return f"**{words.ALTERNATIVE}:** {self._place(alternative)}<br>{words.evidence(alternative)}"

    def stale_uses(self) -> str:
        return " ".join(words.stale_uses(self.diagnosis, self.name))

    def suspect_commit(self) -> str:
        commit = self.diagnosis.suspect_commit
        if not commit:
            return ""
        heading = f"Likeliest commit{words.condition(self.diagnosis)}"
        subject = prose(shorten(commit.subject, MAX_SUBJECT_LENGTH))
        return f"{heading}: {self.commit(commit.id)} {subject} ({percent(commit.probability)})"

    def causes(self, limit: int) -> str:
        if self.diagnosis.faults < 2:
            return ""
        lines = []
        for number, (suspect, failures) in enumerate(self.diagnosis.causes[:limit], 1):
            tests = name_few([self.name(failure.id) for failure in failures], MAX_TESTS_PER_CAUSE)
            lines.append(
                f"{number}. {self.suspect(suspect)} explains {count(len(failures), 'failure')}: {tests}"
            )
        return "\n".join(lines)

    def table(self, suspects: Sequence[Suspect]) -> str:
        rows = [self._row(suspect) for suspect in suspects]
        return table(list(rows[0]), [list(row.values()) for row in rows])

    def shortlist(self, suspects: Sequence[Suspect], limit: int) -> str:
        """Return a table of the likeliest suspects, and the number of the others."""
        shown = words.shortlist(suspects, limit)
        return paragraphs(self.table(shown), left_out(len(suspects) - len(shown)))

    def reproduction(self) -> str:
        command = words.reproduce(self.diagnosis)
        if not command:
            return ""
        return f"To reproduce:\n{code_block(command, 'sh')}"

    def tests(self, limit: int, inherited: Sequence[str] = ()) -> Iterator[str]:
        """Yield a folded list for each kind of test: the failures, the `inherited` ones, then the others."""
        for heading, failures in words.failure_lists(self.diagnosis):
            items = [self._failure(failure) for failure in failures[:limit]]
            yield _folded_list(heading, items, len(failures))
        lists = [("Failing on the base branch too", inherited), *words.other_test_lists(self.diagnosis)]
        for heading, ids in lists:
            yield _folded_list(heading, [self.name(id) for id in ids[:limit]], len(ids))

    def _place(self, suspect: Suspect) -> str:
        noun = "lines" if len(suspect.lines) > 1 else "line"
        label = self.name(suspect.path)
        if suspect.name:
            label = f"{self.name(suspect.name)} in {label}"
        return self.link(f"{label}, {noun} {words.line_ranges(suspect.lines)}", suspect.path, suspect.lines)

    def _row(self, suspect: Suspect) -> dict[str, str]:
        """Return a suspect's cells by column."""
        row = {"Chance": percent(suspect.probability)}
        if suspect.name:
            row["Function"] = self.name(suspect.name)
        row["File"] = self.link(self.name(suspect.path), suspect.path, suspect.lines)
        row["Likeliest lines"] = words.line_ranges(suspect.lines)
        row["Failing tests"] = f"{suspect.evidence.failing:,}"
        row["Passing tests"] = f"{suspect.evidence.passing:,}"
        if suspect.path in self.diagnosis.unknown_changes:
            row["Changed"] = "not known"
        elif self.diagnosis.diff:
            row["Changed"] = "**yes**" if suspect.changed else "no"
        return row

    def _failure(self, failure: Failure) -> str:
        text = self.name(failure.id)
        if failure.exception:
            text += f": {self.name(failure.exception)}"
        if failure.place:
            path, line = failure.place
            text += f" at {self.link(self.name(f'{path}:{line}'), path, [line])}"
        for remark in words.remarks(self.diagnosis, failure):
            text += f" ({remark})"
        return text


def document(blocks: Blocks, rows: int) -> Iterator[str]:
    """Yield the paragraphs of `as_markdown`."""
    diagnosis = blocks.diagnosis
    if not diagnosis.functions:
        yield f"**{words.summary(diagnosis)}** {words.why_no_ranking(diagnosis)}"
        if rows and diagnosis.files:
            yield blocks.shortlist(diagnosis.files, rows)
    else:
        best = diagnosis.best
        yield f"**{words.headline(diagnosis)}:** {blocks.suspect(best)}, {words.BY_RANKING}."
        yield " ".join([words.summary(diagnosis), words.evidence(best), *words.caveats(diagnosis)])
        if rows:
            yield blocks.stale_uses()
            yield blocks.alternative()
            yield blocks.causes(rows)
            yield blocks.suspect_commit()
            yield blocks.shortlist(diagnosis.functions, rows)
            yield folded("By file", blocks.shortlist(diagnosis.files, rows))
    yield blocks.reproduction()
    yield from blocks.tests(rows)


def _folded_list(heading: str, items: Sequence[str], total: int) -> str:
    if not total:
        return ""
    lines = [f"- {item}" for item in first_few(items, len(items), total=total)]
    return folded(f"{heading} ({total:,})", "\n".join(lines))
