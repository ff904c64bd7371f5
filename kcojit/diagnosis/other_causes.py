"""The causes that Barinel cannot see: a changed file that is not traced source, or not this change at all.

Each is given log odds against a fault in the traced source, as a weighted sum of a few features.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from kcojit.arrays import Floats
from kcojit.diagnosis.result import Failure, Suspect, TestCounts
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.git.diffs import Diff
from kcojit.history.paths import FileKind, classify

MAX_LINES = 20  # Of a changed file's lines, a suspect lists the first ones.

_DOCUMENTATION_SUFFIXES = (".md", ".rst", ".adoc")


class CauseFeatures(NamedTuple):
    """The features of one cause, or one weight for each feature."""

    not_this_change: float = 0
    not_this_change_if_unrelated: float = 0
    # A changed file is of one of these four kinds.
    test_code: float = 0
    test_data: float = 0
    documentation: float = 0
    other_file: float = 0
    file_if_unrelated: float = 0
    own_test: float = 0  # The share of the failing tests whose own code the file changes.
    fixture: float = 0  # The share that ran another function which the file changes.


class OtherCauses(NamedTuple):
    """The candidates for one failed run: first "not this change", then each of `files`."""

    files: list[Suspect]  # Without their probabilities.
    features: Floats  # Shape (1 + files, features).
    offsets: Floats  # Shape (1 + files,). Files of one kind divide their odds among them.

    def probabilities(self, weights: CauseFeatures) -> Floats:
        """Return the probability of the traced source, then of each candidate."""
        probabilities: Floats = softmax([0, *(self.features @ weights + self.offsets)])
        return probabilities


def find_other_causes(
    diff: Diff, spectrum: Spectrum, failures: Sequence[Failure], unrelated: float
) -> OtherCauses:
    """`unrelated` is the probability, among the traced source, of lines that the diff has no part in."""
    index = spectrum.index
    source_paths = {index.functions[number].path for number in np.flatnonzero(spectrum.is_source)}
    file_numbers = {path: number for number, path in enumerate(index.paths)}
    own_tests, fixtures = _changed_test_code(spectrum, failures)
    changes = diff.changed_lines()

    files = []
    kinds = []
    rows = [CauseFeatures(not_this_change=1, not_this_change_if_unrelated=unrelated)]
    for path in sorted(diff.files.keys() - source_paths):
        counts = TestCounts(0, 0)
        if path in file_numbers:
            number = file_numbers[path]
            counts = TestCounts(int(spectrum.failing.files[number]), int(spectrum.passing.files[number]))
        lines = tuple(sorted(changes.get(path) or [1])[:MAX_LINES])
        files.append(Suspect(path, "", 1, 0, counts, True, lines, counts, at_import=False))

        kind = "test_code" if path in file_numbers else _kind_of_untraced(path)
        kinds.append(kind)
        rows.append(
            CauseFeatures(
                **{kind: 1},
                file_if_unrelated=unrelated,
                own_test=own_tests[path] / len(failures),
                fixture=fixtures[path] / len(failures),
            )
        )

    files_of_kind = Counter(kinds)
    offsets = [0.0]
    for file, kind in zip(files, kinds, strict=True):
        was_run = own_tests[file.path] or fixtures[file.path]
        offsets.append(0 if was_run else -math.log(files_of_kind[kind]))
    return OtherCauses(files, np.array(rows, float), np.array(offsets))


def _changed_test_code(spectrum: Spectrum, failures: Sequence[Failure]) -> tuple[Counter[str], Counter[str]]:
    """Count by file the failing tests that are changed there, and the others that ran changed code there."""
    index = spectrum.index
    changed_tests = {failure.id for failure in failures if failure.is_changed}
    own_tests: Counter[str] = Counter()
    fixtures: Counter[str] = Counter()
    for test in (*spectrum.explained, *spectrum.unexplained):
        paths = {index.paths[number] for number in np.unique(index.file_of(spectrum.changes_run_by(test)))}
        if test.id in changed_tests:
            own_tests[test.parts.file] += 1
            paths.discard(test.parts.file)
        fixtures.update(paths)
    return own_tests, fixtures


def _kind_of_untraced(path: str) -> str:
    if classify(path) is FileKind.TEST:
        return "test_data"
    if path.endswith(_DOCUMENTATION_SUFFIXES):
        return "documentation"
    return "other_file"
