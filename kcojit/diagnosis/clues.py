"""What speaks for or against each suspect line, apart from the tests' verdicts."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kcojit.arrays import Floats
from kcojit.diagnosis.authorship import Contribution
from kcojit.diagnosis.changes import beside
from kcojit.diagnosis.layout import Layout
from kcojit.diagnosis.names import shared_words
from kcojit.diagnosis.priors import Clues
from kcojit.diagnosis.spectrum import Spectrum

_BESIDE = 0.5  # A line next to a change that no failing test ran counts as half changed.
_LEAST_PRIOR = 0.05  # A forest says 0 too readily.
_LEAST_RISK = 0.005


def gather_clues(
    layout: Layout, spectrum: Spectrum, file_priors: Mapping[str, float], commits: Sequence[Contribution]
) -> Clues[Floats]:
    keys, at_import = spectrum.keys, spectrum.at_import
    changed = np.isin(keys, spectrum.changed)
    functions, function_of = np.unique(layout.function_of(keys), return_inverse=True)
    failed, passed = ([test.id for test in tests] for tests in (spectrum.explained, spectrum.passed))
    words = shared_words([layout.functions[each] for each in functions], failed, passed)
    is_beside = np.isin(keys, beside(spectrum.changed, keys, layout))
    return Clues(
        changed=np.where(changed, 1, _BESIDE * is_beside) * ~at_import,
        changed_at_import=1.0 * (changed & at_import),
        at_import=1.0 * (~changed & at_import),
        shared_words=words[function_of],
        history=_history(layout.paths, file_priors)[layout.file_of(keys)],
        risk=_risk(layout, spectrum, commits),
    )


def _history(paths: Sequence[str], priors: Mapping[str, float]) -> Floats:
    """The log of each file's prior. One too new to have any is taken to be like those that get fixed."""
    known = np.array([priors[path] for path in paths if path in priors])
    usual = np.average(known, weights=known + _LEAST_PRIOR) if len(known) else 0.0
    return np.array([math.log(priors.get(path, usual) + _LEAST_PRIOR) for path in paths])


def _risk(layout: Layout, spectrum: Spectrum, commits: Sequence[Contribution]) -> Floats:
    """The log of the risk per line of the commit that changed a line, against the whole branch's."""
    scored = [
        (max(commit.risk, _LEAST_RISK), lines)
        for commit in commits
        if commit.risk is not None and len(lines := spectrum.source_among(layout.keys_of(commit.changes)))
    ]
    clue = np.zeros(len(spectrum.keys))
    usual = sum(risk for risk, _ in scored) / max(sum(len(lines) for _, lines in scored), 1)
    for risk, lines in scored:
        clue[np.isin(spectrum.keys, lines)] = np.log(risk / len(lines) / usual)
    return clue
