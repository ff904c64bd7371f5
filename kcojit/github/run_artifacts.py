"""Which of a run's artifacts are kcojit's, going by their names."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from kcojit.github import COVERAGE_ARTIFACT, RISK_ARTIFACT, TRACE_ARTIFACT
from kcojit.github.api import Artifact, RepoApi, WorkflowRun


@dataclass
class RunArtifacts:
    """The artifacts of a finished run. They are listed only when one of them can matter."""

    api: RepoApi
    run: WorkflowRun

    @property
    def traces(self) -> list[Artifact]:
        return _with_prefix(self._listing, TRACE_ARTIFACT)

    @property
    def risk(self) -> Artifact | None:
        """The newest scores that the run uploaded because its own token could not comment."""
        if self.run.event != "pull_request":
            return None
        return next(iter(_with_prefix(self._listing, RISK_ARTIFACT)), None)

    @property
    def coverage(self) -> list[Artifact]:
        """The artifacts that may hold coverage. A failed run may have stopped early, so it has none."""
        if self.run.conclusion != "success" or self.run.is_queued:
            return []
        return _with_prefix(self._listing, COVERAGE_ARTIFACT) + self.traces

    @cached_property
    def _listing(self) -> list[Artifact]:
        return list(self.api.artifacts(self.run.id))


def _with_prefix(artifacts: Iterable[Artifact], prefix: str) -> list[Artifact]:
    """Return the artifacts whose name starts with `prefix`, newest first."""
    by_name: dict[str, Artifact] = {}
    for artifact in sorted(artifacts, key=lambda artifact: artifact.id, reverse=True):
        if artifact.name.startswith(prefix):
            by_name.setdefault(artifact.name, artifact)  # A re-run may repeat a name.
    return list(by_name.values())
