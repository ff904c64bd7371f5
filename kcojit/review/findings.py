"""Findings: facts about particular lines of a change."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from kcojit.risk.branch import CommitId, RepositoryPath, Sentence

MAX_FINDINGS = 1000  # Of each kind.
MAX_TIME = 10**11  # In Unix seconds. Git allows dates that Python cannot format.

Kind = Literal["undoes_fix", "watched", "untested"]
# The limits are checked when a fork's risk result is read.
Line = Annotated[int, Meta(ge=1, le=10**9)]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    path: RepositoryPath
    lines: tuple[Line, Line]  # The first and the last, in the head's version.
    commit: CommitId | None = None  # The fix that is undone.
    detail: Sentence = ""  # The fix's subject, the team's reason to watch, or the untested function.
    # Where the change only deletes, these are the lines in the base's version.
    deleted_lines: tuple[Line, Line] | None = None
    is_reversal: bool = False  # The lines that the fix replaced are back.
    fixed_at: Annotated[int, Meta(ge=0, le=MAX_TIME)] | None = None
    untested_lines: tuple[Line, ...] = ()  # Without the blank lines and comments between them.
