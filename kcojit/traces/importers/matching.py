"""Pairing each measurement with its test in the report. Every tool spells a test's name in its own way."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from unicodedata import normalize

from kcojit.traces.importers.model import Case, Coverage, Covered, Observation, nothing_covered

_Test = tuple[str, str, str]  # A report may list a test twice, as for an error after a failure.
_Index = dict[str, dict[object, list[_Test]]]  # By spelling, the things so spelled, and the tests of each.

_SEPARATOR = re.compile(r"(?:\.py)?::|[./\\#>\s]")
_MOST_PARTS = 12


@dataclass
class Matches:
    observations: list[Observation]
    strays: list[str]  # Measurements that fit no test, or several.
    unmeasured: list[Case]
    groups: int  # Measurements of a whole class or file.


def match(coverage: Coverage, cases: Sequence[Case]) -> Matches:
    tests: dict[_Test, list[Case]] = defaultdict(list)
    for case in cases:
        tests[case.file, case.owner or " ".join(case.suites), case.name].append(case)
    indexes = [
        (spell, _index(tests, names, spell))
        for names in (_own_names, _group_names)
        for spell in (_strictly, _loosely)
    ]
    measured: dict[tuple[_Test, ...], Covered] = {}
    labels, strays = {}, []
    for label, covered in coverage.by_label.items():
        fits = next((found for spell, index in indexes if (found := index.get(spell(label)))), {})
        if len(distinct := set(map(tuple, fits.values()))) != 1:
            strays.append(label)
            continue
        labels[members := distinct.pop()] = label
        together = measured.setdefault(members, nothing_covered())
        for path, lines in covered.items():
            together[path].extend(lines)

    observations = []
    for members, covered in measured.items():
        case = _as_one([case for member in members for case in tests[member]])
        observations.append(Observation(_group(case, members, labels[members]), covered))
    taken = {member for members in measured for member in members}
    unmeasured = [_as_one(runs) for test, runs in tests.items() if test not in taken]
    return Matches(observations, strays, unmeasured, sum(len(members) > 1 for members in measured))


def _index(
    tests: dict[_Test, list[Case]],
    names: Callable[[Case], Iterator[tuple[object, str]]],
    spell: Callable[[str], str],
) -> _Index:
    index: _Index = defaultdict(lambda: defaultdict(list))
    for test, (case, *_) in tests.items():
        for thing, spelling in {(thing, spell(name)) for thing, name in names(case)}:
            index[spelling][thing].append(test)
    return index


def _own_names(case: Case) -> Iterator[tuple[object, str]]:
    for prefix in ("", *_endings(case.owner), *_endings(" ".join(case.suites)), *_endings(case.file)):
        yield case, f"{prefix} {case.name}"


def _group_names(case: Case) -> Iterator[tuple[object, str]]:
    """A test with all its parameters, a class, a file, a suite, or a whole report."""
    file = PurePosixPath(case.file.replace("\\", "/"))
    bare = f"{case.owner}.{case.name.partition('[')[0]}"
    for group in (bare, case.owner, case.file, str(file.parent / file.stem), *case.suites[-1:], case.report):
        yield from ((group, ending) for ending in _endings(group))


def _endings(name: str) -> Iterator[str]:
    parts = _SEPARATOR.split(name)
    return (" ".join(parts[start:]) for start in {0, *range(len(parts))[-_MOST_PARTS:]} if name)


def _strictly(name: str) -> str:
    """Parameters stay as they are, since `test[a.b]` is not `test[a/b]`."""
    test, bracket, parameters = name.partition("[")
    return " ".join(filter(None, _SEPARATOR.split(test))) + bracket + parameters


def _loosely(name: str) -> str:
    """As lcov does, which turns all but letters and digits into underscores."""
    return re.sub(r"[\W_]+", "", re.sub(r"[._]py(::|__)", "", normalize("NFC", name))).casefold()


def _as_one(cases: list[Case]) -> Case:
    worst = min(cases, key=lambda case: ("failed", "passed", "skipped").index(case.outcome))
    return replace(worst, duration=sum(case.duration for case in cases))


def _group(case: Case, members: Sequence[_Test], label: str) -> Case:
    if len(members) == 1:
        return case
    if len({(owner, name.partition("[")[0]) for _, owner, name in members}) == 1:
        return replace(case, name=case.name.partition("[")[0])
    return replace(case, owner=label, name="")
