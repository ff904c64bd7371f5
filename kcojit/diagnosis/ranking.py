"""From the posterior of lines to ranked functions, files and commits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from kcojit.arrays import Floats, Integers
from kcojit.diagnosis.authorship import CommitChanges
from kcojit.diagnosis.barinel import Posterior
from kcojit.diagnosis.line_index import LineIndex, beside, with_statements
from kcojit.diagnosis.priors import Weights
from kcojit.diagnosis.result import FLAT_BELOW, Explanation, Suspect, SuspectCommit, TestCounts
from kcojit.diagnosis.spectrum import Spectrum

SMALLEST = 1e-5  # Sets of several files multiply, so the less likely ones go unlisted.
_DIGITS = 12  # Beyond these, sums differ by their order alone.
_CHUNK = 1_000


def chance_of_fault(posterior: Posterior, unit_of: Integers, units: int) -> Floats:
    """For each function or file, the sum over its lines, except that two faults in one count once."""
    innocence = _shares(posterior, unit_of, units)
    innocence.data = np.log1p(-np.minimum(innocence.data, 1 - 1e-15))
    total = np.zeros(units)
    for start in range(0, len(posterior.diagnoses), _CHUNK):
        diagnoses = posterior.diagnoses[start : start + _CHUNK]
        groups, ends = np.concatenate(diagnoses), np.cumsum([0, *map(len, diagnoses)])
        members = csr_array((np.ones(len(groups)), groups, ends), (len(diagnoses), innocence.shape[0]))
        guilt = members @ innocence
        guilt.data = -np.expm1(guilt.data)
        total += guilt.T @ posterior.probabilities[start : start + _CHUNK]
    return np.array([settled(chance) for chance in total.tolist()])


def explanations(posterior: Posterior, file_of: Integers, paths: Sequence[str]) -> tuple[Explanation, ...]:
    """The posterior of each set of files, best first."""
    shares = _shares(posterior, file_of, len(paths))
    spread = {}  # For each group, its files by their share.
    for group in {group for diagnosis in posterior.diagnoses for group in diagnosis}:
        row = slice(*shares.indptr[group : group + 2])
        pairs = zip(shares.data[row].tolist(), shares.indices[row].tolist(), strict=True)
        spread[group] = sorted(pairs, reverse=True)

    totals: dict[frozenset[int], float] = defaultdict(float)
    best = posterior.probabilities.max()
    for diagnosis, probability in zip(posterior.diagnoses, posterior.probabilities.tolist(), strict=True):
        floor = SMALLEST if len(diagnosis) > 1 else 0
        if probability < min(floor, best):
            continue
        sets: dict[frozenset[int], float] = {frozenset(): probability}
        for group in diagnosis:
            sets = _extended(sets, spread[group], floor)
        for files, chance in sets.items():
            totals[files] += chance
    found = (
        Explanation(tuple(paths[file] for file in sorted(files)), settled(p)) for files, p in totals.items()
    )
    return tuple(sorted(found, key=lambda explanation: (-explanation.probability, explanation.files)))


def settled(probability: float) -> float:
    """Without rounding noise, so that equals tie and nothing exceeds 1."""
    return min(float(f"{probability:.{_DIGITS}g}"), 1.0)


def _shares(posterior: Posterior, unit_of: Integers, units: int) -> csr_array:
    """How each group's probability divides among the units."""
    return csr_array((posterior.share, (posterior.group, unit_of)), (posterior.group.max() + 1, units))


def _extended(
    sets: dict[frozenset[int], float], files: Sequence[tuple[float, int]], floor: float
) -> dict[frozenset[int], float]:
    """Each set with each file added, down to `floor`. A set always keeps its likeliest extension."""
    larger: dict[frozenset[int], float] = defaultdict(float)
    for members, chance in sets.items():
        for rank, (share, file) in enumerate(files):
            if rank and chance * share < floor:
                break
            larger[members | {file}] += chance * share
    return larger


LIKELY = 0.6  # A line is among a suspect's likeliest from this share of the best one's probability.


