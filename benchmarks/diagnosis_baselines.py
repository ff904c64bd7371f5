"""Simpler ways to rank a bug's files and functions."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from diagnosis_cases import Case, Hits, is_first, name_of

from kcojit.arrays import Floats
from kcojit.diagnosis.barinel import barinel, fit_alone
from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.traces.trace import Lines


def baselines(case: Case) -> dict[str, Hits]:
    """Return the hits of each method."""
    assert case.diff
    line_index = LineIndex(case.trace)
    spectrum = Spectrum(replace(case.trace, import_lines=Lines()), line_index, line_index.ids_of({}))
    ids, failing, passing = spectrum.ids, spectrum.failing.lines, spectrum.passing.lines
    functions = [line_index.functions[number] for number in line_index.function_of(ids)]

    def hits(scores: Floats, combine: Callable[[Iterable[float]], float] = max) -> Hits:
        by_file, by_function = defaultdict(list), defaultdict(list)
        for function, score in zip(functions, scores.tolist(), strict=True):
            by_file[function.path].append(score)
            by_function[name_of(function)].append(score)
        return (
            is_first(((name, combine(each)) for name, each in by_file.items()), case.files),
            is_first(((name, combine(each)) for name, each in by_function.items()), case.functions),
        )

    def on_files(priors: dict[str, float]) -> Hits:
        """The published design. Every function of a file gets the file's score."""
        files, file_of = np.unique(line_index.file_of(ids), return_inverse=True)
        of_lines, _ = spectrum.failure_bits()
        bits = np.zeros((len(files), of_lines.shape[1]), np.uint8)
        np.bitwise_or.at(bits, file_of, of_lines)
        chances = np.array([priors.get(line_index.paths[file], 0.1) for file in files]).clip(0.01, 0.99)
        return hits(barinel(bits, spectrum.passing.files[files], chances).fault_probabilities()[file_of])

    in_traceback = np.zeros(len(ids))
    for test in spectrum.explained:
        for height, frame in enumerate(reversed(test.traceback), 1):
            here = np.isin(ids, line_index.ids_of({frame.path: [frame.line]}))
            in_traceback = np.maximum(in_traceback, here / height)
    changed = np.isin(ids, line_index.ids_of(case.diff.changed_lines()))
    ochiai = failing / np.sqrt(failing + passing)
    dstar = failing**2 / (passing + len(spectrum.explained) - failing + 1e-6)
    likelihood = np.exp(fit_alone(failing, passing))
    alone = likelihood * (failing == failing.max())
    return {
        "no diff: traceback order": hits(in_traceback),
        "no diff: Barinel on files": on_files({}),
        "no diff: Barinel on files, learned priors": on_files(case.priors),
        "no diff: Ochiai, best line": hits(ochiai),
        "no diff: DStar, best line": hits(dstar),
        "no diff: single-fault Barinel, summed": hits(alone, sum),
        "diff: Ochiai, best changed line": hits(ochiai * changed),
        "diff: DStar, best changed line": hits(dstar * changed),
        "diff: single-fault Barinel, changed lines only": hits(
            likelihood * changed * (failing == (failing * changed).max()), sum
        ),
        "diff: single-fault Barinel, changed lines x100": hits(alone * np.where(changed, 100, 1), sum),
    }
