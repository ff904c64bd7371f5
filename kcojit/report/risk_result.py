"""A scored pull request as plain data, which a fork's run can leave for someone else to post."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Self

import msgspec

from kcojit.errors import KcojitError
from kcojit.report.model import describe
from kcojit.risk.branch import MAX_SENTENCE_LENGTH, BranchScore, FileRisk, Sentence
from kcojit.risk.model import Count, Level, Probability
from kcojit.risk.scoring import MAX_REASONS, Score
from kcojit.wording import shorten

FORMAT = 1
MAX_BYTES = 4 * 2**20
MAX_ROWS = 250

_UNTRAINED = "Built-in model, until the training workflow has published one for this repository."


@dataclass(frozen=True)
class CommitRisk:
    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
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
class RiskResult:
    change: CommitRisk  # The whole branch as one commit, with the head's id.
    commits: list[CommitRisk]  # Riskiest first, like the files. Both lists may be cut short.
    commit_count: Count
    files: list[FileRisk]
    file_count: Count
    model: Sentence  # The model's source, age and quality, in words.

    @classmethod
    def of(cls, branch_score: BranchScore) -> Self:
        scores = branch_score.commits
        riskiest = sorted(scores.commits, key=lambda score: -score.probability)
        return cls(
            CommitRisk.of(branch_score.score),
            [CommitRisk.of(score) for score in riskiest[:MAX_ROWS]],
            len(riskiest),
            branch_score.files[:MAX_ROWS],
            len(branch_score.files),
            describe(scores.stored) if scores.stored.model else _UNTRAINED,
        )


def encode(result: RiskResult) -> bytes:
    return json.dumps({"format": FORMAT, **asdict(result)}, indent=1).encode()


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
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise KcojitError("the fork's risk result is not one that kcojit wrote, so it is ignored.") from error
    commits = [_limit_reasons(commit) for commit in result.commits]
    return replace(result, change=_limit_reasons(result.change), commits=commits)


def _limit_reasons(commit: CommitRisk) -> CommitRisk:
    return replace(commit, reasons=commit.reasons[:MAX_REASONS])
