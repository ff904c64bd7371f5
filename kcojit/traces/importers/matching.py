"""Pairing each measurement with its test in the report. Every tool spells a test's name in its own way."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from kcojit.traces.importers.inputs import Case, Covered, Measurement, Observation, combine_cases, union

MAX_NAME_PARTS = 12

_SEPARATOR = re.compile("(?:\\.py)?::|[./\\\\#>\u203a\\s]")

# A name, what it names (a test, or a class or the like), and one of the tests in that.
_Entry = tuple[str, object, Case]
_Tests = tuple[Case, ...]


@dataclass
class Matches:
    observations: list[Observation]  # Every test, in the order of the reports.
    unmatched: list[Measurement] = field(default_factory=list)  # They fit no test, or several.
    groups: int = 0  # How many measurements covered several tests.


def match(
    measurements: Sequence[Measurement], cases: Sequence[Case], inherited: Mapping[str, list[Case]]
) -> Matches:
    """`inherited` gives the tests that run each method that a Python class inherits."""
    finder = _Finder(measurements, cases, inherited)
    matches = Matches([])
    measured: dict[_Tests, list[Measurement]] = defaultdict(list)
    for (name, _), parts in _by_name_and_file(measurements).items():
        found = finder.find(parts[0])
        if found:
            measured[found[1]].extend(replace(part, name=found[0]) for part in parts)
        else:
            covered = union(part.covered for part in parts)
            matches.unmatched.append(replace(parts[0], name=name or parts[0].file_label, covered=covered))

    taken = {case for tests in measured for case in tests}
    shared_tests = {tuple(tests) for tests in inherited.values()}
    for tests, parts in measured.items():
        is_one_name = len(set(map(_full_name, tests))) == 1
        if is_one_name and (runs := _split(parts, len(tests))):
            matches.observations += map(Observation, tests, runs)
            continue
        matches.groups += 1
        covered = union(part.covered for part in parts)
        if is_one_name or tests in shared_tests:
            matches.observations += _sharing(tests, covered)
        else:
            matches.observations.append(Observation(_as_group(tests, parts[0].name), covered))

    matches.observations += [Observation(case, None) for case in cases if case not in taken]
    matches.observations = _without_go_duplicates(matches.observations)
    matches.observations.sort(key=lambda observation: observation.case.position)
    return matches


class _Index:
    """Finds tests by a name: as it is spelled, or else without its case and punctuation."""

    def __init__(self, entries: Callable[[], Iterator[_Entry]]) -> None:
        self._entries = entries

    def find(self, name: str, coverage_file: Path) -> _Tests:
        """Return the tests of the one thing that has this name."""
        things = self._strict.get(_strictly(name)) or self._loose.get(_loosely(name)) or {}
        fits = {tuple(tests.values()) for tests in things.values()}

        # In a monorepo, a name means the test in the report that is nearest to the coverage.
        reports = {case.report for tests in fits for case in tests}
        if len(reports) > 1:
            nearness = {report: _shared_length(report, coverage_file) for report in reports}
            most = max(nearness.values())
            fits = {tuple(case for case in tests if nearness[case.report] == most) for tests in fits} - {()}
        return fits.pop() if len(fits) == 1 else ()

    @cached_property
    def _strict(self) -> dict[str, dict[object, dict[int, Case]]]:
        return self._build(_strictly)

    @cached_property
    def _loose(self) -> dict[str, dict[object, dict[int, Case]]]:
        return self._build(_loosely)

    def _build(self, spell: Callable[[str], str]) -> dict[str, dict[object, dict[int, Case]]]:
        index: dict[str, dict[object, dict[int, Case]]] = {}
        for name, thing, case in self._entries():
            if spelling := spell(name):
                index.setdefault(spelling, {}).setdefault(thing, {})[case.position] = case
        return index


class _Finder:
    def __init__(
        self, measurements: Sequence[Measurement], cases: Sequence[Case], inherited: Mapping[str, list[Case]]
    ) -> None:
        self._methods = _Index(lambda: _method_names(inherited))
        self._tests = _Index(lambda: _test_names(cases))
        self._groups = _Index(lambda: _group_names(cases))
        self._names_by_file: dict[Path, set[str]] = defaultdict(set)
        self._files_by_name: dict[str, set[Path]] = defaultdict(set)
        for measurement in measurements:
            if measurement.name or measurement.covered:
                self._names_by_file[measurement.file].add(measurement.name)
                self._files_by_name[measurement.name].add(measurement.file)

    def find(self, measurement: Measurement) -> tuple[str, _Tests] | None:
        """Return the name that fits, and its tests."""
        names = [measurement.name]
        # Some tools write a placeholder for the test's name. The file's name may then be the real one.
        if not measurement.name or len(self._names_by_file[measurement.file]) == 1:
            names.append(measurement.file_label)
            if len(self._files_by_name[measurement.name]) > 1:
                names.reverse()
        for index in (self._methods, self._tests, self._groups):
            for name in names:
                if tests := index.find(name, measurement.file):
                    return name, tests
        return None


def _by_name_and_file(measurements: Sequence[Measurement]) -> dict[tuple[str, Path], list[Measurement]]:
    grouped = defaultdict(list)
    for measurement in measurements:
        grouped[measurement.name, measurement.file].append(measurement)
    return grouped


def _full_name(case: Case) -> object:
    return case.file, case.suites, case.owner, case.name


def _method_names(inherited: Mapping[str, list[Case]]) -> Iterator[_Entry]:
    for method, cases in inherited.items():
        for ending in _endings(method):
            if ending.count(" ") >= 2:  # A context has a module, a class and a method.
                yield from ((ending, method, case) for case in cases)


def _test_names(cases: Sequence[Case]) -> Iterator[_Entry]:
    for case in cases:
        suites = " ".join(case.suites)
        prefixes = {"", *_endings(case.owner), *_endings(suites), *_endings(case.file)}
        for outer in (*_endings(case.file), *case.suites[-1:]):
            prefixes.add(f"{outer} {case.owner}")
        for outer in _endings(case.file):
            prefixes.add(f"{outer} {suites}")
            prefixes.add(f"{outer} {case.owner.rpartition('.')[2]}")
        thing = _full_name(case)
        for prefix in prefixes:
            yield f"{prefix} {case.name}", thing, case


def _group_names(cases: Sequence[Case]) -> Iterator[_Entry]:
    """Name a test with all its parameters, a class, a file, a suite, and a whole report."""
    for case in cases:
        file = PurePosixPath(case.file.replace("\\", "/"))
        test = f"{case.owner}.{case.name.partition('[')[0]}"
        stem = str(file.parent / file.stem)
        for group in (test, case.owner, case.file, stem, *case.suites[-1:], case.report_label):
            yield from ((ending, group, case) for ending in _endings(group))


def _endings(name: str) -> set[str]:
    parts = _SEPARATOR.split(name)
    return {" ".join(parts[start:]) for start in (0, *range(len(parts))[-MAX_NAME_PARTS:]) if name}


def _strictly(name: str) -> str:
    """Parameters stay as they are, since `test[a.b]` is not `test[a/b]`."""
    test, bracket, parameters = name.partition("[")
    return " ".join(filter(None, _SEPARATOR.split(test))) + bracket + parameters


def _loosely(name: str) -> str:
    """Keep only letters and digits, since lcov turns everything else into underscores."""
    return re.sub(r"[\W_]+", "", re.sub(r"[._]py(::|__)", "", normalize("NFC", name))).casefold()


def _shared_length(report: Path, coverage_file: Path) -> int:
    """Count the folders that two files share, and their name if that is the same too."""
    first, second = ((*file.absolute().parent.parts, file.stem) for file in (report, coverage_file))
    length = 0
    while length < min(len(first), len(second)) and first[length] == second[length]:
        length += 1
    return length


def _split(parts: list[Measurement], count: int) -> list[Covered] | None:
    """Return the coverage of each of `count` tests with one name, if it was measured that many times."""
    if count == 1:
        return [union(part.covered for part in parts)]
    if len(parts) == count:
        return [part.covered for part in parts]
    # Some tools repeat the name for each source file. The next test starts where a file comes again.
    runs: list[Covered] = [{}]
    for part in parts:
        if not runs[-1].keys().isdisjoint(part.covered):
            runs.append({})
        runs[-1].update(part.covered)
    return runs if len(runs) == count else None


def _sharing(tests: _Tests, covered: Covered) -> Iterator[Observation]:
    """Give lines that several tests ran between them to those that failed, or else to one of them."""
    worst = combine_cases(list(tests))
    for case in tests:
        has_lines = case.outcome == "failed" or case.position == worst.position
        yield Observation(case, covered if has_lines else {})


def _as_group(tests: _Tests, name: str) -> Case:
    case = combine_cases(list(tests))
    if len({(test.owner, test.name.partition("[")[0]) for test in tests}) == 1:
        return replace(case, name=case.name.partition("[")[0])
    if len({(test.file, test.owner) for test in tests}) == 1 and case.owner:
        return replace(case, name="")
    if len({test.file for test in tests}) == 1:
        return replace(case, owner=name, name="", suites=())
    return replace(case, owner=name, name="", suites=(), file="")


def _without_go_duplicates(observations: list[Observation]) -> list[Observation]:
    """Go lists a test and also its subtests. Where only one level was measured, keep that one."""
    subtests: dict[tuple[str, str], list[Observation]] = defaultdict(list)
    measured = set()
    for observation in observations:
        case = observation.case
        if case.runner == "go" and observation.covered is not None:
            measured.add((case.owner, case.name))
        for parent in _go_parents(case):
            subtests[parent].append(observation)

    kept = []
    for case, covered in observations:
        below = subtests.get((case.owner, case.name), [])
        worst = combine_cases([case, *(subtest.case for subtest in below)]).outcome
        if covered is not None:
            kept.append(Observation(replace(case, outcome=worst), covered))
            continue
        is_in_parent = not measured.isdisjoint(_go_parents(case))
        is_in_subtests = any(sub.covered is not None and sub.case.outcome == worst for sub in below)
        if not is_in_parent and not is_in_subtests:
            kept.append(Observation(case, None))
    return kept


def _go_parents(case: Case) -> list[tuple[str, str]]:
    if case.runner != "go":
        return []
    parts = case.name.split("/")
    return [(case.owner, "/".join(parts[:end])) for end in range(1, len(parts))]
