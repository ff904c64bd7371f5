"""What a pull request adds to a trace, through the API: settings, model, diff, commits, base failures."""

import io
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from kcojit import settings
from kcojit.diagnosis.authorship import MAX_COMMITS, Contribution, Edits, attribute
from kcojit.git.hunks import read_edits
from kcojit.github import TRACE_ARTIFACT
from kcojit.github.artifacts import named
from kcojit.github.faults import Refusal
from kcojit.github.project import Project
from kcojit.github.records import Json, PullRequest, Run
from kcojit.github.run_traces import failing_tests, read_traces
from kcojit.risk import model_file
from kcojit.risk.model import Model

_MAX_COMPARED_FILES = 300
_MAX_BASE_RUNS = 20

Patches = dict[str, bytes]  # The hunks of each file.


def read_settings(project: Project, pull: PullRequest) -> settings.Settings:
    """The base branch's, which the pull request cannot change."""
    return settings.parse_settings(
        project.file(settings.FILE_NAME, pull.base_branch, settings.MAX_BYTES) or b""
    )


def read_model(project: Project, ref: str) -> Model | None:
    commit = project.find_ref(ref)
    content = commit and project.file(model_file.FILE_NAME, commit, model_file.MAX_BYTES)
    try:
        return model_file.decode(content) if content else None
    except model_file.ModelError as error:
        raise model_file.ModelError(f"the published model {error}.") from error


def read_patches(project: Project, pull: PullRequest, tested: str) -> Patches:
    """Numbered as in `tested`. The pull request's own diff is not, wherever its base has moved on."""
    if tested != pull.head_sha:
        with suppress(Refusal):  # The commit is unknown, or the comparison too large.
            files = project.compared_files(pull.base_branch, tested)
            if 0 < len(files) < _MAX_COMPARED_FILES:
                return _patches(files)
    return _patches(project.pull_files(pull.number))


def read_contributions(project: Project, pull: PullRequest, patches: Patches) -> list[Contribution]:
    """Each commit's part of `patches`. Scoring a commit takes a clone, so they come without a risk."""
    history = list(islice(project.pull_commits(pull.number), MAX_COMMITS + 1))
    if len(history) > MAX_COMMITS:
        return []
    commits = [commit for commit in history if len(commit["parents"]) == 1]
    parts = [_patches(project.compared_files(each["parents"][0]["sha"], each["sha"])) for each in commits]
    return [
        Contribution(commit["sha"], commit["commit"]["message"].partition("\n")[0], changes)
        for commit, changes in zip(commits, attribute(_edits(patches), [*map(_edits, parts)]), strict=True)
    ]


def _patches(files: Iterable[Json]) -> Patches:
    # GitHub leaves out the patch of a binary or very large file.
    return {
        file["filename"]: file.get("patch", "").encode(errors="replace")
        for file in files
        if file["status"] != "removed"
    }


def _edits(patches: Patches) -> Edits:
    return {path: list(read_edits(io.BytesIO(patch))) for path, patch in patches.items()}


def read_base_failures(project: Project, pull: PullRequest, run: Run) -> set[str]:
    """The tests that fail in this workflow's latest trace of the base branch."""
    listing = project.runs(
        run.workflow_id, branch=pull.base_branch, status="completed", per_page=_MAX_BASE_RUNS
    )
    for other in islice(listing, _MAX_BASE_RUNS):
        # A fork's branch may have the same name, and a pull request from the base tests a merge.
        is_of_base = other.source == (pull.base_repository_id, pull.base_branch)
        if not is_of_base or other.event.startswith("pull_request") or not other.has_verdict:
            continue
        if not other.has_failed:
            break
        if artifacts := named(project.artifacts(other.id), TRACE_ARTIFACT):
            trace = read_traces(project, artifacts, on_unusable=lambda _: None)
            return failing_tests(trace) if trace else set()
    return set()
