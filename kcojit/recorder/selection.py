"""Choosing tests by the ids that a trace gives them.

This only ever narrows what the command selects. A test that the command leaves out may have side effects.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence


class WantedTests:
    """The tests to run. `kcojit.runners.protocol.Selection` explains the modes."""

    def __init__(self, mode: str, ids: list[str], exact_names: dict[str, str]) -> None:
        self.mode = mode
        self.ids = list(dict.fromkeys(ids))
        self.files = {id.partition("::")[0] for id in ids}
        self.loads_all_files = mode in ("first", "in_context")
        self.reports_files = mode in ("only", "in_context")  # A wanted file that loads is a passed test.
        self._exact_names = exact_names

    def choose(self, tests: Sequence[tuple[str, str]]) -> dict[int, str]:
        """Return the index and id of each test to run, in order. `tests` holds ids and exact names.

        A chosen test keeps the id that it had in the earlier run.
        """
        places = {id: place for place, id in enumerate(self.ids)}
        earlier_ids = self._earlier_ids(tests)
        wanted = [index for index in sorted(earlier_ids) if earlier_ids[index] in places]
        if self.mode != "first":
            wanted.sort(key=lambda index: places[earlier_ids[index]])
        if self.mode == "first_found":
            del wanted[1:]

        chosen = {index: earlier_ids[index] for index in wanted}
        if self.mode == "first":
            for index, (id, _) in enumerate(tests):
                chosen.setdefault(index, id)
        return chosen

    def _earlier_ids(self, tests: Sequence[tuple[str, str]]) -> dict[int, str]:
        """Match tests to those of the earlier run. An exact name counts before a case's number."""
        by_exact_name = {name: id for id, name in self._exact_names.items()}
        name_counts = Counter(name for _, name in tests)
        found = {}
        for index, (_, name) in enumerate(tests):
            if name in by_exact_name and name_counts[name] == 1:
                found[index] = by_exact_name[name]

        taken = set(found.values())
        cases_before = Counter(map(_without_number, self._exact_names))
        cases_now = Counter(_without_number(id) for id, _ in tests)
        for index, (id, _) in enumerate(tests):
            test = _without_number(id)
            # With a case more or less, the number would now be another case's.
            is_same_case = not self._exact_names or cases_before[test] == cases_now[test]
            if index not in found and id not in taken and is_same_case:
                found[index] = id
        return found


def _without_number(id: str) -> str:
    if id.endswith("]"):
        return id.rpartition("[")[0]
    return id
