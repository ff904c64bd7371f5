"""A reviewed pull request as plain data, which a fork's run can leave for someone else to post."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Self

import msgspec

from kcojit.errors import KcojitError
from kcojit.review.findings import MAX_FINDINGS, Finding
from kcojit.review.unscored import Touched
from kcojit.risk.branch import MAX_SENTENCE_LENGTH, CommitId, ComparedWith, FileRisk, LinkedFixes, Sentence
from kcojit.risk.model import Count, Level, Probability
from kcojit.risk.reasons import MAX_REASONS
from kcojit.risk.scoring import Score
from kcojit.wording import shorten

FORMAT = 1
MAX_BYTES = 4 * 2**20
MAX_ROWS = 250


@dataclass(frozen=True)
class CommitRisk:
    id: CommitId
    subject: Sentence
    probability: Probability
    percentile: Annotated[float, msgspec.Meta(ge=0, le=100)]
    level: Level
    reasons: list[Sentence]

    @classmethod
    def of(cls, score: Score) -> Self:
        subject = shorten(score.subject, MAX_SENTENCE_LENGTH)
        return cls(score.id, subject, score.probability, score.percentile, score.level, score.reasons)


@dataclass(frozen=True)
class LineCoverage:
    """How many of the changed lines the coverage reports measure, and how many of those no test ran."""

    measured: Count
    untested: Count


@dataclass(frozen=True)
class RiskResult:
    change: CommitRisk  # The whole branch as one commit, with the head's id.
    commits: list[CommitRisk]  # Riskiest first. This list and the next may be cut short.
    commit_count: Count
    files: list[FileRisk]
    file_count: Count
    model: Sentence  # The model's source, age and quality, in words.
    findings: Annotated[list[Finding], msgspec.Meta(max_length=3 * MAX_FINDINGS)] = field(
        default_factory=list
    )
    would_comment: bool = False  # Whoever posts a fork's result decides again.
    compared_with: ComparedWith = "commits"
    fixes: LinkedFixes = ()  # The latest fixes of the changed source files.
    touches: Annotated[list[Touched], msgspec.Meta(max_length=10)] = field(default_factory=list)
    coverage: LineCoverage | None = None
    sets_up_kcojit: bool = False

    @property
    def is_scored(self) -> bool:
        return self.change.probability > 0

    @property
    def needs_attention(self) -> bool:
        """Whether the risk or a finding is worth a new comment. Untested lines alone are too common."""
        return self.change.level != "low" or any(finding.kind != "untested" for finding in self.findings)


def wants_comment(result: RiskResult, policy: str | None, *, is_draft_or_by_bot: bool = False) -> bool:
    """Return whether an open pull request gets a new comment. `policy` is a value of `risk_comment`."""
    if policy == "never":
        return False
    if policy == "always" or result.sets_up_kcojit:
        return True
    return result.needs_attention and not is_draft_or_by_bot


def as_json(result: RiskResult) -> dict[str, object]:
    return {"format": FORMAT, **asdict(result), "scored": result.is_scored}


def encode(result: RiskResult) -> bytes:
    return json.dumps(as_json(result), indent=1).encode()


def decode(content: bytes) -> RiskResult:
    """Read an untrusted result. Unknown keys are ignored, so that later releases can add some."""
    try:
        data = json.loads(content)
        if data["format"] > FORMAT:
            raise KcojitError("a newer kcojit wrote the fork's risk result. Upgrade kcojit to post it.")
        data["commits"] = data["commits"][:MAX_ROWS]
        data["files"] = data["files"][:MAX_ROWS]
        result = msgspec.convert(data, RiskResult)
        if result.commit_count < len(result.commits) or result.file_count < len(result.files):
            raise ValueError("a list is longer than its count")
        for finding in result.findings:
            if (finding.kind == "undoes_fix") != (finding.commit is not None):
                raise ValueError("only an undone fix has a commit")
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise KcojitError("the fork's risk result is not one that kcojit wrote, so it is ignored.") from error
    commits = [_limit_reasons(commit) for commit in result.commits]
    return replace(result, change=_limit_reasons(result.change), commits=commits)


def _limit_reasons(commit: CommitRisk) -> CommitRisk:
    return replace(commit, reasons=commit.reasons[:MAX_REASONS])
