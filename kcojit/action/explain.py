"""The Action's step after a failed run is recorded: run the experiments, and show what they found.

It runs the project's tests, so it never gets the token.
"""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from kcojit.action.base import Revisions, find_fork, read_revisions, workspace_with_history
from kcojit.action.job import ActionJob
from kcojit.action.log import MAX_ANNOTATIONS, annotate, annotate_lines, log
from kcojit.action.recorded_run import RecordedRun, load_recorded_run
from kcojit.action.side_effects import prepare_second_run, private_runner_files, warn_of_unrestored_files
from kcojit.diagnosis.checkout import PriorOptions, diagnose_checkout
from kcojit.experiments import explain
from kcojit.experiments.checkout import check_in_checkout
from kcojit.experiments.conclusion import Place
from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.experiments.reruns import FirstRun
from kcojit.git.diffs import read_edits
from kcojit.git.repository import GitError, Repository
from kcojit.report import verdict, verdict_words
from kcojit.runners.launch import RunOptions
from kcojit.runners.protocol import Invocation
from kcojit.traces.reading import load_traces
from kcojit.traces.reruns import Experiments
from kcojit.traces.trace import Trace


def run(job: ActionJob) -> int:
    recorded = load_recorded_run(Path(job["KCOJIT_INPUT_RECORDED_RUN"]))
    trace = load_traces([recorded.traces], lambda _: None)
    if not trace.failures:
        annotate("notice", verdict_words.NO_FAILED_TEST)
        job.summarise(f"**{verdict_words.NO_FAILED_TEST}**")
        return 0

    revisions = read_revisions(job)
    with contextlib.chdir(job.working_directory), workspace_with_history(job, revisions) as repository:
        base = _find_base(repository, revisions)
        if base is None:
            repository = None  # Git would fail on the commit's missing parents.
        trace = replace(trace, experiments=[_experiment(job, recorded, trace, base)])
        checked, hunks = check_in_checkout(repository, trace, PriorOptions(base.commit if base else None))
        job.summarise(verdict.as_markdown(checked, hunks=hunks))
        _annotate(checked, repository, revisions.pull_head)
    return 0


def _find_base(repository: Repository | None, revisions: Revisions) -> explain.Base | None:
    fork = find_fork(repository, revisions) if repository else None
    if repository is None or fork is None:
        annotate(
            "warning",
            "no experiment can run without the base commit. The job needs git, a checkout of this "
            "repository, and a token that may read its contents.",
        )
        return None
    return explain.Base(repository, revisions.base_name, fork, untracked=[])


def _experiment(
    job: ActionJob, recorded: RecordedRun, trace: Trace, base: explain.Base | None
) -> Experiments:
    """Run the experiments, and add their record to the traces."""
    diagnose = partial(diagnose_checkout, None)
    if base:
        diagnose = partial(diagnose_checkout, base.repository, base=base.commit)
    invocations = [_with_private_runner_files(each, recorded.traces) for each in recorded.invocations]
    first_run = FirstRun(trace, invocations, recorded.seconds)

    # A rerun happens in a copy, but may still write a report to an absolute path.
    with prepare_second_run(job) as guard, guard.second_run():
        experiments = explain.experiment(
            first_run, base, diagnose, budget=job.inputs.budget_seconds, output=recorded.traces, progress=log
        )
    warn_of_unrestored_files(guard)

    options = RunOptions(job=recorded.job_name, attempt=job.attempt)
    explain.save_experiments(experiments, trace, recorded.traces, options)
    return experiments


def _with_private_runner_files(invocation: Invocation, folder: Path) -> Invocation:
    """Keep the reruns from adding to the job's summary, outputs and variables."""
    private = private_runner_files(invocation.environment, folder)
    return replace(invocation, environment={**invocation.environment, **private})


def _annotate(checked: CheckedDiagnosis, repository: Repository | None, pull_head: str) -> None:
    annotated = 0
    for statement in verdict_words.statements(checked):
        message = f"{statement.sentence} {statement.hint}".strip()
        if not statement.places:
            annotate("notice", message)
        for place in statement.places[: MAX_ANNOTATIONS - annotated]:
            shift = 0
            if repository and pull_head:
                shift = _shift_to(pull_head, place, repository)
            annotate_lines(place.path, place.first + shift, place.last + shift, message)
            annotated += 1


def _shift_to(commit: str, place: Place, repository: Repository) -> int:
    """Return how far `place` moves from HEAD to `commit`.

    A job tests the pull request's merge with its base, but GitHub shows annotations on its head.
    """
    versions = (f"HEAD:{place.path}", f"{commit}:{place.path}")
    try:
        with repository.stream("diff", "--unified=0", "--no-ext-diff", "--no-color", *versions) as lines:
            edits = read_edits(lines)
    except GitError:
        return 0
    above = [edit for edit in edits if edit.old_offset + len(edit.removed) < place.first]
    return sum(len(edit.added) - len(edit.removed) for edit in above)
