"""Pairing each measurement with its test in the report. Every tool spells a test's name in its own way."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from kcojit.files import shared_parts
from kcojit.traces.importers.inputs import Case, Covered, Measurement, Observation, combine_cases, union

MAX_NAME_PARTS = 12

_SEPARATOR = re.compile("(?:\\.py)?::|[./\\\\#>\u203a\\s]")

# A name, the key of what it names (a test, or a group such as a class), and one of the tests in that.
_Entry = tuple[str, object, Case]
_Tests = tuple[Case, ...]


@dataclass
class Matches:
    """The tests with their coverage, and the coverage that belongs to no test."""

    observations: list[Observation]  # Every test, in the order of the reports.
    unmatched: list[Measurement] = field(default_factory=list)  # Their names fit no test, or several.
    groups: int = 0  # How many measurements covered several tests.


def match(
    measurements: Sequence[Measurement], cases: Sequence[Case], inherited: Mapping[str, list[Case]]
) -> Matches:
    """Pair measurements with tests. `inherited` gives the tests that run each inherited Python method."""
    finder = _TestFinder(measurements, cases, inherited)
    matches = Matches([])
    measured: dict[_Tests, list[Measurement]] = defaultdict(list)
    for (name, _), parts in _by_name_and_file(measurements).items():
        found = finder.find(parts[0])
        if found:
            found_name, tests = found
            measured[tests].extend(replace(part, name=found_name) for part in parts)
        else:
            covered = union(part.covered for part in parts)
            matches.unmatched.append(replace(parts[0], name=name or parts[0].file_label, covered=covered))

    matched = set(chain.from_iterable(measured))
    shared_tests = {tuple(tests) for tests in inherited.values()}
    for tests, parts in measured.items():
        is_one_name = len(set(map(_full_name, tests))) == 1
        runs = _split(parts, len(tests)) if is_one_name else None
        if runs:
            matches.observations += map(Observation, tests, runs)
            continue
        matches.groups += 1
        covered = union(part.covered for part in parts)
        if is_one_name or tests in shared_tests:
            matches.observations += _share_lines(tests, covered)
        else:
            matches.observations.append(Observation(_as_group(tests, parts[0].name), covered))

    matches.observations += [Observation(case, None) for case in cases if case not in matched]
    matches.observations = _without_go_duplicates(matches.observations)
    matches.observations.sort(key=lambda observation: observation.case.position)
    return matches


class _NameIndex:
    """Finds tests by a name: as it is spelled, or else without its case and punctuation."""

    def __init__(self, entries: Callable[[], Iterator[_Entry]]) -> None:
        self._entries = entries

    def find(self, name: str, coverage_file: Path) -> _Tests:
        """Return the tests of the one test or group that has this name."""
        targets = self._strict.get(_strict_form(name)) or self._loose.get(_loose_form(name)) or {}
        fits = {tuple(tests.values()) for tests in targets.values()}
        fits = _in_nearest_report(fits, coverage_file)
        return fits.pop() if len(fits) == 1 else ()

    @cached_property
    def _strict(self) -> dict[str, dict[object, dict[int, Case]]]:
        return self._build(_strict_form)

    @cached_property
    def _loose(self) -> dict[str, dict[object, dict[int, Case]]]:
        return self._build(_loose_form)

    def _build(self, to_form: Callable[[str], str]) -> dict[str, dict[object, dict[int, Case]]]:
        index: dict[str, dict[object, dict[int, Case]]] = {}
        for name, key, case in self._entries():
            form = to_form(name)
            if form:
                targets = index.setdefault(form, {})
                targets.setdefault(key, {})[case.position] = case
        return index


class _TestFinder:
    """Finds the tests of a measurement: by inherited method, then by test, then by group."""

    def __init__(
        self, measurements: Sequence[Measurement], cases: Sequence[Case], inherited: Mapping[str, list[Case]]
    ) -> None:
        self._methods = _NameIndex(lambda: _method_names(inherited))
        self._tests = _NameIndex(lambda: _test_names(cases))
        self._groups = _NameIndex(lambda: _group_names(cases))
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
                tests = index.find(name, measurement.file)
                if tests:
                    return name, tests
        return None


def _in_nearest_report(fits: set[_Tests], coverage_file: Path) -> set[_Tests]:
    """Keep the tests of the report nearest to the coverage file. In a monorepo, several may have the name."""
    reports = {case.report for case in chain.from_iterable(fits)}
    if len(reports) < 2:
        return fits
    nearness = {report: _shared_length(report, coverage_file) for report in reports}
    best = max(nearness.values())
    kept = set()
    for tests in fits:
        nearest = tuple(case for case in tests if nearness[case.report] == best)
        if nearest:
            kept.add(nearest)
    return kept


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
                for case in cases:
                    yield ending, method, case


def _test_names(cases: Sequence[Case]) -> Iterator[_Entry]:
    """Yield every name that a tool might give each test."""
    for case in cases:
        suites = " ".join(case.suites)
        prefixes = {"", *_endings(case.owner), *_endings(suites), *_endings(case.file)}
        for outer in (*_endings(case.file), *case.suites[-1:]):
            prefixes.add(f"{outer} {case.owner}")
        for outer in _endings(case.file):
            prefixes.add(f"{outer} {suites}")
            prefixes.add(f"{outer} {case.owner.rpartition('.')[2]}")
        key = _full_name(case)
        for prefix in prefixes:
            yield f"{prefix} {case.name}", key, case


def _group_names(cases: Sequence[Case]) -> Iterator[_Entry]:
    """Yield the names of each test's groups: all its parameters, its class, file, suite and report."""
    for case in cases:
        file = PurePosixPath(case.file.replace("\\", "/"))
        test = f"{case.owner}.{case.name.partition('[')[0]}"
        stem = str(file.parent / file.stem)
        for group in (test, case.owner, case.file, stem, *case.suites[-1:], case.report_label):
            for ending in _endings(group):
                yield ending, group, case


