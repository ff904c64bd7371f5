"""The `train` command: learn from the default branch and the issue tracker, and publish the model."""

from kcojit.action.clone import WHOLE_HISTORY, private_clone
from kcojit.action.connection import connect
from kcojit.action.job import ActionJob
from kcojit.action.log import annotate, log
from kcojit.evaluation.report_data import ReportData, collect_report_data
from kcojit.files import write_atomically
from kcojit.git.repository import GitError
from kcojit.github.client import GitHubError, TransientError
from kcojit.github.tracker import BugReports
from kcojit.history.mining import mine
from kcojit.report.html.page import render
from kcojit.report.model import describe
from kcojit.risk.store import LoadedModel, publish
from kcojit.risk.training import retrain
from kcojit.settings import Settings
from kcojit.wording import count

_RETRY_BUDGET = 4000  # Enough to wait once for the hourly rate limit to reset.


def run(job: ActionJob) -> int:
    with private_clone(job) as clone:
        tip = clone.fetch_branch(job.default_ref, depth=WHOLE_HISTORY)
        clone.set_head(tip)
        repository = clone.repository
        settings = clone.settings_at(tip)

        bugs = _read_tracker(job, settings)
        history = mine(repository, tip, settings, reported_at=bugs.reported_at if bugs else None)
        model = retrain(repository, history, settings).model
        assert model is not None
        try:
            publish(repository, model, clone.remote, settings.model_ref, clone.credentials)
        except GitError as error:
            raise GitError(f"{error} The job needs the permission 'contents: write'.") from error
        loaded = LoadedModel(model, "published")
        report_data = collect_report_data(job["GITHUB_REPOSITORY"], repository, history, loaded, settings)
        _attach_report(job, report_data)

    source = f"and the tracker's {count(len(bugs), 'closed bug')}" if bugs else "alone"
    about = f"{describe(loaded)} Fixes are known from commit messages {source}."
    log(f"published {settings.model_ref}. {about}")
    job.summarise(f"kcojit published `{settings.model_ref}`. {about}")
    return 0


def _attach_report(job: ActionJob, report_data: ReportData) -> None:
    folder = job.scratch / "report"
    write_atomically(folder / "report.html", render(report_data).encode())
    job.offer_artifact("kcojit-report", folder)


def _read_tracker(job: ActionJob, settings: Settings) -> BugReports | None:
    if not job.event.get("repository", {}).get("has_issues", True):
        annotate("notice", "issues are turned off here, so only pull requests can be labelled as bugs.")
    closed = connect(job, retry_budget=_RETRY_BUDGET).closed_issues()
    try:
        return BugReports(closed, job["GITHUB_REPOSITORY"], settings.bug_labels)
    except (GitHubError, TransientError) as error:
        annotate(
            "warning", f"cannot read the issue tracker, so fixes come from commit messages alone: {error}"
        )
        return None
