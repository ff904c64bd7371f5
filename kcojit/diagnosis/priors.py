"""The prior: how likely each line is to be faulty, before the test results count."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from kcojit.arrays import Floats
from kcojit.diagnosis.authorship import CommitLines
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.traces.trace import TestResult

MAX_ODDS = 1 / 9  # The customary prior of 0.1, which only a handful of lines could each have.
MAX_SHARED_WORDS = 3  # So that a long name cannot outweigh the test results.
MIN_FILE_PRIOR = 0.05  # A random forest often predicts exactly 0.
MIN_RISK = 0.005

_NEIGHBOUR_SHARE = 0.5  # A line next to a change that no failing test ran counts as half changed.
_WORD = re.compile("<[a-z]+>|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STEM_LENGTH = 6  # So that "validate" matches "validators".
_STOP_WORDS = {"", "test", "init", "<local", "<modul"}

T = TypeVar("T")


class PriorFeatures(NamedTuple, Generic[T]):
    """The features of the suspect lines, each of shape (lines,), or one weight for each feature."""

    changed: T
    changed_at_import: T
    at_import: T  # The line ran at import and is not changed.
    shared_words: T  # Between the names of its function and of the failing tests.
    history: T  # The prior of its file.
    risk: T  # The risk of the commit that changed it.


Weights = PriorFeatures[float]

# As benchmarks/diagnosis_accuracy.py fits them, on diffs that always hold the fault.
FITTED = Weights(changed=17.8, changed_at_import=13.5, at_import=-1.5, shared_words=2, history=1, risk=0.5)
# Plain Barinel, which does not suspect a line that no test ran.
UNIFORM = Weights(changed=0, changed_at_import=0, at_import=-20.0, shared_words=0, history=0, risk=0)


def prior_features(
    spectrum: Spectrum, file_priors: Mapping[str, float], commits: Sequence[CommitLines]
) -> PriorFeatures[Floats]:
    index = spectrum.index
    at_import = spectrum.at_import
    changed = np.isin(spectrum.ids, spectrum.changed)
    is_neighbour = np.isin(spectrum.ids, index.neighbours(spectrum.changed, spectrum.ids))
    return PriorFeatures(
        changed=np.where(changed, 1, _NEIGHBOUR_SHARE * is_neighbour) * ~at_import,
        changed_at_import=1.0 * (changed & at_import),
        at_import=1.0 * (~changed & at_import),
        shared_words=_shared_words(spectrum),
        history=_history(index.paths, file_priors)[index.file_of(spectrum.ids)],
        risk=_risk(spectrum, commits),
    )


def line_priors(features: PriorFeatures[Floats], weights: Weights) -> Floats:
    """Return each line's prior, scaled so that about one fault is expected among all of them."""
    log_odds = np.dot(weights, features)
    odds: Floats = np.exp(log_odds - log_odds.max())
    odds *= min(1 / odds.sum(), MAX_ODDS)
    return odds / (1 + odds)


def _shared_words(spectrum: Spectrum) -> Floats:
    """Count the words that each line's function and file share with a failing test's name, on average.

    A word counts for less the more passing tests have it too, and for nothing if they all do.
    """
    in_failed = _word_frequencies(spectrum.explained)
    in_passed = _word_frequencies(spectrum.passed)
    numbers, function_of_line = np.unique(spectrum.index.function_of(spectrum.ids), return_inverse=True)
    counts = []
    for number in numbers:
        function = spectrum.index.functions[number]
        shared = _words(function.path, [function.name]) & in_failed.keys()
        counts.append(math.fsum(in_failed[word] * (1 - in_passed.get(word, 0)) for word in shared))
    return np.array(counts).clip(max=MAX_SHARED_WORDS)[function_of_line]


def _word_frequencies(tests: Sequence[TestResult]) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for test in tests:
        counts.update(_words(test.parts.file, test.parts.names))
    return {word: count / len(tests) for word, count in counts.items()}


def _words(path: str, names: Sequence[str]) -> set[str]:
    words = _WORD.findall(" ".join([PurePosixPath(path).stem, *names]))
    return {word.lower().rstrip("s")[:_STEM_LENGTH] for word in words} - _STOP_WORDS


def _history(paths: Sequence[str], priors: Mapping[str, float]) -> Floats:
    """Return the log of each file's prior. A file too new to have one is like the files that get fixed."""
    known = np.array([priors[path] for path in paths if path in priors])
    default = 0.0
    if len(known):
        default = np.average(known, weights=known + MIN_FILE_PRIOR)
    return np.array([math.log(priors.get(path, default) + MIN_FILE_PRIOR) for path in paths])


def _risk(spectrum: Spectrum, commits: Sequence[CommitLines]) -> Floats:
    """Return the log of the risk per line of the commit that changed each line, relative to the branch's."""
    scored = []
    for commit, changes in commits:
        lines = spectrum.source_among(spectrum.index.ids_of(changes))
        if commit.risk is not None and len(lines):
            scored.append((max(commit.risk, MIN_RISK), lines))

    feature = np.zeros(len(spectrum.ids))
    if scored:
        average = sum(risk for risk, _ in scored) / sum(len(lines) for _, lines in scored)
        for risk, lines in scored:
            feature[np.isin(spectrum.ids, lines)] = np.log(risk / len(lines) / average)
    return feature
