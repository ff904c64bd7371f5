"""A scored pull request as plain data, which a fork's run can leave for someone else to post."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Self, get_args

from kcojit.errors import KcojitError
from kcojit.report.model import describe
from kcojit.risk.branch import BranchScore, FileRisk
from kcojit.risk.model import Level
from kcojit.risk.scoring import MAX_REASONS, Score
from kcojit.wording import shorten

FORMAT = 1
MAX_BYTES = 4 * 2**20
_MAX_ROWS = 250
_MAX_SENTENCE = 300
_MAX_PATH = 4096
_UNTRAINED = "Built-in model, until the training workflow has published one for this repository."


@dataclass(frozen=True)
class CommitRisk:
    id: str
    subject: str
    probability: float
    percentile: float
    level: Level
    reasons: list[str]

    @classmethod
    def of(cls, score: Score) -> Self:
        subject = shorten(score.subject, _MAX_SENTENCE)
        return cls(score.id, subject, score.probability, score.percentile, score.level, score.reasons)


@dataclass(frozen=True)
class RiskResult:
    change: CommitRisk  # Of the whole as one commit, with the head's id.
    commits: list[CommitRisk]  # Riskiest first, like the files. Both lists may be cut short.
    commit_count: int
    files: list[FileRisk]
    file_count: int
    model: str  # Its source, age and quality, in words.

    @classmethod
    def of(cls, branch_score: BranchScore) -> Self:
        scores = branch_score.commits
        riskiest = sorted(scores.commits, key=lambda score: -score.probability)
        return cls(
            CommitRisk.of(branch_score.score),
            [CommitRisk.of(score) for score in riskiest[:_MAX_ROWS]],
            len(riskiest),
            branch_score.files[:_MAX_ROWS],
            len(branch_score.files),
            describe(scores.stored) if scores.stored.model else _UNTRAINED,
        )


def encode(result: RiskResult) -> bytes:
    return json.dumps({"format": FORMAT, **asdict(result)}, indent=1).encode()


def decode(content: bytes) -> RiskResult:
    """Anyone may have written `content`. Unknown keys are ignored, so later releases can add some."""
    try:
        data = json.loads(content)
        if data["format"] > FORMAT:
            raise KcojitError("a newer kcojit wrote the fork's risk result. Upgrade kcojit to post it.")
        commits = [_verdict(commit) for commit in data["commits"][:_MAX_ROWS]]
        files = [_file(file) for file in data["files"][:_MAX_ROWS]]
        return RiskResult(
            _verdict(data["change"]),
            commits,
            int(_number(data["commit_count"], least=len(commits))),
            files,
            int(_number(data["file_count"], least=len(files))),
            _text(data["model"]),
        )
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise KcojitError("the fork's risk result is not one that kcojit wrote, so it is ignored.") from error


def _verdict(data: Any) -> CommitRisk:
    if not re.fullmatch("[0-9a-f]{40,64}", data["id"]) or data["level"] not in get_args(Level):
        raise ValueError
    return CommitRisk(
        data["id"],
        _text(data["subject"]),
        _number(data["probability"], most=1),
        _number(data["percentile"], most=100),
        data["level"],
        [_text(reason) for reason in data["reasons"][:MAX_REASONS]],
    )


def _file(data: Any) -> FileRisk:
    return FileRisk(
        _text(data["path"], _MAX_PATH),
        int(_number(data["added"])),
        int(_number(data["removed"])),
        _number(data["probability"], most=1),
        _text(data["why"]),
    )


def _text(value: object, most: int = _MAX_SENTENCE) -> str:
    if not isinstance(value, str) or len(value) > most:
        raise ValueError
    return value


def _number(value: object, *, least: float = 0, most: float = 1e12) -> float:
    if not isinstance(value, int | float) or not least <= value <= most:
        raise ValueError
    return value
