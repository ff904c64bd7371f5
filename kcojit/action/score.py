"""The `score` command: report the risk of a pull request, a push or a merge group."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kcojit.action import coverage_input, history
from kcojit.action.clone import private_clone
from kcojit.action.connection import commenter_for, connect
from kcojit.action.job import ActionJob
from kcojit.action.log import MAX_ANNOTATIONS, annotate, annotate_lines, log
from kcojit.errors import KcojitError
from kcojit.git.commits import read_commits
from kcojit.github import RISK_ARTIFACT
from kcojit.github.api import PullRequest
from kcojit.github.client import GitHubError, TransientError, ignore_not_found
from kcojit.github.comments import Posted
from kcojit.github.risk_comment import post_risk, risk_view, wants_new_comment
from kcojit.report import risk_words
from kcojit.report.model import describe
from kcojit.report.risk_comment import Links, RiskView
from kcojit.review.branch import Reviewer
from kcojit.review.findings import Finding
from kcojit.review.result import RiskResult, encode
from kcojit.risk.store import LoadedModel
from kcojit.wording import percent

_UNTRAINED = "Built-in model, until the training workflow has published one for this repository."
_RETRY_BUDGET = 150  # Someone is waiting for this check.


def run(job: ActionJob) -> int:
    max_probability = job.inputs.max_probability
    reports = coverage_input.find_reports(job)
    checkout = coverage_input.open_checkout(job) if reports else None
    with private_clone(job) as clone:
        commits = history.fetch_range(job, clone)
        if commits is None:
            return _nothing_to_score(job, "this push deletes a branch")
        settings = history.read_settings(clone, commits)
        loaded = history.fetch_model(clone, settings)
        history.deepen(clone, commits, loaded)

        repository = clone.repository
        base = commits.bases[0]
        if "pull_request" in job.event:
            base = history.nearest_base(repository, commits.head, commits.bases)
        if repository.try_run("merge-base", base, commits.head) in (None, commits.head):
            return _nothing_to_score(job, "no commits here build on the base")

        clone.set_head(commits.head)
        title = commits.title or read_commits(repository, [commits.head])[0].subject
        reviewer = Reviewer(
            repository,
            loaded,
            settings,
            describe_model=_describe_model,
            warn=partial(annotate, "warning"),
            fetch_fixes=partial(history.fetch_fixes, clone),
            checkout=checkout,
            coverage=reports,
            needs_coverage=False,
        )
        description = (job.event.get("pull_request") or {}).get("body")
        result = reviewer.review(base, commits.head, title, str(description or ""))

    _report(job, result, job.inputs.comment or settings.risk_comment, f"{base}...{commits.head}")
    probability = result.change.probability
    if probability > max_probability:
        raise KcojitError(
            f"the risk of {percent(probability)} is above the 'fail-above' of {max_probability:g}. "
            "Split the change, or have it reviewed and merged past this check."
        )
    return 0


def _report(job: ActionJob, result: RiskResult, policy: str | None, revisions: str) -> None:
    """Write the result to the log, the outputs, the job summary and a pull request's comment."""
    pull = None
    if job.event.get("pull_request"):
        pull = PullRequest.from_json(job.event["pull_request"])
    result = replace(result, would_comment=pull is not None and wants_new_comment(pull, result, policy))
    change = result.change
    path = _save(job, result)
    log(f"{risk_words.headline(result).lower()}: {risk_words.explanation(result)} {result.model}")
    _annotate_findings(job, result.findings)
    job.set_outputs(
        {
            "level": change.level,
            "probability": change.probability,
            "percentile": change.percentile,
            "result": path,
        }
    )

    if pull:
        view = risk_view(pull, result)
        job.summarise(view.in_full())
        _comment(job, pull, view, policy, path)
    else:
        diff_url = f"{job.repository_url}/compare/{revisions}"
        job.summarise(RiskView(result, Links(job.repository_url, diff_url)).in_full())


def _describe_model(loaded: LoadedModel) -> str:
    return describe(loaded) if loaded.model else _UNTRAINED


def _annotate_findings(job: ActionJob, findings: Sequence[Finding]) -> None:
    warnings = [finding for finding in findings if finding.kind != "untested"]
    for finding in warnings[:MAX_ANNOTATIONS]:
        message = risk_words.annotation(finding)
        if finding.commit:
            message += f" {job.repository_url}/commit/{finding.commit}"
        annotate_lines(finding.path, *finding.lines, message, "warning")
    for finding in risk_words.of_kind(findings, "untested")[:MAX_ANNOTATIONS]:
        annotate_lines(finding.path, *finding.lines, risk_words.annotation(finding), "notice")


def _nothing_to_score(job: ActionJob, why: str) -> int:
    log(f"nothing to score: {why}.")
    job.summarise(f"kcojit has nothing to score: {why}.")
    job.set_outputs({"level": "low", "probability": 0, "percentile": 0})
    return 0


def _save(job: ActionJob, result: RiskResult) -> Path:
    path = Path(tempfile.mkdtemp(prefix="risk-", dir=job.scratch), "risk.json")
    path.write_bytes(encode(result))
    return path


def _comment(job: ActionJob, pull: PullRequest, view: RiskView, policy: str | None, saved: Path) -> None:
    """Post the risk comment. An error does not fail the job, because the summary has the scores."""
    if policy == "never":
        return
    commenter = commenter_for(job, connect(job, retry_budget=_RETRY_BUDGET))
    try:
        with ignore_not_found():
            pull = commenter.api.pull(pull.number)  # A re-run's event may be long out of date.
        posted = post_risk(commenter, pull, view, policy)
        log(f"{posted}.")
        if posted is Posted.LEFT_TO_OTHER:  # The App posted earlier scores, and only it can replace them.
            job.offer_artifact(RISK_ARTIFACT, saved.parent)
    except (GitHubError, TransientError) as error:
        job.offer_artifact(RISK_ARTIFACT, saved.parent)
        if isinstance(error, GitHubError) and error.status == 403:
            if pull.is_from_fork or job.inputs.coverage:
                hint = "a 'diagnose' workflow or the App posts them"
            else:
                hint = "grant 'pull-requests: write' for a comment"
            annotate("notice", f"this token cannot comment. The scores are in the job summary; {hint}.")
        else:
            annotate("warning", f"the scores are in the job summary, but not in a comment: {error}")
