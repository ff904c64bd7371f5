"""What a failed run and its diff say, before any weights are applied. The fitting benchmark uses it too."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from kcojit.arrays import Floats
from kcojit.diagnosis.authorship import attribute
from kcojit.diagnosis.barinel import Bits, Posterior, Tempering, barinel
from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.other_causes import OtherCauses, find_other_causes
from kcojit.diagnosis.priors import PriorFeatures, Weights, line_priors, prior_features
from kcojit.diagnosis.result import Failure
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.diagnosis.suite import Overrides, is_named_after
from kcojit.git.diffs import Changes, Diff
from kcojit.traces.reruns import StaleUse
from kcojit.traces.trace import MODULE, Function, TestResult, Trace

MAX_INDEPENDENT_FAILURES = 5


class Evidence:
    """The spectrum of a trace with at least one failed test, and the features of its suspects."""

    def __init__(
        self,
        trace: Trace,
        diff: Diff | None,
        file_priors: Mapping[str, float],
        overrides: Overrides,
        stale_uses: Sequence[StaleUse],
    ) -> None:
        self._diff = diff or Diff({}, "")
        self._file_priors = file_priors
        self._stale_uses = stale_uses
        self.commits = attribute(self._diff)

        changes = self._diff.changed_lines()
        index = LineIndex(trace)
        self.spectrum = Spectrum(trace, index, index.ids_of(changes), overrides)
        unknown = self._diff.unknown
        self.failures = [_describe(test, self.spectrum, changes, unknown) for test in self.spectrum.explained]
        self.unexplained = [
            _describe(test, self.spectrum, changes, unknown) for test in self.spectrum.unexplained
        ]

    @cached_property
    def features(self) -> PriorFeatures[Floats]:
        return prior_features(self.spectrum, self._diff, self.commits, self._file_priors, self._stale_uses)

    @property
    def redundancy(self) -> float:
        """How many times over the run has enough failures. Many failures mostly repeat one observation."""
        return max(len(self.failures) / MAX_INDEPENDENT_FAILURES, 1)

    @property
    def is_diff_among_suspects(self) -> bool:
        return bool(self.features.changed.any() or self.features.changed_at_import.any())

    def posterior(self, weights: Weights) -> Posterior:
        """Return the posterior of the suspect lines. It needs at least one of `failures`."""
        bits, is_sample = self._failure_bits
        tempering = Tempering(self.redundancy, weights.tempering)
        priors = line_priors(self.features, weights.lines)
        posterior = barinel(bits, self.spectrum.effective_passes(), priors, tempering)
        return replace(posterior, truncated=posterior.truncated or is_sample)

    def other_causes(self, posterior: Posterior | None) -> OtherCauses:
        """Return the causes outside the traced source. `posterior` is None if no failure ran any source."""
        unrelated = 1.0
        if posterior:
            features = self.features
            is_related = (features.changed + features.changed_at_import + features.stale_use) > 0
            probabilities = posterior.fault_probabilities()
            unrelated = probabilities[~is_related].sum() / probabilities.sum()
        return find_other_causes(self._diff, self.spectrum, self.failures + self.unexplained, unrelated)

    @cached_property
    def _failure_bits(self) -> tuple[Bits, bool]:
        return self.spectrum.failure_bits()


def _describe(test: TestResult, spectrum: Spectrum, changes: Changes, unknown: frozenset[str]) -> Failure:
    """Relate a failed test to the diff. `unknown` are the changed files whose changed lines are not known."""
    index = spectrum.index
    ran_changed = spectrum.changes_run_by(test)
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
