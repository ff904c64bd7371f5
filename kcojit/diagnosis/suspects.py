"""Ranked functions and files, each with its evidence."""

from dataclasses import replace

import numpy as np

from kcojit.arrays import Integers
from kcojit.diagnosis.barinel import Posterior
from kcojit.diagnosis.layout import Layout
from kcojit.diagnosis.ranking import chance_of_fault
from kcojit.diagnosis.result import Evidence, Suspect
from kcojit.diagnosis.spectrum import Spectrum

LIKELY = 0.6  # A line is among a suspect's likeliest from this share of the best one's probability.


class Lineup:
    def __init__(self, layout: Layout, spectrum: Spectrum, posterior: Posterior) -> None:
        self._layout, self._spectrum, self._posterior = layout, spectrum, posterior
        self._health = posterior.health()
        failing, passing = spectrum.failing.lines, spectrum.passing.lines
        # Ochiai orders what Barinel leaves equal, such as the lines that are in no diagnosis.
        self._ochiai = failing / np.sqrt(failing + passing)
        self._lines = np.lexsort((-self._ochiai, -self._health))  # Best first.

        places = [(span.path, span.name, max(span.first, 1)) for span in layout.functions]
        tallies = spectrum.failing.functions, spectrum.passing.functions
        self._function_of = layout.function_of(spectrum.keys)
        self._functions = self._ranked(places, self._function_of, spectrum.changed_functions, *tallies)
        self.functions = tuple(self._functions.values())

    def files(self) -> tuple[Suspect, ...]:
        layout, spectrum = self._layout, self._spectrum
        places = [(path, "", 1) for path in layout.paths]
        tallies = spectrum.failing.files, spectrum.passing.files
        ranked = self._ranked(
            places, layout.file_of(spectrum.keys), layout.file_of(spectrum.changed), *tallies
        )
        return tuple(ranked.values())

    def function_at(self, line: int) -> Suspect:
        """The function of one of the spectrum's lines, pointing at that line alone."""
        function = self._functions[self._function_of[line]]
        number = int(self._layout.line_of(self._spectrum.keys)[line])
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
        numbers = self._layout.line_of(spectrum.keys)
        by_unit = self._lines[np.argsort(unit_of[self._lines], kind="stable")]
        ranked = []
        for lines in np.split(by_unit, np.flatnonzero(np.diff(unit_of[by_unit])) + 1):
            best, unit = lines[0], int(unit_of[lines[0]])
            merit = health if health[best] else ochiai
            of_line = Evidence(int(spectrum.failing.lines[best]), int(spectrum.passing.lines[best]))
            suspect = Suspect(
                *places[unit],
                probability=float(chances[unit]),
                # A line that ran at import is credited with tests that its function is not.
                evidence=Evidence(
                    max(int(failing[unit]), of_line.failing), max(int(passing[unit]), of_line.passing)
                ),
                changed=unit in changed,
                lines=tuple(sorted(numbers[lines[merit[lines] >= LIKELY * merit[best]]].tolist())),
                line_evidence=of_line,
                at_import=bool(spectrum.at_import[best]),
            )
            ranked.append(((-suspect.probability, -ochiai[best], unit), suspect))
        return {unit: suspect for (_, _, unit), suspect in sorted(ranked)}
