"""How likely each line is to be faulty, before the test results count."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from math import fsum
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from kcojit.arrays import Floats
from kcojit.diagnosis.authorship import CommitChanges
from kcojit.diagnosis.line_index import LineIndex, beside
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.traces.trace import Function

MAX_ODDS = 1 / 9  # The customary prior of 0.1, which only a handful of lines could each have.

T = TypeVar("T")


class PriorFeatures(NamedTuple, Generic[T]):
    changed: T
    changed_at_import: T
    at_import: T  # And not changed.
    shared_words: T  # Between the names of its function and of the failing tests.
    history: T  # Its file's prior.
    risk: T  # That of the commit that changed it.


Weights = PriorFeatures[float]

# As benchmarks/diagnosis_accuracy.py fits them, on diffs that always hold the fault.
FITTED = Weights(changed=17.8, changed_at_import=13.5, at_import=-1.5, shared_words=2, history=1, risk=0.5)
# Plain Barinel, to which a line that no test ran is all but unknown.
UNIFORM = Weights(changed=0, changed_at_import=0, at_import=-20.0, shared_words=0, history=0, risk=0)


def line_priors(features: PriorFeatures[Floats], weights: Weights) -> Floats:
    """Priors that expect about one fault among all the suspects, so that a second must earn its place."""
    log_odds = np.dot(weights, features)
    odds: Floats = np.exp(log_odds - log_odds.max())
    odds *= min(1 / odds.sum(), MAX_ODDS)
    return odds / (1 + odds)


MAX_SHARED = 3  # A long name must not outshout the tests.

_WORD = re.compile("<[a-z]+>|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STEM_LENGTH = 6  # So that "validate" meets "validators".
_EMPTY_WORDS = {"", "test", "init", "<local", "<modul"}


def shared_words(functions: Sequence[Function], failed: Sequence[str], passed: Sequence[str]) -> Floats:
    """How many words each function's name and file share with a failing test's id, on average.

    A word counts for less the more passing tests have it too, and for nothing if they all do.
    """
    in_passed = _shares(passed)
    worth = {word: share * (1 - in_passed.get(word, 0)) for word, share in _shares(failed).items()}
    shared = [fsum(worth.get(word, 0) for word in _words(each.path, each.name)) for each in functions]
    return np.array(shared).clip(max=MAX_SHARED)


def _shares(ids: Sequence[str]) -> dict[str, float]:
    counts = Counter(word for id in ids for word in _words(*id.partition("[")[0].split("::")))
    return {word: count / len(ids) for word, count in counts.items()}


def _words(path: str, *names: str) -> set[str]:
    # An id from another language may have no path, and its dots are no suffix.
    words = _WORD.findall(" ".join([PurePosixPath(path).stem if names else path, *names]))
    return {word.lower().rstrip("s")[:_STEM_LENGTH] for word in words} - _EMPTY_WORDS


_BESIDE = 0.5  # A line next to a change that no failing test ran counts as half changed.
_MIN_PRIOR = 0.05  # A forest says 0 too readily.
_MIN_RISK = 0.005


def prior_features(
    line_index: LineIndex,
    spectrum: Spectrum,
    file_priors: Mapping[str, float],
    commits: Sequence[CommitChanges],
) -> PriorFeatures[Floats]:
    keys, at_import = spectrum.keys, spectrum.at_import
    changed = np.isin(keys, spectrum.changed)
    functions, function_of = np.unique(line_index.function_of(keys), return_inverse=True)
    failed, passed = ([test.id for test in tests] for tests in (spectrum.explained, spectrum.passed))
    words = shared_words([line_index.functions[each] for each in functions], failed, passed)
    is_beside = np.isin(keys, beside(spectrum.changed, keys, line_index))
    return PriorFeatures(
        changed=np.where(changed, 1, _BESIDE * is_beside) * ~at_import,
        changed_at_import=1.0 * (changed & at_import),
        at_import=1.0 * (~changed & at_import),
        shared_words=words[function_of],
        history=_history(line_index.paths, file_priors)[line_index.file_of(keys)],
        risk=_risk(line_index, spectrum, commits),
    )


def _history(paths: Sequence[str], priors: Mapping[str, float]) -> Floats:
    """The log of each file's prior. One too new to have any is taken to be like those that get fixed."""
    known = np.array([priors[path] for path in paths if path in priors])
    usual = np.average(known, weights=known + _MIN_PRIOR) if len(known) else 0.0
    return np.array([math.log(priors.get(path, usual) + _MIN_PRIOR) for path in paths])


def _risk(line_index: LineIndex, spectrum: Spectrum, commits: Sequence[CommitChanges]) -> Floats:
    """The log of the risk per line of the commit that changed a line, against the whole branch's."""
    scored = [
        (max(commit.risk, _MIN_RISK), lines)
        for commit in commits
        if commit.risk is not None and len(lines := spectrum.source_among(line_index.keys_of(commit.changes)))
    ]
    clue = np.zeros(len(spectrum.keys))
    usual = sum(risk for risk, _ in scored) / max(sum(len(lines) for _, lines in scored), 1)
    for risk, lines in scored:
        clue[np.isin(spectrum.keys, lines)] = np.log(risk / len(lines) / usual)
    return clue
