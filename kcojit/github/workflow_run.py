"""The use case that the Action and the App share: answer a finished workflow run on its pull request.

Nothing of the pull request is cloned or run. Calling it again for the same run is safe.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from kcojit.diagnosis.diagnose import Diff, diagnose
from kcojit.errors import KcojitError
from kcojit.git.diffs import lines_of_patch
from kcojit.github import RISK_ARTIFACT, pr_context
from kcojit.github.api import Artifact, PullRequest, WorkflowRun
from kcojit.github.artifacts import has_failures, read_traces, with_prefix
from kcojit.github.client import GitHubError, TransientError
from kcojit.github.comments import Commenter, relay_risk
from kcojit.github.diffs import DiffReader
from kcojit.github.pr_context import read_inherited_failures
from kcojit.github.runs import TestedCommit, find_pulls, is_superseded
from kcojit.github.sections import MARKER, Section, with_section
from kcojit.report.diagnosis_markdown import RunView
from kcojit.settings import Settings
from kcojit.traces.trace import Trace


@dataclass
class RunReport:
    log: list[str] = field(default_factory=list)  # What was done, or why not. It may quote a stranger.
    diagnoses: list[str] = field(default_factory=list)  # As Markdown.


def handle_workflow_run(commenter: Commenter, run: WorkflowRun, *, is_last_attempt: bool = True) -> RunReport:
    """Post or resolve the diagnosis, and post the scores that a read-only token could not.

    Raises `TransientError` if a retry may help, and `GitHubError` if GitHub forbids the work. Unless this
    `is_last_attempt`, a passing fault in reading mere context, such as the diff, is raised too.
    """
    outcome = RunReport()
    pulls = find_pulls(commenter.api, run)
    if not pulls:
        outcome.log.append("no open pull request has this run's commit as its head.")
    for pull in pulls:
        answer = _RunHandler(commenter, run, pull, is_last_attempt, outcome)
        answer.post_diagnosis()
        answer.post_risk()
    return outcome


@dataclass
class _RunHandler:
    commenter: Commenter
    run: WorkflowRun
    pull: PullRequest
    is_last_attempt: bool
    outcome: RunReport

    def post_diagnosis(self) -> None:
        run = self.run
        if not run.has_result:
            return self._log(f"a run that ended as '{run.conclusion}' gets no diagnosis.")
        if is_superseded(self.commenter.api, run):
            return self._log("another run of this workflow has the last word on this commit.")
        view = self._view()
        diagnosis = self._diagnosis(view) if run.has_failed else None
        # Without a diagnosis nothing is worth a new comment, but an earlier one must not stand as current.
        text = diagnosis or (view.failed_untraced() if run.has_failed else view.passed())
        section = Section(run.has_failed, run.workflow_id, run.order, run.event, run.head_sha, text)
        posted = self.commenter.upsert(
            self.pull.number, MARKER, lambda body: with_section(body, section, may_add=bool(diagnosis))
        )
        return self._log(f"diagnosis: {posted}.")

    def post_risk(self) -> None:
        if self.run.event != "pull_request" or not (left := with_prefix(self._artifacts, RISK_ARTIFACT)):
            return
        try:
            posted = relay_risk(self.commenter, self.pull, self.run, left[0], self._settings.risk_comment)
        except (TransientError, GitHubError):
            raise
        except KcojitError as error:
            self._log(str(error))
        else:
            self._log(f"risk: {posted}.")

    def _view(self) -> RunView:
        run, pull = self.run, self.pull
        return RunView(
            workflow=run.workflow,
            run_url=run.url,
            repository_url=pull.repository_url,
            commit=run.head_sha,
            head=run.head_sha,
            base_branch=pull.base_branch,
            is_queued=run.is_queued,
        )

    def _diagnosis(self, view: RunView) -> str | None:
        api, unusable = self.commenter.api, list[str]()
        trace = read_traces(api, self._artifacts, unusable.append)
        for problem in unusable:
            self._log(problem)
        if trace is None:
            hint = "" if unusable else " Run its tests with the Action's 'run' input."
            self._log(f"this run has no usable trace.{hint}")
        elif not has_failures(trace):
            self._log("no traced test failed.")
        else:
            gaps = ["Some jobs' traces could not be read."] if unusable else []
            text = self._diagnose(replace(view, commit=trace.commit or view.commit), trace, gaps)
            self.outcome.diagnoses.append(text)
            return text
        return None

    def _diagnose(self, view: RunView, trace: Trace, gaps: list[str]) -> str:
        api = self.commenter.project
        tested = TestedCommit(api, self.pull, self.run, view.commit)

        inherited: set[str] = set()
        with self._optional("the base branch's trace"):
            inherited = read_inherited_failures(tested, trace)
        own = [test for test in trace.tests if test.id not in inherited or test.outcome == "passed"]
        trace = replace(trace, tests=own)

        diff = self._diff(DiffReader(tested, trace))
        if diff is None:
            gaps.append("The diff could not be read, so changed lines count no more than others.")

        model = None
        with self._optional("the model"):
            model = pr_context.read_model(api, self._settings.model_ref)
        diagnosis = diagnose(trace, diff, model.file_priors if model else None)
        return view.failed(diagnosis, sorted(inherited), gaps)

    def _diff(self, reader: DiffReader) -> Diff | None:
        diff = None
        with self._optional("the diff"):
            patches = reader.read_patches()
            changes = {path: lines_of_patch(hunks) for path, hunks in patches.hunks.items()}
            diff = Diff(changes, "this pull request", unknown=frozenset(patches.unknown))
            with self._optional("the commits"):
                diff = diff._replace(commits=reader.read_contributions(patches))
        return diff

    @cached_property
    def _artifacts(self) -> list[Artifact]:
        return list(self.commenter.api.artifacts(self.run.id))

    @cached_property
    def _settings(self) -> Settings:
        with self._optional("the settings"):
            return pr_context.read_settings(self.commenter.api, self.pull)
        return Settings()

    @contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        try:
            yield
        except KcojitError as error:
            if isinstance(error, TransientError) and not self.is_last_attempt:
                raise
            self._log(f"going on without {what}: {error}")

    def _log(self, message: str) -> None:
        self.outcome.log.append(f"#{self.pull.number}: {message}")