class Ranking:
    def __init__(self, line_index: LineIndex, spectrum: Spectrum, posterior: Posterior) -> None:
        self._line_index, self._spectrum, self._posterior = line_index, spectrum, posterior
        self._health = posterior.fault_probabilities()
        failing, passing = spectrum.failing.lines, spectrum.passing.lines
        # Ochiai orders what Barinel leaves equal, such as the lines that are in no diagnosis.
        self._ochiai = failing / np.sqrt(failing + passing)
        self._lines = np.lexsort((-self._ochiai, -self._health))  # Best first.

        places = [(span.path, span.name, max(span.first, 1)) for span in line_index.functions]
        tallies = spectrum.failing.functions, spectrum.passing.functions
        self._function_of = line_index.function_of(spectrum.keys)
        self._functions = self._ranked(places, self._function_of, spectrum.changed_functions, *tallies)
        self.functions = tuple(self._functions.values())

    def files(self) -> tuple[Suspect, ...]:
        line_index, spectrum = self._line_index, self._spectrum
        places = [(path, "", 1) for path in line_index.paths]
        tallies = spectrum.failing.files, spectrum.passing.files
        ranked = self._ranked(
            places, line_index.file_of(spectrum.keys), line_index.file_of(spectrum.changed), *tallies
        )
        return tuple(ranked.values())

    def function_at(self, line: int) -> Suspect:
        """The function of one of the spectrum's lines, pointing at that line alone."""
        function = self._functions[self._function_of[line]]
        number = int(self._line_index.line_of(self._spectrum.keys)[line])
        return replace(function, lines=(number,))

    def _ranked(
        self,
        places: list[tuple[str, str, int]],
        unit_of: Integers,
        changed_units: Integers,
        failing: Integers,
        passing: Integers,
    ) -> dict[int, Suspect]:
        """By unit, best first."""
        spectrum, health, ochiai = self._spectrum, self._health, self._ochiai
        chances = chance_of_fault(self._posterior, unit_of, len(places))
        changed = set(changed_units.tolist())
        numbers = self._line_index.line_of(spectrum.keys)
        by_unit = self._lines[np.argsort(unit_of[self._lines], kind="stable")]
        ranked = []
        for lines in np.split(by_unit, np.flatnonzero(np.diff(unit_of[by_unit])) + 1):
            best, unit = lines[0], int(unit_of[lines[0]])
            merit = health if health[best] else ochiai
            of_line = TestCounts(int(spectrum.failing.lines[best]), int(spectrum.passing.lines[best]))
            suspect = Suspect(
                *places[unit],
                probability=float(chances[unit]),
                # A line that ran at import is credited with tests that its function is not.
                evidence=TestCounts(
                    max(int(failing[unit]), of_line.failing), max(int(passing[unit]), of_line.passing)
                ),
                changed=unit in changed,
                lines=tuple(sorted(numbers[lines[merit[lines] >= LIKELY * merit[best]]].tolist())),
                line_evidence=of_line,
                at_import=bool(spectrum.at_import[best]),
            )
            ranked.append(((-suspect.probability, -ochiai[best], unit), suspect))
        return {unit: suspect for (_, _, unit), suspect in sorted(ranked)}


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
        health = replace(
            posterior, diagnoses=diagnoses, probabilities=posterior.probabilities[kept]
        ).fault_probabilities()
        health[np.isin(posterior.group, list(taken))] = 0
        function = np.bincount(function_of, health).argmax()
        lines.append(int((health * (function_of == function)).argmax()))
        taken.add(int(posterior.group[lines[-1]]))
    return lines


def suspect_commits(
    commits: Sequence[CommitChanges], posterior: Posterior, line_index: LineIndex, spectrum: Spectrum
) -> tuple[SuspectCommit, ...]:
    """Each commit with the chance that a line which it changed last is faulty, the likeliest first."""
    if not commits:
        return ()
    changes = [line_index.keys_of(commit.changes) for commit in commits]
    author = np.full(len(spectrum.keys), len(commits))
    # The more direct claim to a line overrides the others.
    for claims in (
        [beside(keys, spectrum.keys, line_index) for keys in changes],
        [with_statements(keys, spectrum.imported, line_index) for keys in changes],
        changes,
    ):
        for number, keys in enumerate(claims):
            author[np.isin(spectrum.keys, keys)] = number
    chances = chance_of_fault(posterior, author, len(commits) + 1)[:-1].tolist()
    found = (
        SuspectCommit(each.id, each.subject, chance) for each, chance in zip(commits, chances, strict=True)
    )
    return tuple(sorted(found, key=lambda suspect_commit: -suspect_commit.probability))


_ODDS = 100  # A lower bar would cast doubt on many a right answer.


def without_diff(weights: Weights) -> Weights:
    return weights._replace(changed=0, changed_at_import=weights.at_import, risk=0)


def alternative_to(best: Suspect, ranked_without_diff: Sequence[Suspect]) -> Suspect | None:
    """Return the unchanged function that leads the ranking without the diff, if `best` is far behind."""
    leader = ranked_without_diff[0]
    same = next(
        each
        for each in ranked_without_diff
        if (each.path, each.line, each.name) == (best.path, best.line, best.name)
    )
    is_clear = leader.probability >= max(FLAT_BELOW, _ODDS * same.probability)
    return leader if is_clear and not leader.changed else None
