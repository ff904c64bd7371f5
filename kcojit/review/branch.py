"""Reviewing a branch as one pull request. `kcojit review` and the Action's `score` both call this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.blobs import Files, open_files
from kcojit.git.changes import FileChange
from kcojit.git.repository import Repository
from kcojit.history.index import HistoryIndex
from kcojit.review.findings import MAX_FINDINGS, MAX_TIME, Finding
from kcojit.review.fix_candidates import find_candidates
from kcojit.review.result import MAX_ROWS, CommitRisk, RiskResult, wants_comment
from kcojit.review.undone_fixes import UndoneFix, find_undone_fixes
from kcojit.review.unscored import touched_areas
from kcojit.review.watched import find_watched
from kcojit.risk.branch import MAX_SENTENCE_LENGTH, Branch, BranchScore, score_branch
from kcojit.risk.store import LoadedModel
from kcojit.settings import FILE_NAME, Settings, parse_settings
from kcojit.wording import shorten

_WORKFLOWS = ".github/workflows/"


@dataclass(frozen=True)
class Reviewer:
    repository: Repository
    stored: LoadedModel
    settings: Settings
    describe_model: Callable[[LoadedModel], str]
    warn: Callable[[str], None]
    # Gets the ids of fixes that are about to be read, so that a shallow clone can fetch them.
    fetch_fixes: Callable[[Sequence[str]], None] = lambda _: None
    checkout: Repository | None = None  # Where the tests ran.
    coverage: Sequence[Path] = ()
    needs_coverage: bool = True  # If False, a report that cannot be read is only a warning.

    def review(self, base: str, head: str, title: str, description: str = "") -> RiskResult:
        """Review what `head` adds to `base`. Both are full ids."""
        scored = score_branch(self.repository, base, head, title, self.stored, self.settings.fix_patterns)
        for warning in scored.commits.warnings:
            self.warn(warning)
        branch = scored.branch
        other_paths = _links_and_submodules(self.repository, branch)
        findings = self._undone_fixes(scored, f"{title}\n{description}")[:MAX_FINDINGS]
        findings += find_watched(self.settings.watch, branch.changes, other_paths)[:MAX_FINDINGS]

        # A file with a finding comes first, whatever its score.
        with_findings = {finding.path for finding in findings}
        ranked = sorted(scored.files, key=lambda file: file.path not in with_findings)
        riskiest = sorted(scored.commits.commits, key=lambda score: -score.probability)
        result = RiskResult(
            change=CommitRisk.of(scored.score),
            commits=[CommitRisk.of(score) for score in riskiest[:MAX_ROWS]],
            commit_count=len(riskiest),
            files=ranked[:MAX_ROWS],
            file_count=len(ranked),
            model=self.describe_model(scored.commits.stored),
            findings=findings,
            compared_with=scored.compared_with,
            fixes=scored.fixes,
        )
        with open_files(self.repository) as files:
            files.mark_missing(branch.missing_blobs)
            result = replace(result, sets_up_kcojit=_sets_up_kcojit(branch.changes, files))
            if not result.is_scored:
                result = replace(result, touches=touched_areas(branch.changes, other_paths, files))
            if self.checkout and self.coverage:
                try:
                    result = self._with_untested(result, scored, self.checkout, files)
                except KcojitError as error:
                    if self.needs_coverage:
                        raise
                    self.warn(f"untested lines are not reported: {error}")
        return replace(result, would_comment=wants_comment(result, self.settings.risk_comment))

    def _undone_fixes(self, scored: BranchScore, description: str) -> list[Finding]:
        branch, index = scored.branch, scored.history_index
        if not index.fixes.is_complete:
            _add_fix_ids(self.repository, index, branch)
        candidates = find_candidates(index, branch.squashed, branch.source_changes)
        self.fetch_fixes(list(candidates))
        messages = [description, *(commit.message for commit in branch.commits)]
        repository = replace(self.repository)  # The first one has cached its shallow boundary.
        undone = find_undone_fixes(repository, branch.source_changes, candidates, messages)
        return list(map(_as_finding, undone))

    def _with_untested(
        self, result: RiskResult, scored: BranchScore, checkout: Repository, files: Files
    ) -> RiskResult:
        # These need libraries that are slow to import.
        from kcojit.review.coverage import read_coverage
        from kcojit.review.untested import ChangedSource, find_untested

        sources = []
        for change in scored.branch.source_changes:
            if change.blob and change.hunks and not change.has_notebook:
                sources.append(ChangedSource(change.path, files.content(change.blob), change.edits))
        coverage = read_coverage(checkout, self.coverage, [source.path for source in sources], self.warn)
        risks = {file.path: file.probability for file in scored.files}
        untested = find_untested(sources, coverage, risks, self.warn)
        return replace(result, findings=result.findings + untested.findings, coverage=untested.lines)


def settings_at(repository: Repository, commit: str) -> Settings:
    if not repository.try_run("ls-tree", "--full-tree", commit, FILE_NAME):
        return Settings()
    return parse_settings(repository.run("cat-file", "blob", f"{commit}:{FILE_NAME}"))


def _as_finding(undone: UndoneFix) -> Finding:
    return Finding(
        "undoes_fix",
        undone.path,
        undone.lines,
        commit=undone.fix.id,
        detail=shorten(undone.fix.subject, MAX_SENTENCE_LENGTH),
        deleted_lines=undone.old_lines if undone.is_plain_deletion else None,
        is_reversal=undone.is_reversed,
        fixed_at=min(undone.fix.time, MAX_TIME),
    )


def _add_fix_ids(repository: Repository, index: HistoryIndex, branch: Branch) -> None:
    """Name the fixes of the changed files, which a model from before the fix index knows only by position."""
    wanted = set().union(*index.fixes_before(branch.squashed, branch.source_changes))
    for id in repository.text("rev-list", *branch.squashed.parents, "--").split():
        position = index.graph.position(id)
        if position is not None and position in wanted:
            index.fixes.add(position, id, None)


def _links_and_submodules(repository: Repository, branch: Branch) -> list[str]:
    """Return the changed paths that are not regular files."""
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    listing = repository.text("diff-tree", *options, *branch.squashed.parents, branch.squashed.id)
    paths = set(listing.split("\0"))
    for change in branch.changes:
        paths -= {change.old_path, change.path}
    return sorted(filter(None, paths))


def _sets_up_kcojit(changes: Sequence[FileChange], files: Files) -> bool:
    """Return whether the change adds the settings file, or a workflow's first mention of kcojit."""

    def mentions_kcojit(blob: str | None) -> bool:
        return blob is not None and files.has(blob) and b"kcojit" in files.content(blob).lower()

    for change in changes:
        if change.path == FILE_NAME and not change.old_blob:
            return True
        is_workflow = change.path.startswith(_WORKFLOWS)
        if is_workflow and mentions_kcojit(change.blob) and not mentions_kcojit(change.old_blob):
            return True
    return False
