"""Handling a finished workflow run: diagnose it and comment. The Action and the App both call this.

The pull request's code is never cloned or run. It is safe to handle the same run twice.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from kcojit.diagnosis.diagnose import diagnose
from kcojit.errors import KcojitError
from kcojit.experiments.conclusion import conclude
from kcojit.experiments.ranking import check
from kcojit.git.diffs import Diff
from kcojit.github import base_branch
from kcojit.github.api import PullRequest, WorkflowRun
from kcojit.github.client import GitHubError, TransientError
from kcojit.github.comments import Commenter
from kcojit.github.coverage import read_untested
from kcojit.github.diagnosis_comment import CommentSection, post_section
from kcojit.github.diffs import DiffReader
from kcojit.github.experiments import validate_experiments
from kcojit.github.risk_comment import links_of, post_coverage, relay_risk
from kcojit.github.run_artifacts import RunArtifacts
from kcojit.github.runs import TestedCommit, find_pulls, is_superseded
from kcojit.github.traces import read_traces
from kcojit.report.diagnosis_comment import RunView
from kcojit.report.markdown import name
from kcojit.report.risk_comment import coverage_section
from kcojit.settings import Settings
from kcojit.traces.reruns import Experiments
from kcojit.traces.trace import Trace


@dataclass
class RunReport:
    log: list[str] = field(default_factory=list)  # What was done, or why not. It may quote untrusted text.
    summaries: list[str] = field(default_factory=list)  # The diagnoses and untested lines, in Markdown.


def handle_workflow_run(commenter: Commenter, run: WorkflowRun, *, is_last_attempt: bool = True) -> RunReport:
    """Post or resolve the diagnosis, and add the run's scores and coverage to the risk comment.

    Raises `TransientError` if a retry may help, and `GitHubError` if GitHub forbids the work. A diagnosis
    can do without context such as the diff, but a transient error there is ignored only if `is_last_attempt`.
    """
    report = RunReport()
    pulls = find_pulls(commenter.api, run)
    if not pulls:
        report.log.append("no open pull request has this run's commit as its head.")
    artifacts = RunArtifacts(commenter.api, run)
    for pull in pulls:  # `pending.has_work` must know of each of these steps.
        handler = _RunHandler(commenter, run, artifacts, pull, is_last_attempt, report)
        handler.post_diagnosis()
        handler.post_risk()
        handler.post_untested()
    return report


@dataclass
class _RunHandler:
    commenter: Commenter
    run: WorkflowRun
    artifacts: RunArtifacts
    pull: PullRequest
    is_last_attempt: bool
    report: RunReport

    def post_diagnosis(self) -> None:
        run = self.run
        if not run.has_result:
            self._log(f"a run that ended as '{run.conclusion}' gets no diagnosis.")
            return
        if is_superseded(self.commenter.api, run):
            self._log("skipped: another run of this workflow supersedes this one.")
            return

        view = self._view()
        if run.has_failed:
            diagnosis = self._diagnose_run(view)
            text = diagnosis or view.failed_untraced()
        else:
            diagnosis = None
            text = view.passed()

        # Only a diagnosis is worth a new section, but an outdated section is always replaced.
        section = CommentSection(run.has_failed, run.workflow_id, run.order, run.event, run.head_sha, text)
        posted = post_section(self.commenter, self.pull, section, may_add=bool(diagnosis))
        self._log(f"diagnosis: {posted}.")

    def post_risk(self) -> None:
        artifact = self.artifacts.risk
        if artifact is None:
            return
        try:
            policy = self._settings.risk_comment
            posted = relay_risk(self.commenter, self.pull, self.run, artifact, policy)
        except (TransientError, GitHubError):
            raise
        except KcojitError as error:
            self._log(str(error))
        else:
            self._log(f"risk: {posted}.")

    def post_untested(self) -> None:
        """Add the untested lines to the risk comment."""
        run, pull = self.run, self.pull
        if not self.artifacts.coverage:
            return
        try:
            untested = read_untested(self.commenter.api, pull, self.artifacts, self._file_priors, self._log)
        except (TransientError, GitHubError):
            raise
        except KcojitError as error:
            self._log(f"no untested lines are reported: {error}")
            return
        if untested is None or untested.lines is None:
            return
        source = "the fork's own run" if pull.is_from_fork else name(run.workflow)
        section = coverage_section(
            untested.findings, untested.lines, links_of(pull), f"[{source}]({run.url})"
        )
        self.report.summaries.append(section)
        if self._settings.risk_comment != "never":
            self._log(f"untested lines: {post_coverage(self.commenter, pull, section)}.")

    def _file_priors(self) -> Mapping[str, float] | None:
        with self._optional("the model"):
            model = base_branch.read_model(self.commenter.api, self._settings.model_ref)
            if model:
                return model.file_priors
        return None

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
            is_from_fork=pull.is_from_fork and not run.is_queued,
        )

    def _diagnose_run(self, view: RunView) -> str | None:
        """Return the diagnosis in Markdown, or log why there is none."""
        problems: list[str] = []
        trace = read_traces(self.commenter.api, self.artifacts.traces, problems.append)
        for problem in problems:
            self._log(problem)
        if trace is None:
            hint = "" if problems else " Run its tests with the Action's 'run' input."
            self._log(f"this run has no usable trace.{hint}")
            return None
        if not trace.failures:
            self._log("no traced test failed.")
            return None

        gaps = []  # What the diagnosis had to do without.
        if problems:
            gaps.append("Some jobs' traces could not be read.")
        text = self._diagnose(replace(view, commit=trace.commit or view.commit), trace, gaps)
        self.report.summaries.append(text)
        return text

    def _diagnose(self, view: RunView, trace: Trace, gaps: list[str]) -> str:
        tested = TestedCommit(self.commenter.api, self.pull, self.run, view.commit)

        diff = self._diff(DiffReader(tested, trace))
        if diff is None:
            gaps.append("The diff could not be read, so changed lines count no more than others.")
        else:
            view = replace(view, deleted={path for path, file in diff.files.items() if not file.new_path})

        experiments = self._valid_experiments(tested, trace, diff)
        if len(experiments) < len(trace.experiments):
            gaps.append("Experiments that could not be matched to this pull request were ignored.")
        trace = replace(trace, experiments=experiments)

        inherited = self._inherited_failures(tested, trace)
        own = [test for test in trace.tests if test.id not in inherited or test.outcome == "passed"]

        stale_uses = []
        for job in experiments:
            stale_uses += job.stale_uses
        stale_uses = list(dict.fromkeys(stale_uses))
        rank = partial(diagnose, diff=diff, file_priors=self._file_priors(), stale_uses=stale_uses)
        checked = check(replace(trace, tests=own), rank)
        return view.failed(checked, sorted(inherited), gaps)

    def _diff(self, reader: DiffReader) -> Diff | None:
        diff = None
        with self._optional("the diff"):
            diff = reader.read_diff()
            with self._optional("the commits"):
                diff = diff._replace(commits=reader.read_commits(diff))
        return diff

    def _valid_experiments(self, tested: TestedCommit, trace: Trace, diff: Diff | None) -> list[Experiments]:
        if diff is None or not trace.experiments:
            return []
        with self._optional("the experiments"):
            return validate_experiments(trace.experiments, tested, diff, self._log)
        return []

    def _inherited_failures(self, tested: TestedCommit, trace: Trace) -> set[str]:
        """Return the tests that the base branch's own run shows to fail already.

        That run was another job, perhaps of an older commit. So it does not excuse a test which passed in
        this job when the change was undone.
        """
        inherited: set[str] = set()
        with self._optional("the base branch's trace"):
            inherited = base_branch.read_inherited_failures(tested, trace)
        conclusion = conclude(trace.experiments)
        return {id for id in inherited if conclusion.of(id).verdict not in ("confirmed", "caused_by_change")}

    @cached_property
    def _settings(self) -> Settings:
        with self._optional("the settings"):
            return base_branch.read_settings(self.commenter.api, self.pull)
        return Settings()

    @contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        """Log an error in the block and continue, unless the caller will retry."""
        try:
            yield
        except KcojitError as error:
            if isinstance(error, TransientError) and not self.is_last_attempt:
                raise
            self._log(f"continuing without {what}: {error}")

    def _log(self, message: str) -> None:
        self.report.log.append(f"#{self.pull.number}: {message}")
