"""STACCATO (Abreu and van Gemund, SARA 2009): minimal hitting sets, the likeliest first.

A component is a bit mask of the conflicts that it hits. The paper's depth-first order would spend the whole
budget on variations of its first choice, so branches are taken in order of their summed ranks instead.
"""

import heapq
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count
from math import sqrt
from operator import or_
from typing import NamedTuple

MAX_MEMBERS = 6_000  # Over all sets of two or more.
MAX_STEPS = 1_000_000  # A step is one look at a component.


class HittingSets(NamedTuple):
    sets: Sequence[tuple[int, ...]]
    truncated: bool


class _Branch(NamedTuple):
    chosen: tuple[int, ...]
    sole_hits: list[int]  # For each chosen component, the conflicts that no other hits.
    unhit: int
    ranked: list[int]  # The components that may still be chosen.
    useful: int  # From this rank on, those that remain cannot hit everything.


def staccato(hits: Sequence[int], passes: Sequence[int], weights: Sequence[float]) -> HittingSets:
    """Return the minimal sets of components that hit every conflict. Sets of one are never cut.

    Components are tried by their Ochiai score on the conflicts still unhit, times their weight.
    """

    def branch(chosen: tuple[int, ...], sole_hits: list[int], unhit: int, pool: Iterable[int]) -> _Branch:
        scores = {}
        for component in pool:
            failures = (hits[component] & unhit).bit_count()
            if failures:
                scores[component] = weights[component] * failures / sqrt(failures + passes[component])
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)

        missed = unhit
        for rank in reversed(range(len(ranked))):
            missed &= ~hits[ranked[rank]]
            if not missed:
                return _Branch(chosen, sole_hits, unhit, ranked, useful=rank + 1)
        return _Branch(chosen, sole_hits, unhit, ranked, useful=0)

    conflicts = reduce(or_, hits, 0)
    singles = []
    others = []
    for component, hit in enumerate(hits):
        if hit == conflicts:
            singles.append((component,))
        else:
            others.append(component)
    root = branch((), [], conflicts, others)
    if not root.useful:
        return HittingSets(singles, truncated=False)

    found = {_greedy_set(root.ranked, hits): None}  # So that there is an answer on any budget.
    tiebreak = count(0, -1)
    queue = [(0, next(tiebreak), root, 0)]
    members = steps = 0
    while queue and members < MAX_MEMBERS and steps < MAX_STEPS:
        cost, _, parent, rank = heapq.heappop(queue)
        if rank + 1 < parent.useful:
            heapq.heappush(queue, (cost + 1, next(tiebreak), parent, rank + 1))
        component = parent.ranked[rank]
        hit = hits[component]
        sole_hits = [sole & ~hit for sole in parent.sole_hits]
        sole_hits.append(parent.unhit & hit)
        steps += 10 + len(sole_hits)
        if not all(sole_hits):  # The set would not be minimal.
            continue

        chosen = (*parent.chosen, component)
        unhit = parent.unhit & ~hit
        if unhit:
            steps += len(parent.ranked) - rank
            child = branch(chosen, sole_hits, unhit, parent.ranked[rank + 1 :])
            if child.useful:
                heapq.heappush(queue, (cost, next(tiebreak), child, 0))
        else:
            found[tuple(sorted(chosen))] = None
            members += len(chosen)
    return HittingSets([*singles, *found], truncated=bool(queue))


def _greedy_set(ranked: Sequence[int], hits: Sequence[int]) -> tuple[int, ...]:
    """Take components in order until all is hit, then drop those that the others make unnecessary."""
    taken: list[tuple[int, int]] = []  # Each component, and what those before it hit.
    so_far = 0
    for component in ranked:
        if hits[component] & ~so_far:
            taken.append((component, so_far))
            so_far |= hits[component]

    kept = []
    by_later = 0
    for component, by_earlier in reversed(taken):
        if hits[component] & ~(by_earlier | by_later):
            kept.append(component)
            by_later |= hits[component]
    return tuple(sorted(kept))
