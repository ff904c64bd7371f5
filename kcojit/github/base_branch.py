"""Reading what a diagnosis needs from the base branch: its settings, its model and its own failures."""

from collections.abc import Iterator

from kcojit import settings
from kcojit.github.api import PullRequest, RepoApi, WorkflowRun
from kcojit.github.run_artifacts import RunArtifacts
from kcojit.github.runs import TestedCommit, recent_runs
from kcojit.github.traces import files_of, read_traces
from kcojit.risk import model_file
from kcojit.risk.model import Model
from kcojit.traces.trace import Trace

MAX_BASE_DISTANCE = 10  # In commits. The run of the tested base itself has often not finished yet.


def read_settings(api: RepoApi, pull: PullRequest) -> settings.Settings:
    """Read the base branch's settings, which the pull request cannot change."""
    content = api.file(settings.FILE_NAME, pull.base_branch, settings.MAX_BYTES)
    return settings.parse_settings(content or b"")


def read_model(api: RepoApi, ref: str) -> Model | None:
    """Read the model that is published at `ref`, if there is one."""
    commit = api.find_ref(ref)
    if not commit:
        return None
    content = api.file(model_file.FILE_NAME, commit, model_file.MAX_BYTES)
    if not content:
        return None
    try:
        return model_file.decode(content)
    except model_file.ModelError as error:
        raise model_file.ModelError(f"the published model {error}.") from error


def read_inherited_failures(tested: TestedCommit, trace: Trace) -> set[str]:
    """Return the tests that fail or hang in the same way on the tested base, or on a near ancestor."""
    runs = _read_base_runs(tested)
    if not any(run.has_failed for run in runs):
        return set()

    for commit in _near_ancestors(tested.api, tested.base):
        for run in runs:
            if run.head_sha != commit:
                continue
            if not run.has_failed:
                return set()
            artifacts = RunArtifacts(tested.api, run).traces
            if not artifacts:
                continue
            base_trace = read_traces(tested.api, artifacts, on_unusable=lambda _: None)
            if base_trace is None:
                return set()
            return _shared_failures(tested, trace, commit, base_trace)
    return set()


def _read_base_runs(tested: TestedCommit) -> list[WorkflowRun]:
    """Return the workflow's passed and failed runs on the base branch, newest first."""
    pull = tested.pull
    runs = []
    for run in recent_runs(tested.api, tested.run.workflow_id, branch=pull.base_branch):
        # A fork's branch may have the same name, and a pull request from the base tests a merge.
        is_of_base = run.source == (pull.base_repository_id, pull.base_branch)
        if is_of_base and run.has_result and not run.event.startswith("pull_request"):
            runs.append(run)
    return runs


def _near_ancestors(api: RepoApi, commit: str) -> Iterator[str]:
    """Yield the commit and then its first parents, nearest first."""
    yield commit
    first_parents = api.first_parents(commit)
    for _ in range(MAX_BASE_DISTANCE):
        if commit not in first_parents:
            return
        commit = first_parents[commit]
        yield commit


def _shared_failures(tested: TestedCommit, trace: Trace, base_commit: str, base_trace: Trace) -> set[str]:
    changed_since: set[str] = set()
    if base_commit != tested.base:
        comparison = tested.api.compare(base_commit, tested.base)
        if not comparison.is_complete:
            return set()
        for file in comparison.files:
            changed_since.update((file.path, file.old_path))

    outcomes = {test.id: test.outcome for test in trace.failures}
    shared = set()
    for test in base_trace.failures:
        # A later commit to a file that the test ran may have fixed it.
        if outcomes.get(test.id) == test.outcome and changed_since.isdisjoint(files_of(test)):
            shared.add(test.id)
    return shared
