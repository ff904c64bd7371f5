"""From the posterior of lines to ranked functions, files and commits.

A *unit* is any of those three: a set of lines that is ranked as a whole.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from kcojit.arrays import Floats, Integers
from kcojit.diagnosis.authorship import CommitLines
from kcojit.diagnosis.barinel import Posterior
from kcojit.diagnosis.result import Explanation, Suspect, TestCounts
from kcojit.diagnosis.spectrum import Spectrum

MAX_CAUSES = 20
MIN_EXPLANATION = 1e-5  # There are very many sets of several files, so the less likely ones are not listed.
MIN_LINE_SHARE = 0.6  # A suspect's likeliest lines have at least this share of its best line's probability.

_DIGITS = 12  # Beyond these, sums differ by their order alone.
_CHUNK_SIZE = 1_000  # Diagnoses in memory at once.


class Ranking:
    """The posterior of a spectrum's lines, summed by function, by file and by commit."""

    def __init__(self, spectrum: Spectrum, posterior: Posterior, in_source: float) -> None:
        """`in_source` is the probability that the cause is among the spectrum's lines at all."""
        self._in_source = in_source
        self._spectrum = spectrum
        self._index = spectrum.index
        self._posterior = posterior
        self._line_probabilities = posterior.fault_probabilities()
        # Ochiai orders what Barinel leaves equal, such as the lines that are in no diagnosis.
        self._ochiai = spectrum.failing.lines / np.sqrt(spectrum.failing.lines + spectrum.passing.lines)
        self._best_lines_first = np.lexsort((-self._ochiai, -self._line_probabilities))
        self._function_of = self._index.function_of(spectrum.ids)
        self._file_of = self._index.file_of(spectrum.ids)

        self._functions = self._rank(
            places=[(each.path, each.name, max(each.first, 1)) for each in self._index.functions],
            unit_of=self._function_of,
            changed_units=spectrum.changed_functions,
            failing=spectrum.failing.functions,
            passing=spectrum.passing.functions,
        )
        self.functions = tuple(self._functions.values())

    def files(self) -> tuple[Suspect, ...]:
        files = self._rank(
            places=[(path, "", 1) for path in self._index.paths],
            unit_of=self._file_of,
            changed_units=self._index.file_of(self._spectrum.changed),
            failing=self._spectrum.failing.files,
            passing=self._spectrum.passing.files,
        )
        return tuple(files.values())

    def commit_probabilities(self, commits: Sequence[CommitLines]) -> Floats:
        """Return for each commit the probability that a line which it changed last is faulty."""
        spectrum = self._spectrum
        changes = [self._index.ids_of(lines) for _, lines in commits]
        neighbours = [self._index.neighbours(ids, spectrum.ids) for ids in changes]
        statements = [self._index.with_statements(ids, spectrum.imported) for ids in changes]
        commit_of = np.full(len(spectrum.ids), len(commits))  # The last unit is the lines of no commit.
        for claims in (neighbours, statements, changes):  # A more direct claim overrides the ones before.
            for number, ids in enumerate(claims):
                commit_of[np.isin(spectrum.ids, ids)] = number
        return self._unit_probabilities(commit_of, len(commits) + 1)[:-1]

    def explanations(self) -> list[Explanation]:
        """Return the posterior of each set of files."""
        posterior = self._posterior
        shares = self._shares(self._file_of, len(self._index.paths))
        files_of_group = {}  # Pairs of a share and a file, the largest share first.
        for group in set().union(*posterior.diagnoses):
            row = slice(*shares.indptr[group : group + 2])
            pairs = zip(shares.data[row].tolist(), shares.indices[row].tolist(), strict=True)
            files_of_group[group] = sorted(pairs, reverse=True)

        totals: dict[frozenset[int], float] = defaultdict(float)
        best = posterior.probabilities.max()
        for diagnosis, probability in zip(posterior.diagnoses, posterior.probabilities.tolist(), strict=True):
            minimum = MIN_EXPLANATION if len(diagnosis) > 1 else 0
            if probability < min(minimum, best):
                continue
            sets: dict[frozenset[int], float] = {frozenset(): probability}
            for group in diagnosis:
                sets = _extend_sets(sets, files_of_group[group], minimum)
            for files, share in sets.items():
                totals[files] += share

        explanations = []
        for files, total in totals.items():
            paths = tuple(self._index.paths[file] for file in sorted(files))
            explanations.append(Explanation(paths, rounded(self._in_source * total)))
        return explanations

    def likeliest_faults(self) -> list[int]:
        """Return the lines of one diagnosis of the likeliest size, as positions in the spectrum.

        Each is the best line of the likeliest function, given the lines before it.
        """
        posterior = self._posterior
        size = posterior.likeliest_size()
        lines: list[int] = []
        groups: set[int] = set()
        for _ in range(min(size, MAX_CAUSES)):
            matches = [
                len(diagnosis) == size and groups.issubset(diagnosis) for diagnosis in posterior.diagnoses
            ]
            given = replace(posterior, probabilities=posterior.probabilities * matches)
            probabilities = given.fault_probabilities()
            probabilities[np.isin(posterior.group, list(groups))] = 0
            function = np.bincount(self._function_of, probabilities).argmax()
            line = int((probabilities * (self._function_of == function)).argmax())
            lines.append(line)
            groups.add(int(posterior.group[line]))
        return lines

    def function_at(self, line: int) -> Suspect:
        """Return the function of one of the spectrum's lines, pointing at that line alone."""
        function = self._functions[self._function_of[line]]
        number = int(self._index.line_of(self._spectrum.ids)[line])
        return replace(function, lines=(number,))

    def _rank(
        self,
        places: list[tuple[str, str, int]],
        unit_of: Integers,
        changed_units: Integers,
        failing: Integers,
        passing: Integers,
    ) -> dict[int, Suspect]:
        """Return the suspects by unit, best first.

        `unit_of` has shape (lines,). `places`, `failing` and `passing` have an entry for each unit.
        """
        spectrum = self._spectrum
        probabilities = self._unit_probabilities(unit_of, len(places))
        changed = set(changed_units.tolist())
        numbers = self._index.line_of(spectrum.ids)
        by_unit = self._best_lines_first[np.argsort(unit_of[self._best_lines_first], kind="stable")]
        unit_starts = np.flatnonzero(np.diff(unit_of[by_unit])) + 1

        ranked = []
        for lines in np.split(by_unit, unit_starts):
            best = lines[0]
            unit = int(unit_of[best])
            scores = self._line_probabilities if self._line_probabilities[best] else self._ochiai
            likeliest = lines[scores[lines] >= MIN_LINE_SHARE * scores[best]]
            of_line = TestCounts(int(spectrum.failing.lines[best]), int(spectrum.passing.lines[best]))
            # A line that ran at import is credited with tests that its function is not.
            of_unit = TestCounts(
                max(int(failing[unit]), of_line.failing), max(int(passing[unit]), of_line.passing)
            )
            suspect = Suspect(
                *places[unit],
                probability=float(probabilities[unit]),
                evidence=of_unit,
                changed=unit in changed,
                lines=tuple(sorted(numbers[likeliest].tolist())),
                line_evidence=of_line,
                at_import=bool(spectrum.at_import[best]),
            )
            ranked.append((-suspect.probability, -self._ochiai[best], unit, suspect))
        return {unit: suspect for _, _, unit, suspect in sorted(ranked)}

    def _unit_probabilities(self, unit_of: Integers, units: int) -> Floats:
        """Return the probability that each unit holds a fault. Two faults in one unit count once."""
        posterior = self._posterior
        log_elsewhere = self._shares(unit_of, units)  # That a group's fault is outside a unit.
        log_elsewhere.data = np.log1p(-np.minimum(log_elsewhere.data, 1 - 1e-15))
        total = np.zeros(units)
        for start in range(0, len(posterior.diagnoses), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            diagnoses = posterior.diagnoses[chunk]
            groups = np.concatenate(diagnoses)
            row_ends = np.cumsum([0, *map(len, diagnoses)])
            shape = len(diagnoses), log_elsewhere.shape[0]
            members = csr_array((np.ones(len(groups)), groups, row_ends), shape)
            inside = members @ log_elsewhere  # Shape (diagnoses, units).
            inside.data = -np.expm1(inside.data)
            total += inside.T @ posterior.probabilities[chunk]
        return np.array([rounded(self._in_source * probability) for probability in total.tolist()])

    def _shares(self, unit_of: Integers, units: int) -> csr_array:
        """Return how each group's probability divides among the units, with shape (groups, units)."""
        posterior = self._posterior
        return csr_array((posterior.share, (posterior.group, unit_of)), (posterior.group.max() + 1, units))


def rounded(probability: float) -> float:
    """Remove floating-point noise, so that equal probabilities tie and none exceeds 1."""
    return min(float(f"{probability:.{_DIGITS}g}"), 1.0)


def _extend_sets(
    sets: dict[frozenset[int], float], files: Sequence[tuple[float, int]], minimum: float
) -> dict[frozenset[int], float]:
    """Add each file to each set, down to a `minimum` probability. A set always keeps its likeliest file."""
    extended: dict[frozenset[int], float] = defaultdict(float)
    for members, probability in sets.items():
        for rank, (share, file) in enumerate(files):
            if rank and probability * share < minimum:
                break
            extended[members | {file}] += probability * share
    return extended
