"""The commit that a run tested, and the base that it was built on."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from kcojit.github.faults import Refusal
from kcojit.github.merge_queue import parse_queue_branch
from kcojit.github.project import Project
from kcojit.github.records import Comparison, PullRequest, Run


@dataclass
class TestedCommit:
    """The head of a pull request, its merge with the base branch, or its entry in a merge queue."""

    project: Project
    pull: PullRequest
    run: Run
    id: str  # It may be abbreviated.

    @property
    def is_head(self) -> bool:
        return self.pull.head_sha.startswith(self.id)

    @cached_property
    def comparison(self) -> Comparison:
        """The pull request's own changes, with the line numbers of this commit."""
        return self.project.compare(self._parent or self.pull.base_branch, self.id)

    @property
    def base(self) -> str:
        """The id of the commit that holds everything in this one except the pull request."""
        return self._parent or self.comparison.merge_base

    @cached_property
    def _parent(self) -> str | None:
        """The commit that GitHub put the pull request on. The base branch may have moved since."""
        if self.is_head:
            return None

        with suppress(Refusal):  # GitHub lacks a commit that the job made itself.
            parents = self.project.parents(self.id)
            if parents[1:] == [self.pull.head_sha]:
                return parents[0]

        # A merge queue that squashes or rebases leaves no merge commit.
        entry = parse_queue_branch(self.run.head_branch)
        if self.run.is_queued and entry:
            return entry.parent
        return None
