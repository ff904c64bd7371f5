"""Code that runs at import belongs to no test, so each line is credited to the tests that may depend on it.

Its *scope* is the narrowest of these that a failing test reached: the function of a signature, the class of
an attribute, the file. A changed file in which they ran nothing, such as one of constants, serves every test.
"""

import numpy as np

from kcojit.arrays import Flags, Integers
from kcojit.diagnosis.layout import Keys, Layout
from kcojit.diagnosis.likelihood import fit_alone, passes_that_fit


class ImportTime:
    def __init__(self, layout: Layout, imported: Keys, ran: Keys, changed: Keys) -> None:
        """`ran` are the lines of the failing tests, none of which is in `imported`."""
        self._layout, self._ran = layout, ran
        # Scopes are numbered: the functions, then the classes, then the files, then the whole project.
        numbers: dict[tuple[str, str], int] = {}
        owners = [(span.path, span.name.partition(".")[0]) for span in layout.functions]
        classes = [numbers.setdefault(owner, len(numbers)) for owner in owners]
        self._classes = len(classes) + np.array(classes, np.intp)
        self._first_file = len(classes) + len(numbers)
        self._project = self._first_file + len(layout.paths)
        self.scope_count = self._project + 1

        reached = self.reached(ran, layout.function_of(ran))
        functions, below = layout.function_of(imported), layout.next_function(imported)
        is_method = np.array(["." in span.name for span in layout.functions], bool)
        of_class, of_file = self._classes[below], self._first_file + layout.file_of(imported)
        is_loose = layout.is_module[functions]
        in_class = is_method[below] & reached[of_class]
        scopes = np.select(
            [~is_loose, in_class, reached[of_file]], [functions, of_class, of_file], self._project
        )
        keep = reached[scopes] & (np.isin(imported, changed) | (is_loose & reached[of_file]))
        self.keys: Keys = imported[keep]
        self.scopes: Integers = scopes[keep]

    def reached(self, keys: Keys, functions: Integers) -> Flags:
        """For each scope, whether a test that ran these lines, of these functions, depends on it."""
        reached = np.zeros(self.scope_count, bool)
        for scopes in self._scopes_of(keys, functions):
            reached[scopes] = True
        reached[self._project] = True
        return reached

    def passes_that_count(self, failing: Integers, passing: Integers) -> Integers:
        """`passing`, which counts tests for the lines that ran and then for these, with these ones lowered.

        Most tests in a scope never use a given constant. It acts through one of the scope's lines, nobody
        knows which, so it fits the verdicts as well as those lines do on average.
        """
        ran = len(self._ran)
        levels = (
            *self._scopes_of(self._ran, self._layout.function_of(self._ran)),
            np.full(ran, self._project),
        )
        scopes, lines = np.concatenate(levels), np.tile(np.arange(ran), len(levels))
        to_explain, total = np.zeros(self.scope_count, np.intp), np.full(self.scope_count, -np.inf)
        to_explain[self.scopes] = failing[ran:]
        able = failing[lines] == to_explain[scopes]
        np.logaddexp.at(total, scopes[able], fit_alone(failing[:ran], passing[:ran])[lines[able]])
        mean = total - np.log(np.bincount(scopes, minlength=self.scope_count).clip(1))
        lowered = passes_that_fit(mean[self.scopes], failing[ran:], at_most=passing[ran:])
        return np.concatenate([passing[:ran], lowered])

    def _scopes_of(self, keys: Keys, functions: Integers) -> tuple[Integers, ...]:
        return functions, self._classes[functions], self._first_file + self._layout.file_of(keys)
