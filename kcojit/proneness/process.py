"""Process measures: how a file came to be what it is."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kcojit.durations import DAY
from kcojit.history.mining import Churn, Revision

HALF_LIFE = 300  # In commits, so that a quiet project forgets no faster than a busy one.


class Process(NamedTuple):
    commits: int
    fixes: int
    authors: int
    added: int
    removed: int
    recent_commits: float
    recent_fixes: float
    age_days: float
    idle_days: float


@dataclass(eq=False)
class Biography:
    """One file's life so far, under any of its names."""

    commits: int = 0
    fixes: int = 0
    added: int = 0
    removed: int = 0
    authors: set[str] = field(default_factory=set)
    first_time: int = 0
    last_time: int = 0
    last_step: int = 0
    recent_commits: float = 0
    recent_fixes: float = 0

    def record(self, step: int, revision: Revision, churn: Churn) -> None:
        """`step` counts the project's revisions."""
        fading = self._fading(step)
        self.recent_commits = self.recent_commits * fading + 1
        self.recent_fixes = self.recent_fixes * fading + revision.is_fix
        self.commits += 1
        self.fixes += revision.is_fix
        self.added += churn.added
        self.removed += churn.removed
        self.authors.add(revision.commit.author)
        self.first_time = self.first_time or revision.commit.time
        self.last_time, self.last_step = revision.commit.time, step

    def measures(self, step: int, now: int) -> Process:
        fading = self._fading(step)
        return Process(
            *(self.commits, self.fixes, len(self.authors), self.added, self.removed),
            recent_commits=self.recent_commits * fading,
            recent_fixes=self.recent_fixes * fading,
            age_days=max(now - self.first_time, 0) / DAY,
            idle_days=max(now - self.last_time, 0) / DAY,
        )

    def _fading(self, step: int) -> float:
        return float(0.5 ** ((step - self.last_step) / HALF_LIFE))
