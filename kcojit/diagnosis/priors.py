"""The prior: how likely each line is to be faulty, before the test results count. And all the weights."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from kcojit.arrays import Flags, Floats
from kcojit.diagnosis.authorship import CommitLines
from kcojit.diagnosis.line_index import LineIds
from kcojit.diagnosis.other_causes import CauseFeatures
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.git.diffs import Changes, Diff, lines_of_edit
from kcojit.traces.reruns import StaleUse
from kcojit.traces.trace import TestResult

MAX_ODDS = 1 / 9  # The customary prior of 0.1, which only a handful of lines could each have.
MAX_SHARED_WORDS = 3  # So that a long name cannot outweigh the test results.
MIN_FILE_PRIOR = 0.05  # A random forest often predicts exactly 0.
MIN_RISK = 0.005

_NEIGHBOUR_SHARE = 0.5  # A line next to a change that no failing test ran counts as half changed.
_WORD = re.compile("<[a-z]+>|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STEM_LENGTH = 6  # So that "validate" matches "validators".
_STOP_WORDS = {"", "test", "init", "<local", "<modul"}
# A blank line, a comment, an import, or the start of a definition or of a docstring.
_DECLARATION = re.compile(rb'\s*($|#|//|"""|@|(import|from|class|def|async def) )')
# What is raised by code that uses something which is gone, or is not what it was.
_NAME_ERRORS = {
    "AttributeError",
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "NoSuchFieldError",
    "NoSuchMethodError",
    "ReferenceError",
    "TypeError",
    "UnboundLocalError",
}

T = TypeVar("T")


class PriorFeatures(NamedTuple, Generic[T]):
    """The features of the suspect lines, each of shape (lines,), or one weight for each feature."""

    changed: T  # A failing test ran the line, and it is changed.
    at_import: T  # The line ran only at import.
    changed_at_import: T  # It is also changed, and more than a declaration.
    name_error: T  # The share of the failing tests in which it raised one of _NAME_ERRORS.
    stale_use: T
    shared_words: T  # Between the names of its function and of the failing tests.
    history: T  # The prior of its file.
    risk: T  # The risk of the commit that changed it.


class Weights(NamedTuple):
    lines: PriorFeatures[float]
    tempering: float  # The exponent of `barinel.Tempering`.
    diff_misleads: float  # The weight of the posterior that ignores which lines changed.
    causes: CauseFeatures

    def without_diff(self) -> Self:
        return self._replace(lines=self.lines._replace(changed=0, changed_at_import=0, risk=0))


# As benchmarks/diagnosis_accuracy.py fits them. See docs/accuracy/ranking.md.
FITTED = Weights(
    PriorFeatures(
        changed=14.6,
        at_import=-1.5,
        changed_at_import=9.7,
        name_error=12.4,
        stale_use=7.4,
        shared_words=1.9,
        history=1,
        risk=0.4,
    ),
    tempering=0.86,
    diff_misleads=0.28,
    causes=CauseFeatures(
        not_this_change=-2,
        not_this_change_if_unrelated=2.1,
        test_code=-3.7,
        test_data=-1.5,
        documentation=-4.4,
        other_file=-3.1,
        file_if_unrelated=1.3,
        own_test=1.1,
        fixture=4.9,
    ),
)
# Plain Barinel, which does not suspect a line that no test ran.
UNIFORM = Weights(
    PriorFeatures[float](0, 0, 0, 0, 0, 0, 0, 0)._replace(at_import=-20),
    tempering=0,
    diff_misleads=0,
    causes=FITTED.causes,
)


def prior_features(
    spectrum: Spectrum,
    diff: Diff,
    commits: Sequence[CommitLines],
    file_priors: Mapping[str, float],
    stale_uses: Sequence[StaleUse],
) -> PriorFeatures[Floats]:
    index = spectrum.index
    # The commits add the lines that the branch changed and then set back.
    changed = np.concatenate([spectrum.changed, *(index.ids_of(lines) for _, lines in commits)])
    is_changed = np.isin(spectrum.ids, changed)
    is_neighbour = np.isin(spectrum.ids, index.neighbours(changed, spectrum.ids))
    stale_lines: Changes = {}
    for use in stale_uses:
        stale_lines.setdefault(use.path, set()).add(use.line)

    return PriorFeatures(
        changed=np.where(is_changed, 1, _NEIGHBOUR_SHARE * is_neighbour) * ~spectrum.at_import,
        at_import=1.0 * spectrum.at_import,
        changed_at_import=1.0 * (spectrum.at_import & _has_changed_value(spectrum, diff)),
        name_error=_name_errors(spectrum),
        stale_use=1.0 * np.isin(spectrum.ids, index.ids_of(stale_lines)),
        shared_words=_shared_words(spectrum),
        history=_history(index.paths, file_priors)[index.file_of(spectrum.ids)],
        risk=_risk(spectrum, commits),
    )


def line_priors(features: PriorFeatures[Floats], weights: PriorFeatures[float]) -> Floats:
    """Return each line's prior, scaled so that about one fault is expected among all of them."""
    log_odds = np.dot(weights, features)
    odds: Floats = np.exp(log_odds - log_odds.max())
    odds *= min(1 / odds.sum(), MAX_ODDS)
    return odds / (1 + odds)


def _has_changed_value(spectrum: Spectrum, diff: Diff) -> Flags:
    """Return for each line whether its statement changed, and is more than a declaration.

    Most diffs change some imports, and add definitions. Those lines run at import, but are rarely the fault.
    """
    code: Changes = {}
    declarations: Changes = {}
    for path, file in diff.files.items():
        for edit in file.edits:
            for number, text in enumerate(edit.added, edit.new_offset + 1):
                lines = declarations if _DECLARATION.match(text) else code
                lines.setdefault(path, set()).add(number)
            if not edit.added and not all(map(_DECLARATION.match, edit.removed)):
                code.setdefault(path, set()).update(lines_of_edit(edit))

    index = spectrum.index
    statements: LineIds = index.with_statements(index.ids_of(code), spectrum.imported)
    return np.isin(spectrum.ids, np.setdiff1d(statements, index.ids_of(declarations)))


def _name_errors(spectrum: Spectrum) -> Floats:
    raised_at: Counter[tuple[str, int]] = Counter()
    for test in spectrum.explained:
        if test.traceback and test.exception.rpartition(".")[2] in _NAME_ERRORS:
            raised_at[test.traceback[-1].path, test.traceback[-1].line] += 1

    feature = np.zeros(len(spectrum.ids))
    for (path, line), count in raised_at.items():
        feature[np.isin(spectrum.ids, spectrum.index.ids_of({path: [line]}))] = count / len(
            spectrum.explained
        )
    return feature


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
