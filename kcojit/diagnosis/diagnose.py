"""From a trace, and perhaps a diff and file priors, to ranked suspects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kcojit.diagnosis.barinel import Posterior
from kcojit.diagnosis.evidence import Evidence
from kcojit.diagnosis.planner import next_tests
from kcojit.diagnosis.priors import FITTED, Weights
from kcojit.diagnosis.ranking import Ranking, rounded
from kcojit.diagnosis.result import Cause, Diagnosis, Explanation, Suspect, SuspectCommit
from kcojit.diagnosis.suite import NO_OVERRIDES, Overrides
from kcojit.git.diffs import Diff
from kcojit.traces.reruns import StaleUse
from kcojit.traces.trace import Trace

MIN_ALTERNATIVE = 0.15  # A less likely unchanged function is not worth naming.


def diagnose(
    trace: Trace,
    diff: Diff | None = None,
    file_priors: Mapping[str, float] | None = None,
    weights: Weights = FITTED,
    overrides: Overrides = NO_OVERRIDES,
    stale_uses: Sequence[StaleUse] = (),
) -> Diagnosis:
    """Rank the files, functions and commits that may have made the trace's tests fail."""
    result = Diagnosis(
        commit=trace.commit,
        passed=sum(test.outcome == "passed" for test in trace.tests),
        diff=diff.name if diff else None,
        is_partial=trace.is_partial,
        gaps=tuple(trace.gaps),
        has_history=not trace.files.keys().isdisjoint(file_priors or ()),
        flaky=tuple(test.id for test in trace.tests if test.outcome == "flaky"),
        unfinished=tuple(test.id for test in trace.tests if test.outcome == "unfinished"),
    )
    trace = with_hangs_as_failures(trace)
    if not any(test.outcome == "failed" for test in trace.tests):
        return result

    evidence = Evidence(trace, diff, file_priors or {}, overrides, stale_uses)
    posterior = evidence.posterior(weights) if evidence.failures else None
    result = replace(result, unexplained=tuple(evidence.unexplained), stale_uses=tuple(stale_uses))
    other_files: list[Suspect] = []
    if diff:
        others = evidence.other_causes(posterior)
        in_source, not_this_change, *of_files = others.probabilities(weights.causes).tolist()
        for file, probability in zip(others.files, of_files, strict=True):
            other_files.append(replace(file, probability=rounded(probability)))
        result = replace(
            result,
            in_source=in_source,
            not_this_change=rounded(not_this_change),
            unknown_changes=diff.unknown,
        )

    if posterior:
        if evidence.is_diff_among_suspects:
            without_diff = evidence.posterior(weights.without_diff())
            posterior = posterior.mixed_with(without_diff, weights.diff_misleads)
        result = _with_source(result, evidence, posterior)
        unrun = next_tests(trace.tests, evidence.spectrum, posterior.fault_probabilities())
        result = replace(result, next_tests=unrun)
    if diff:
        result = _with_other_files(result, diff, other_files)
    return result


def with_hangs_as_failures(trace: Trace) -> Trace:
    """Count the unfinished tests as failed, if they are the only evidence.

    After a real failure, someone may simply have stopped the run during an innocent test.
    """
    if any(test.outcome == "failed" for test in trace.tests):
        return trace
    tests = []
    for test in trace.tests:
        if test.outcome == "unfinished" and test.lines.paths:
            test = replace(test, outcome="failed")
        tests.append(test)
    return replace(trace, tests=tests)


def _with_source(result: Diagnosis, evidence: Evidence, posterior: Posterior) -> Diagnosis:
    """Add the rankings of the traced source."""
    spectrum = evidence.spectrum
    ranking = Ranking(spectrum, posterior, result.in_source)
    lines = ranking.likeliest_faults()
    ran = np.array([np.isin(lines, spectrum.lines_run_by(test)) for test in spectrum.explained])
    causes = []
    for line, tests in zip(lines, ran.T, strict=True):
        explained = tuple(evidence.failures[test] for test in np.flatnonzero(tests))
        causes.append(Cause(ranking.function_at(line), explained))

    commits = []
    probabilities = ranking.commit_probabilities(evidence.commits).tolist()
    for (commit, _), probability in zip(evidence.commits, probabilities, strict=True):
        commits.append(SuspectCommit(commit.id, commit.subject, probability))

    order = np.argsort(~ran[:, 0], kind="stable")
    return replace(
        result,
        failures=tuple(evidence.failures[test] for test in order),
        files=ranking.files(),
        functions=ranking.functions,
        alternative=_alternative(ranking.functions),
        explanations=_best_first(ranking.explanations()),
        faults=posterior.likeliest_size(),
        causes=tuple(causes),
        suspect_commits=tuple(commits),
        truncated=posterior.truncated,
    )


def _with_other_files(result: Diagnosis, diff: Diff, files: Sequence[Suspect]) -> Diagnosis:
    """Add the changed files that are not traced source. The commits that change one share its probability."""
    totals = {commit.id: 0.0 for commit in diff.commits}
    totals.update({commit.id: commit.probability for commit in result.suspect_commits})
    for file in files:
        ids = [commit.id for commit in diff.commits if file.path in commit.files]
        for id in ids:
            totals[id] += file.probability / (len(ids) + (file.path in diff.uncommitted))

    commits = [
        SuspectCommit(commit.id, commit.subject, rounded(totals[commit.id])) for commit in diff.commits
    ]
    explanations = [Explanation((file.path,), file.probability) for file in files]
    return replace(
        result,
        files=tuple(sorted([*result.files, *files], key=lambda file: -file.probability)),
        explanations=_best_first([*result.explanations, *explanations]),
        suspect_commits=tuple(sorted(commits, key=lambda commit: -commit.probability)),
    )


def _alternative(functions: Sequence[Suspect]) -> Suspect | None:
    if not functions[0].changed:
        return None
    for function in functions:
        if not function.changed and function.probability >= MIN_ALTERNATIVE:
            return function
    return None


def _best_first(explanations: Sequence[Explanation]) -> tuple[Explanation, ...]:
    return tuple(sorted(explanations, key=lambda each: (-each.probability, each.files)))
