"""Parting the failures among the faults, and the blame among a branch's commits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kcojit.arrays import Integers
from kcojit.diagnosis.authorship import Contribution
from kcojit.diagnosis.barinel import Posterior
from kcojit.diagnosis.changes import beside, with_statements
from kcojit.diagnosis.layout import Layout
from kcojit.diagnosis.ranking import chance_of_fault
from kcojit.diagnosis.result import Culprit
from kcojit.diagnosis.spectrum import Spectrum

MAX_CAUSES = 20


def likeliest_faults(posterior: Posterior, function_of: Integers, faults: int) -> list[int]:
    """One diagnosis of that size: each line is the best of the likeliest function, given those before."""
    lines: list[int] = []
    taken: set[int] = set()
    for _ in range(min(faults, MAX_CAUSES)):
        kept = [
            number
            for number, diagnosis in enumerate(posterior.diagnoses)
            if len(diagnosis) == faults and taken.issubset(diagnosis)
        ]
        diagnoses = [posterior.diagnoses[number] for number in kept]
        health = replace(posterior, diagnoses=diagnoses, probabilities=posterior.probabilities[kept]).health()
        health[np.isin(posterior.group, list(taken))] = 0
        function = np.bincount(function_of, health).argmax()
        lines.append(int((health * (function_of == function)).argmax()))
        taken.add(int(posterior.group[lines[-1]]))
    return lines


def culprits(
    commits: Sequence[Contribution], posterior: Posterior, layout: Layout, spectrum: Spectrum
) -> tuple[Culprit, ...]:
    """Each commit with the chance that a line which it changed last is faulty, the likeliest first."""
    if not commits:
        return ()
    changes = [layout.keys_of(commit.changes) for commit in commits]
    author = np.full(len(spectrum.keys), len(commits))
    # The more direct claim to a line overrides the others.
    for claims in (
        [beside(keys, spectrum.keys, layout) for keys in changes],
        [with_statements(keys, spectrum.imported, layout) for keys in changes],
        changes,
    ):
        for number, keys in enumerate(claims):
            author[np.isin(spectrum.keys, keys)] = number
    chances = chance_of_fault(posterior, author, len(commits) + 1)[:-1].tolist()
    found = (Culprit(each.id, each.subject, chance) for each, chance in zip(commits, chances, strict=True))
    return tuple(sorted(found, key=lambda culprit: -culprit.probability))
