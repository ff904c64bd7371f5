"""Showing a trace and its experiments in a local checkout, which `explain` and `diagnose` do alike."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kcojit.diagnosis.checkout import PriorOptions, edited_since, make_diagnoser
from kcojit.experiments.change import read_change
from kcojit.experiments.conclusion import Conclusion, Place
from kcojit.experiments.hunks import edits_within
from kcojit.experiments.ranking import CheckedDiagnosis, check
from kcojit.git.commits import find_commit
from kcojit.git.diffs import Edit
from kcojit.git.repository import GitError, Repository
from kcojit.git.work_tree import untracked_files
from kcojit.traces.trace import Trace


class LocalResult(NamedTuple):
    checked: CheckedDiagnosis
    hunks: Mapping[Place, Sequence[Edit]]  # The text of the confirmed changes, which no trace holds.


def check_in_checkout(repository: Repository | None, trace: Trace, options: PriorOptions) -> LocalResult:
    """Without other options, the changes are those since the base that the experiments used."""
    if repository and options == PriorOptions():
        options = PriorOptions(base=_base_of_experiments(repository, trace))
    checked = check(trace, make_diagnoser(repository, trace, options))
    if repository is None or edited_since(trace, repository.root):
        return LocalResult(checked, {})
    return LocalResult(checked, _confirmed_hunks(repository, checked.conclusion))


def _base_of_experiments(repository: Repository, trace: Trace) -> str | None:
    for experiments in trace.experiments:
        if experiments.tests and experiments.base and find_commit(repository, experiments.base):
            named = find_commit(repository, experiments.base_name)
            is_same = named and repository.try_run("merge-base", named, "HEAD") == experiments.base
            return experiments.base_name if is_same else experiments.base
    return None


def _confirmed_hunks(repository: Repository, conclusion: Conclusion) -> dict[Place, list[Edit]]:
    if not conclusion.confirmed or conclusion.base is None:
        return {}
    try:
        change = read_change(repository, conclusion.base, untracked_files(repository))
    except GitError:
        return {}  # The trace came from another clone.
    files = {file.path: file for file in change.files}
    places = [place for place in conclusion.confirmed if place.path in files]
    return {place: edits_within(files[place.path], place.first, place.last) for place in places}