def _endings(name: str) -> set[str]:
    """Return the name without its first 0, 1, 2... parts, with spaces between the parts."""
    if not name:
        return set()
    parts = _SEPARATOR.split(name)
    endings = {" ".join(parts)}
    for start in range(max(len(parts) - MAX_NAME_PARTS, 0), len(parts)):
        endings.add(" ".join(parts[start:]))
    return endings


def _strict_form(name: str) -> str:
    """Make all separators spaces, except in parameters, since `test[a.b]` is not `test[a/b]`."""
    test, bracket, parameters = name.partition("[")
    return " ".join(filter(None, _SEPARATOR.split(test))) + bracket + parameters


def _loose_form(name: str) -> str:
    """Keep only letters and digits, since lcov turns everything else into underscores."""
    without_suffix = re.sub(r"[._]py(::|__)", "", normalize("NFC", name))
    return re.sub(r"[\W_]+", "", without_suffix).casefold()


def _shared_length(report: Path, coverage_file: Path) -> int:
    """Count the folders that two files share, and their name if that is the same too."""
    first = (*report.absolute().parent.parts, report.stem)
    second = (*coverage_file.absolute().parent.parts, coverage_file.stem)
    return shared_parts(first, second)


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


def _share_lines(tests: _Tests, covered: Covered) -> Iterator[Observation]:
    """Give lines that several tests ran between them to those that failed, or else to one of them."""
    worst = combine_cases(list(tests))
    for case in tests:
        has_lines = case.outcome == "failed" or case.position == worst.position
        yield Observation(case, covered if has_lines else {})


def _as_group(tests: _Tests, name: str) -> Case:
    """Return one case for tests that were measured together, named after what they have in common."""
    case = combine_cases(list(tests))
    if len({(test.owner, test.name.partition("[")[0]) for test in tests}) == 1:
        return replace(case, name=case.name.partition("[")[0])
    if len({(test.file, test.owner) for test in tests}) == 1 and case.owner:
        return replace(case, name="")
    if len({test.file for test in tests}) == 1:
        return replace(case, owner=name, name="", suites=())
    return replace(case, owner=name, name="", suites=(), file="")


def _without_go_duplicates(observations: list[Observation]) -> list[Observation]:
    """Keep only the measured level where Go lists both a test and its subtests."""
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
