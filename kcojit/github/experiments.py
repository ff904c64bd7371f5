"""Validating the experiments in a run's traces against the pull request. Nothing is run again.

A job can write any record. These checks cannot prove one true, but they keep a verdict from naming code or a
commit that is not part of the pull request.
"""

from collections.abc import Callable, Collection, Sequence

import msgspec

from kcojit.experiments.conclusion import conclude
from kcojit.git.diffs import Diff
from kcojit.github.runs import TestedCommit
from kcojit.traces.reruns import Experiments


def validate_experiments(
    jobs: Sequence[Experiments], tested: TestedCommit, diff: Diff, on_invalid: Callable[[str], None]
) -> list[Experiments]:
    """Return the records that fit the pull request. Each other one is reported and skipped."""
    commits = {commit["sha"] for commit in tested.api.pull_commits(tested.pull.number)}
    valid = []
    for experiments in jobs:
        if tested.run.is_queued and not commits.issuperset(commit.id for commit in experiments.commits):
            # A queue that squashes or rebases tests commits of its own making.
            experiments = msgspec.structs.replace(experiments, commits=[])
        problem = _find_problem(experiments, diff, commits)
        if problem:
            on_invalid(f"ignored a job's experiments: {problem}.")
        else:
            valid.append(experiments)
    return valid


def _find_problem(experiments: Experiments, diff: Diff, commits: Collection[str]) -> str | None:
    if experiments.base in commits:
        return "their base is a commit of the pull request"

    conclusion = conclude([experiments])
    paths = [place.path for place in conclusion.confirmed]
    if conclusion.mutation:
        paths.append(conclusion.mutation.path)
    changed = diff.files.keys() | {file.old_path for file in diff.files.values()}
    for path in paths:
        if path not in changed:
            return f"the pull request does not change {path}"

    commit = conclusion.first_bad_commit
    if commit and commit not in commits:
        return f"{commit[:7]} is not a commit of the pull request"
    return None
