"""A second opinion on changed code. The priors trust a diff, yet a change may only expose an older fault."""

from collections.abc import Sequence

from kcojit.diagnosis.priors import Weights
from kcojit.diagnosis.result import FLAT_BELOW, Suspect

_ODDS = 100  # A lower bar would cast doubt on many a right answer.


def without_diff(weights: Weights) -> Weights:
    return weights._replace(changed=0, changed_at_import=weights.at_import, risk=0)


def rival_of(best: Suspect, unswayed: Sequence[Suspect]) -> Suspect | None:
    """The unchanged function that leads `unswayed`, a ranking without the diff, if `best` is far behind."""
    leader = unswayed[0]
    same = next(
        each for each in unswayed if (each.path, each.line, each.name) == (best.path, best.line, best.name)
    )
    is_clear = leader.probability >= max(FLAT_BELOW, _ODDS * same.probability)
    return leader if is_clear and not leader.changed else None
