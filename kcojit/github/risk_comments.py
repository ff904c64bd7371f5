"""Posting the risk comment, for the run that scored or on behalf of a fork's."""

from kcojit.github.artifacts import ArtifactError, Unpacker
from kcojit.github.comments import Commenter, Posted
from kcojit.github.records import Artifact, PullRequest, Run
from kcojit.report import risk_result
from kcojit.report.risk_comment import MARKER, RiskView
from kcojit.report.risk_result import RiskResult

_MAX_FILES = 10


def _wants_comment(pull: PullRequest, result: RiskResult, policy: str | None) -> bool:
    """Whether `policy`, a value of the `risk_comment` setting other than never, calls for a new comment."""
    is_for_people = not pull.is_draft and not pull.is_by_bot
    is_telling = policy is None or result.change.level != "low"
    return pull.is_open and (policy == "always" or (is_for_people and is_telling))


def view_of(pull: PullRequest, result: RiskResult, reported_by: str | None = None) -> RiskView:
    diff_url = f"{pull.repository_url}/pull/{pull.number}/files"
    return RiskView(result, pull.repository_url, diff_url, reported_by)


def post_risk(commenter: Commenter, pull: PullRequest, view: RiskView, policy: str | None) -> Posted:
    """An existing comment is kept up to date even when no new one is wanted, or it would mislead."""
    if policy == "never" or view.result.change.id != pull.head_sha:
        return Posted.UNCHANGED
    body, is_wanted = view.comment(), _wants_comment(pull, view.result, policy)
    return commenter.keep(pull.number, MARKER, lambda present: body if present or is_wanted else None)


def relay_risk(
    commenter: Commenter, pull: PullRequest, run: Run, artifact: Artifact, policy: str | None
) -> Posted:
    """Post the result that `run` left because its own token could not."""
    unpacker = Unpacker(commenter.project, max_bytes=risk_result.MAX_BYTES, max_files=_MAX_FILES)
    content = next(unpacker.files(artifact, (".json",)), None)
    if content is None:
        raise ArtifactError(f"the artifact {artifact.name} holds no risk result.")
    source = "the fork's own run" if pull.is_from_fork else "its own run"
    view = view_of(pull, risk_result.decode(content), reported_by=f"[{source}]({run.url})")
    return post_risk(commenter, pull, view, policy)
