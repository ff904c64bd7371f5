"""From a trace, and perhaps a diff and file priors, to ranked suspects."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kcojit.diagnosis.authorship import CommitChanges
from kcojit.diagnosis.barinel import Posterior, barinel
from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.planner import next_tests
from kcojit.diagnosis.priors import FITTED, Weights, line_priors, prior_features
from kcojit.diagnosis.ranking import (
    Ranking,
    alternative_to,
    explanations,
    likeliest_faults,
    suspect_commits,
    without_diff,
)
from kcojit.diagnosis.result import Cause, Diagnosis, Failure
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.diagnosis.suite import NO_OVERRIDES, Overrides
from kcojit.git.diffs import Changes
from kcojit.traces.trace import MODULE, Function, TestResult, Trace


def describe(
    test: TestResult, line_index: LineIndex, spectrum: Spectrum, changes: Changes, unknown: Set[str]
) -> Failure:
    """`unknown` are the changed files whose changed lines are not known."""
    keys = spectrum.keys_of(test)
    functions = line_index.function_of(keys)
    # A function is changed as a whole, but the lines of a module have little to do with each other.
    in_changed = np.isin(functions, spectrum.changed_functions) & ~line_index.is_module[functions]
    touched = keys[in_changed | np.isin(keys, spectrum.changed)]

    ran_change: bool | None = len(spectrum.source_among(touched)) > 0
    if not ran_change and not unknown.isdisjoint(test.lines.paths):
        ran_change = None

    home = test.id.partition("::")[0]
    if home in test.lines.paths:
        changed = [line_index.functions[number] for number in np.unique(line_index.function_of(touched))]
        is_changed = any(_is_body_of(test, function) for function in changed)
    else:  # Its own lines were not recorded, so a change anywhere in its file may be to the test.
        is_changed = home in changes

    return Failure(
        id=test.id,
        exception=test.exception,
        place=(test.traceback[-1].path, test.traceback[-1].line) if test.traceback else None,
        folder=test.folder,
        runner=test.runner,
        is_measured=test.is_measured,
        ran_change=ran_change,
        is_changed=is_changed,
    )


def _is_body_of(test: TestResult, function: Function) -> bool:
    """Whether a function that the test ran is the test itself, and not a fixture or a helper."""
    path, *names = test.id.split("::")
    if function.name == MODULE or not path.endswith(".py"):
        return function.path == path
    if not names:
        return False
    # By its last name alone, since the test may be inherited from a class in another file.
    own_name = function.name.partition(".<locals>")[0].rpartition(".")[2]
    test_name = names[-1].partition("[")[0]
    if test_name.endswith("*"):  # A library added a value to the name.
        return test_name.startswith(own_name)
    return test_name == own_name


class Diff(NamedTuple):
    changes: Changes  # Numbered as in the tested source.
    name: str  # For a sentence: "the changes since main".
    commits: Sequence[CommitChanges] = ()  # Oldest first.
    unknown: frozenset[str] = frozenset()  # Changed files whose changed lines are not known.


def diagnose(
    trace: Trace,
    diff: Diff | None = None,
    file_priors: Mapping[str, float] | None = None,
    weights: Weights = FITTED,
    overrides: Overrides = NO_OVERRIDES,
) -> Diagnosis:
    changes, _, commits, unknown = diff or Diff({}, "")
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
    line_index = LineIndex(trace)
    spectrum = Spectrum(trace, line_index, line_index.keys_of(changes), overrides)
    unexplained = tuple(
        describe(test, line_index, spectrum, changes, unknown) for test in spectrum.unexplained
    )
    result = replace(result, unexplained=unexplained, unknown_changes=unknown)
    if not spectrum.explained:
        return result

    bits, is_sample = spectrum.failure_bits()
    features, passes = (
        prior_features(line_index, spectrum, file_priors or {}, commits),
        spectrum.passes_that_count(),
    )

    def weigh(weights: Weights) -> Posterior:
        return barinel(bits, passes, line_priors(features, weights))

    posterior = weigh(weights)
    ranking = Ranking(line_index, spectrum, posterior)
    if (best := ranking.functions[0]).changed:
        ranked_without_diff = Ranking(line_index, spectrum, weigh(without_diff(weights)))
        result = replace(result, alternative=alternative_to(best, ranked_without_diff.functions))
    faults = int(np.bincount([*map(len, posterior.diagnoses)], posterior.probabilities).argmax())
    lines = likeliest_faults(posterior, line_index.function_of(spectrum.keys), faults)

    failures = [describe(test, line_index, spectrum, changes, unknown) for test in spectrum.explained]
    ran = np.array([np.isin(lines, spectrum.lines_run_by(test)) for test in spectrum.explained])
    causes = tuple(
        Cause(ranking.function_at(line), tuple(failures[test] for test in np.flatnonzero(tests)))
        for line, tests in zip(lines, ran.T, strict=True)
    )
    return replace(
        result,
        failures=tuple(failures[test] for test in np.argsort(~ran[:, 0], kind="stable")),
        files=ranking.files(),
        functions=ranking.functions,
        explanations=explanations(posterior, line_index.file_of(spectrum.keys), line_index.paths),
        faults=faults,
        causes=causes,
        suspect_commits=suspect_commits(commits, posterior, line_index, spectrum),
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
        is_hang = test.outcome == "unfinished" and bool(test.lines.paths)
        tests.append(replace(test, outcome="failed") if is_hang else test)
    return replace(trace, tests=tests)
