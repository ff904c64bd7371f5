"""Posting and updating the risk comment."""

from kcojit.github.api import Artifact, PullRequest, WorkflowRun
from kcojit.github.artifacts import ArtifactError, ArtifactReader
from kcojit.github.comments import Commenter, Posted
from kcojit.report import risk_comment
from kcojit.report.risk_comment import Links, RiskView
from kcojit.review import result as risk_result
from kcojit.review.result import RiskResult, wants_comment

_MAX_RISK_FILES = 10


def risk_view(pull: PullRequest, result: RiskResult, reported_by: str | None = None) -> RiskView:
    return RiskView(result, links_of(pull), reported_by)


def links_of(pull: PullRequest) -> Links:
    return Links(pull.repository_url, f"{pull.repository_url}/pull/{pull.number}/files")


def wants_new_comment(pull: PullRequest, result: RiskResult, policy: str | None) -> bool:
    return pull.is_open and wants_comment(result, policy, is_draft_or_by_bot=pull.is_draft or pull.is_by_bot)


def post_risk(commenter: Commenter, pull: PullRequest, view: RiskView, policy: str | None) -> Posted:
    """Post the risk comment as `policy`, a value of the `risk_comment` setting, asks."""
    if policy == "never" or view.result.change.id != pull.head_sha:
        return Posted.UNCHANGED
    new_body = view.comment()

    def revise(body: str | None) -> str | None:
        if body is None:
            return new_body if wants_new_comment(pull, view.result, policy) else None
        # An existing comment is always updated, because an old score would mislead.
        section = risk_comment.coverage_section_of(body)
        if section and view.result.coverage is None and risk_comment.is_of_commit(body, pull.head_sha):
            return risk_comment.with_coverage_section(new_body, section)
        return new_body

    return commenter.upsert(pull.number, risk_comment.MARKER, revise)


def post_coverage(commenter: Commenter, pull: PullRequest, section: str) -> Posted:
    """Put a section on untested lines into the risk comment, if there is one for the pull request's head."""

    def revise(body: str | None) -> str | None:
        if body and risk_comment.is_of_commit(body, pull.head_sha):
            return risk_comment.with_coverage_section(body, section)
        return None

    return commenter.upsert(pull.number, risk_comment.MARKER, revise)


def relay_risk(
    commenter: Commenter, pull: PullRequest, run: WorkflowRun, artifact: Artifact, policy: str | None
) -> Posted:
    """Post the scores that `run` uploaded because its own token could not comment."""
    reader = ArtifactReader(commenter.api, max_bytes=risk_result.MAX_BYTES, max_files=_MAX_RISK_FILES)
    content = next(reader.files(artifact, (".json",)), None)
    if content is None:
        raise ArtifactError(f"the artifact {artifact.name} holds no risk result.")
    source = "the fork's own run" if pull.is_from_fork else "its own run"
    view = risk_view(pull, risk_result.decode(content), reported_by=f"[{source}]({run.url})")
    return post_risk(commenter, pull, view, policy)
