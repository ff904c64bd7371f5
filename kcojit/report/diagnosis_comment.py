"""One workflow run's section of the pull request comment."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from kcojit.diagnosis.result import Failure
from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.report import diagnosis_words as words
from kcojit.report import verdict_words as verdicts
from kcojit.report.diagnosis_markdown import Blocks
from kcojit.report.markdown import commit_link, name, paragraphs, prose, source_link, source_url, within
from kcojit.report.verdict import MAX_SUSPECTS, markdown_details
from kcojit.report.verdict_words import Statement
from kcojit.wording import count, shorten

MAX_BYTES = 30_000
MAX_TESTS = 10
MAX_WORKFLOW_LENGTH = 80

# GitHub renders these files, and shows their lines only if asked.
_RENDERED_SUFFIXES = (".adoc", ".csv", ".ipynb", ".markdown", ".md", ".rst", ".svg", ".tsv")


@dataclass(frozen=True)
class RunView:
    workflow: str
    run_url: str
    repository_url: str
    commit: str  # The commit that was tested: for a pull request, usually its merge with the base.
    head: str  # The commit that the author pushed.
    base_branch: str
    is_queued: bool = False
    is_from_fork: bool = False  # Then the author controls what the run reports.
    deleted: Collection[str] = ()  # The paths that the pull request deletes.

    def passed(self) -> str:
        return f"✅ {self._status('passes')}."

    def failed_untraced(self) -> str:
        return f"❌ {self._status('failed')}, but no traced test did."

    def failed(self, checked: CheckedDiagnosis, inherited: Sequence[str], gaps: Sequence[str] = ()) -> str:
        """`inherited` tests fail in the base branch's run too. `gaps` say what could not be read."""
        blocks = Blocks(checked.diagnosis, name, self._link, partial(commit_link, self.repository_url))
        statements = verdicts.statements(checked, name, others=len(inherited))
        heading = self._verdict(statements[0]) if statements else self._likeliest(blocks, inherited)
        overview = " ".join([*self._overview(checked, statements, inherited), *gaps])

        def render(rows: int) -> str:
            if statements:
                details = markdown_details(checked, statements, blocks, self._show_code, rows)
            else:
                details = self._ranking(checked, blocks, min(rows, MAX_SUSPECTS))
            # A comment with many sections keeps only the first two paragraphs of each.
            return paragraphs(
                heading, overview, *details, blocks.reproduction(), *blocks.tests(rows, inherited)
            )

        return within(MAX_BYTES, render, MAX_TESTS)

    def _status(self, verb: str) -> str:
        run = f"[{prose(shorten(self.workflow, MAX_WORKFLOW_LENGTH))}]({self.run_url})"
        if self.is_queued:
            return f"{run} {verb} in the merge queue"
        return f"{run} {verb} at {commit_link(self.repository_url, self.head)}"

    def _verdict(self, statement: Statement) -> str:
        icon = "⚠️" if statement.clears_change else "❌"
        sentence = f"**{statement.sentence}**"
        if self.is_from_fork:
            sentence = f"Reported by the fork's own run: {sentence}"
        return _with_breaks(f"{icon} {sentence}", statement.hint)

    def _likeliest(self, blocks: Blocks, inherited: Sequence[str]) -> str:
        diagnosis = blocks.diagnosis
        if inherited and not diagnosis.failed and not diagnosis.unfinished:
            return f"⚠️ **Already failing on {name(self.base_branch)}**, as that branch's own run shows."
        if not diagnosis.functions:
            return "❌ **No suspect**"

        best = diagnosis.best
        headline = f"**Likeliest cause{words.condition(diagnosis)}:**"
        if diagnosis.is_flat:
            headline = "**No clear suspect.** Top candidate:"
        evidence = words.evidence(best)
        if diagnosis.diff and best.name and best.path not in diagnosis.unknown_changes:
            verb = "changes" if best.changed else "does not change"
            evidence += f" This pull request {verb} the function."
        suspect = f"❌ {headline} {blocks.suspect(best)}, {words.BY_RANKING}."
        return _with_breaks(suspect, evidence, blocks.alternative())

    def _overview(
        self, checked: CheckedDiagnosis, statements: Sequence[Statement], inherited: Sequence[str]
    ) -> Iterator[str]:
        diagnosis = checked.diagnosis
        failed = words.failure_count(diagnosis, len(inherited))
        yield f"{self._status('failed')}: {failed.lower()} and {words.pass_count(diagnosis)}."
        yield from words.what_is_missing(diagnosis)
        if inherited:
            shared = count(len(inherited), "failure") if len(inherited) > 1 else "one failure"
            yield f"No code is blamed for the {shared} that {name(self.base_branch)} has too."
        if statements:
            yield verdicts.basis(checked.conclusion, name)
        elif diagnosis.functions:
            yield from words.caveats(diagnosis)
        elif diagnosis.unexplained:
            yield words.why_no_ranking(diagnosis)
        if self.is_from_fork:
            yield "These results are a claim of the fork's own run, which kcojit cannot repeat."

    def _ranking(self, checked: CheckedDiagnosis, blocks: Blocks, rows: int) -> Iterator[str]:
        diagnosis = checked.diagnosis
        if diagnosis.failed:
            yield " ".join(verdicts.notes(checked.conclusion, name))
        yield blocks.stale_uses()
        yield blocks.causes(rows)
        yield blocks.suspect_commit()
        suspects = words.shortlist(diagnosis.functions, rows)
        if len(suspects) > 1:
            yield blocks.table(suspects)

    def _show_code(self, statement: Statement) -> Iterator[str]:
        """Yield the confirmed lines, and the line at which the first test failed."""
        for place in statement.places:
            if place.path in self.deleted:
                yield f"The change deletes {name(place.path)}."
            else:
                yield f"The change that was undone, at {name(verdicts.lines_of(place))}:"
                yield self._permalink(place.path, place.first, place.last)
        if not statement.clears_change:
            yield from self._show_failure(statement.failures[0])

    def _show_failure(self, failure: Failure) -> Iterator[str]:
        if failure.place:
            path, line = failure.place
            what = "The failing line of"
            if words.is_compile_error(failure):
                what = "The compile error in"
            elif "Assert" in failure.exception:
                what = "The failed assertion of"
            yield f"{what} {name(failure.id)}:"
            yield self._permalink(path, line, line)

    def _permalink(self, path: str, first: int, last: int) -> str:
        """GitHub shows the code in place of an address that is a paragraph of its own."""
        url = source_url(self._tree_url, path)
        if url is None:
            return ""
        if path.lower().endswith(_RENDERED_SUFFIXES):
            url += "?plain=1"
        return url + _anchor(sorted({first, last}))

    def _link(self, label: str, path: str, lines: Sequence[int]) -> str:
        if path in self.deleted:
            return label
        return source_link(label, self._tree_url, path, _anchor(lines))

    @property
    def _tree_url(self) -> str:
        return f"{self.repository_url}/blob/{self.commit}"


def _with_breaks(*lines: str) -> str:
    return "<br>".join(filter(None, lines))


def _anchor(lines: Sequence[int]) -> str:
    if not lines:
        return ""
    if len(lines) == 1:
        return f"#L{lines[0]}"
    return f"#L{lines[0]}-L{lines[-1]}"
