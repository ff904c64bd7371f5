"""How likely each line is to be faulty, before the tests are heard: a weighted sum of clues, as log odds."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from kcojit.arrays import Floats

MAX_ODDS = 1 / 9  # The customary prior of 0.1, which only a handful of lines could each have.

T = TypeVar("T")


class Clues(NamedTuple, Generic[T]):
    changed: T
    changed_at_import: T
    at_import: T  # And not changed.
    shared_words: T  # Between the names of its function and of the failing tests.
    history: T  # Its file's prior.
    risk: T  # That of the commit that changed it.


Weights = Clues[float]

# As benchmarks/diagnosis_accuracy.py fits them, on diffs that always hold the fault.
FITTED = Weights(changed=17.8, changed_at_import=13.5, at_import=-1.5, shared_words=2, history=1, risk=0.5)
# Plain Barinel, to which a line that no test ran is all but unknown.
UNIFORM = Weights(changed=0, changed_at_import=0, at_import=-20.0, shared_words=0, history=0, risk=0)


def line_priors(clues: Clues[Floats], weights: Weights) -> Floats:
    """Priors that expect about one fault among all the suspects, so that a second must earn its place."""
    log_odds = np.dot(weights, clues)
    odds: Floats = np.exp(log_odds - log_odds.max())
    odds *= min(1 / odds.sum(), MAX_ODDS)
    return odds / (1 + odds)
