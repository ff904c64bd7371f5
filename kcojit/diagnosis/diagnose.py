"""From a trace, and perhaps a diff and file priors, to ranked suspects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kcojit.diagnosis.authorship import attribute
from kcojit.diagnosis.barinel import barinel
from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.planner import next_tests
from kcojit.diagnosis.priors import FITTED, Weights, line_priors, prior_features
from kcojit.diagnosis.ranking import Ranking, alternative_to, without_diff
from kcojit.diagnosis.result import Cause, Diagnosis, Failure
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.diagnosis.suite import NO_OVERRIDES, Overrides, is_named_after
from kcojit.git.diffs import Changes
from kcojit.git.diffs import Diff as Diff
from kcojit.traces.trace import MODULE, Function, TestResult, Trace


def diagnose(
    trace: Trace,
    diff: Diff | None = None,
    file_priors: Mapping[str, float] | None = None,
    weights: Weights = FITTED,
    overrides: Overrides = NO_OVERRIDES,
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
    trace = _with_hangs_as_failures(trace)
    if not any(test.outcome == "failed" for test in trace.tests):
        return result

    diff = diff or Diff({}, "")
    changes = diff.changed_lines()
    index = LineIndex(trace)
    spectrum = Spectrum(trace, index, index.ids_of(changes), overrides)
    failures = [_describe(test, spectrum, changes, diff.unknown) for test in spectrum.explained]
    unexplained = [_describe(test, spectrum, changes, diff.unknown) for test in spectrum.unexplained]
    result = replace(result, unexplained=tuple(unexplained), unknown_changes=diff.unknown)
    if not failures:
        return result

    commits = attribute(diff)
    features = prior_features(spectrum, file_priors or {}, commits)
    bits, is_sample = spectrum.failure_bits()
    passes = spectrum.effective_passes()
    posterior = barinel(bits, passes, line_priors(features, weights))
    ranking = Ranking(spectrum, posterior)
    if ranking.functions[0].changed:
        other = Ranking(spectrum, barinel(bits, passes, line_priors(features, without_diff(weights))))
        result = replace(result, alternative=alternative_to(ranking.functions[0], other.functions))

    lines = ranking.likeliest_faults()
    ran = np.array([np.isin(lines, spectrum.lines_run_by(test)) for test in spectrum.explained])
    causes = []
    for line, tests in zip(lines, ran.T, strict=True):
        explained = tuple(failures[test] for test in np.flatnonzero(tests))
        causes.append(Cause(ranking.function_at(line), explained))
    order = np.argsort(~ran[:, 0], kind="stable")
    return replace(
        result,
        failures=tuple(failures[test] for test in order),
        files=ranking.files(),
        functions=ranking.functions,
        explanations=ranking.explanations(),
        faults=posterior.likeliest_size(),
        causes=tuple(causes),
        suspect_commits=ranking.commits(commits),
        next_tests=next_tests(trace.tests, spectrum, posterior.fault_probabilities()),
        truncated=posterior.truncated or is_sample,
    )


def _with_hangs_as_failures(trace: Trace) -> Trace:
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


def _describe(test: TestResult, spectrum: Spectrum, changes: Changes, unknown: frozenset[str]) -> Failure:
    """Relate a failed test to the diff. `unknown` are the changed files whose changed lines are not known."""
    index = spectrum.index
    ran = spectrum.ids_run_by(test)
    functions = index.function_of(ran)
    # A function is changed as a whole, but the lines of a module have little to do with each other.
    in_changed_function = np.isin(functions, spectrum.changed_functions) & ~index.is_module[functions]
    ran_changed = ran[in_changed_function | np.isin(ran, spectrum.changed)]

    ran_change: bool | None = len(spectrum.source_among(ran_changed)) > 0
    if not ran_change and not unknown.isdisjoint(test.lines.paths):
        ran_change = None

    if test.parts.file in test.lines.paths:
        changed = [index.functions[number] for number in np.unique(index.function_of(ran_changed))]
        is_changed = _is_test_among(test, changed, index.functions)
    else:  # Its own lines were not recorded, so a change anywhere in its file may be to the test.
        is_changed = test.parts.file in changes

    place = None
    if test.traceback:
        place = test.traceback[-1].path, test.traceback[-1].line
    return Failure(
        id=test.id,
        exception=test.exception,
        place=place,
        folder=test.folder,
        runner=test.runner,
        is_measured=test.is_measured,
        ran_change=ran_change,
        is_changed=is_changed,
    )


def _is_test_among(test: TestResult, changed: Sequence[Function], functions: Sequence[Function]) -> bool:
    """Return whether one of the `changed` functions is the test itself, and not a fixture or a helper."""
    parts = test.parts
    if any(is_named_after(function, parts) for function in changed):
        return True
    in_its_file = [function.name for function in changed if function.path == parts.file]
    if not in_its_file:
        return False
    if MODULE in in_its_file:
        return True
    # Where a test is an anonymous function, as in JavaScript, any function of its file may be the test.
    paths = set(test.lines.paths)
    return not any(function.path in paths and is_named_after(function, parts) for function in functions)
