"""Turning the entries of a report into tests, each with one outcome and an id that holds no values."""

import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath, PureWindowsPath

from kcojit.recorder.safe_names import SafeNames, is_source, safe_prefix
from kcojit.traces.importers.inputs import Case, combine_cases
from kcojit.traces.importers.sources import Sources

MAX_MODULE_DEPTH = 32

_METHOD = re.compile(r"[\w.$:]+([(\[].*)?", re.DOTALL)
# A string that is a call's first argument, as in it("adds") or @DisplayName("adds").
_TITLE = re.compile(r"""(\.fails|\.failing)?\(\s*(["'`])((?:(?!\2)[^\\\n]|\\.){1,500})\2""")
_SUBTEST = re.compile(r"(\w+) ([(\[].*)", re.DOTALL)  # unittest writes parameters as in test_add (a=1).
_JAVASCRIPT = re.compile(r"\.[cm]?[jt]sx?$")

MAX_EXCEPTION_LENGTH = 200

# Some tools put the message into `type`.
_EXCEPTION = re.compile(r"(\w+[.$\\])*(\w*(?:Error|Exception|Failure))", re.ASCII)
# These are raised by languages and test frameworks, so a project's source need not name them.
_STANDARD_EXCEPTION = re.compile(
    r"""
    (javax?|kotlin|scala|junit|org\.(junit|opentest4j|mockito|spockframework)|System|NUnit|Xunit|PHPUnit)
    ([.$\\][A-Za-z]+)+
    | (Range|URI|Eval|Aggregate|Argument|NoMethod|Standard|AssertionFailed)?Error
    """,
    re.VERBOSE,
)


def cases_to_tests(entries: Sequence[Case], sources: Sources) -> list[Case]:
    """Return one case for each test. Its `file` is the path from the root, if the project has that file."""
    titles = _Titles(sources)
    repeats: dict[object, list[Case]] = defaultdict(list)
    for entry in entries:
        repeats[entry.report, entry.suite_number, entry.file, entry.owner, entry.name].append(entry)

    tests = []
    for group in repeats.values():
        file = _file_of(group[0], sources) or group[0].file
        name = group[0].name
        subtest = _SUBTEST.fullmatch(name)
        if subtest and file.endswith(".py"):
            name = f"{subtest[1]}[{subtest[2]}]"
        runs = [replace(entry, file=file, name=name) for entry in group]
        if len(runs) > 1 and _is_one_test(runs, titles, sources):
            runs = [_after_retries(runs)]
        for case in runs:
            if case.outcome == "passed" and titles.is_expected_to_fail(case):
                tests.append(replace(case, outcome="skipped"))
            else:
                tests.append(case)
    return sorted(tests, key=lambda case: case.position)


def safe_ids(cases: Sequence[Case], sources: Sources) -> list[str]:
    """Return an id for each test, as `path::class::name`. Parts that are not known are left out."""
    suites_by_name = defaultdict(set)
    for case in cases:
        suites_by_name[case.file, case.owner, case.name].add(case.suites)

    names = SafeNames(sources.code)
    ids = []
    for number, case in enumerate(cases):
        needs_suites = not case.owner or len(suites_by_name[case.file, case.owner, case.name]) > 1
        id, parts = _path_and_parts(case, needs_suites, sources)
        for part in parts[:-1]:
            if safe_prefix(part, sources.code):
                id = names.child(id, part)
        if parts or not id:
            name = parts[-1] if parts else ""
            has_parameters = case.runner == "pytest" and "[" in name
            id = names.child(id, name, has_parameters=has_parameters, key=number)
        ids.append(id)
    return _distinct(ids)


def safe_exception(name: str, sources: Sources) -> str:
    """Return the exception's type if it is a standard one or the source names it, and otherwise nothing."""
    if len(name) > MAX_EXCEPTION_LENGTH:
        return ""
    match = _EXCEPTION.fullmatch(name)
    if not match:
        return ""
    if _STANDARD_EXCEPTION.fullmatch(name) or hasattr(builtins, name):
        return name
    if safe_prefix(name, sources.code) == name:
        return name
    short_name = match[2]
    if hasattr(builtins, short_name) or sources.code.has_word(short_name):
        return short_name
    return ""


def python_module(case: Case, sources: Sources) -> tuple[str, list[str]] | None:
    """Return the file of a Python test and the classes around it, which reports join with dots."""
    parts = (case.owner or case.name).split(".")
    for end in range(min(len(parts), MAX_MODULE_DEPTH), 0, -1):
        path = sources.ending_in("/".join(parts[:end]) + ".py", case.report)
        if path and (case.runner in ("pytest", "unittest") or "test" in PurePosixPath(path).name.lower()):
            return path, parts[end:]
    return None


def _file_of(case: Case, sources: Sources) -> str | None:
    """Return the project's file that holds the test, if the report says which it is."""
    # The `file` of an inherited Python test is that of its base class, so the module comes first.
    module = python_module(case, sources)
    if module:
        return module[0]
    if case.file:
        return sources.existing(case.file, case.report)
    for name in (case.owner, *case.suites, case.name):  # Some runners name these after the file.
        if not is_source(name):
            continue
        path = sources.existing(name, case.report)
        if path:
            return path
    return None


def _is_one_test(runs: list[Case], titles: "_Titles", sources: Sources) -> bool:
    """Return whether entries with the same name in one suite are retries, rather than separate tests."""
    case = runs[0]
    if case.runner in ("pytest", "unittest", "go"):
        return True  # Their names are unique.
    if any(run.outcome == "passed" for run in runs[:-1]):
        return False  # A test that passed is not retried.
    if case.runner == "javascript" and not sources.code.has_word("retryTimes"):
        return False  # They list only a test's last attempt, unless Jest is set up to list all.
    written = titles.times_written(case)
    if written:
        return written == 1
    return bool(_METHOD.fullmatch(case.name))


def _after_retries(runs: list[Case]) -> Case:
    """Return one case for all the attempts of a test."""
    test = replace(combine_cases(runs), position=runs[0].position)
    outcomes = [run.outcome for run in runs]
    if test.runner == "pytest":
        # pytest-rerunfailures writes each failed attempt as an empty entry, which looks like a pass.
        is_flaky = outcomes[-1] == "passed"
    elif test.runner == "go":
        is_flaky = "failed" in outcomes and "passed" in outcomes  # gotestsum lists all failures first.
    else:
        is_flaky = "failed" in outcomes and outcomes[-1] == "passed"
    return replace(test, outcome="flaky") if is_flaky else test


class _Titles:
    """The titles that the source gives its tests."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._by_file: dict[str, tuple[Counter[str], Counter[str]]] = {}

    def times_written(self, case: Case) -> int:
        """Return how often the test's file has its title. Without a file, take the most in any one file."""
        if self._sources.holds(case.file):
            written, _ = self._read(case.file)
        else:
            written = self._most_in_a_file
        for title in _endings(case.name):
            if title in written:
                return written[title]
        return 0

    def is_expected_to_fail(self, case: Case) -> bool:
        """Jest's `test.failing` and Vitest's `test.fails` are reported as plain passes."""
        if _JAVASCRIPT.search(case.file):
            written, failing = self._read(case.file)
        elif case.runner == "javascript":
            written, failing = self._in_all_javascript
        else:
            return False
        for title in _endings(case.name):
            if title in written:
                return written[title] == failing[title]
        return False

    @cached_property
    def _most_in_a_file(self) -> Counter[str]:
        most: dict[str, int] = {}
        for path in self._sources.code_paths:
            for title, times in self._read(path)[0].items():
                most[title] = max(times, most.get(title, 0))
        return Counter(most)

    @cached_property
    def _in_all_javascript(self) -> tuple[Counter[str], Counter[str]]:
        written: Counter[str] = Counter()
        failing: Counter[str] = Counter()
        for path in filter(_JAVASCRIPT.search, self._sources.code_paths):
            written_in_file, failing_in_file = self._read(path)
            written.update(written_in_file)
            failing.update(failing_in_file)
        return written, failing

    def _read(self, path: str) -> tuple[Counter[str], Counter[str]]:
        """Count all titles in the file, and those of tests that are expected to fail."""
        if path not in self._by_file:
            written: Counter[str] = Counter()
            failing: Counter[str] = Counter()
            for modifier, _, literal in _TITLE.findall(self._sources.text(path)):
                title = literal.replace("\\", "").strip()
                written[title] += 1
                if modifier:
                    failing[title] += 1
            self._by_file[path] = written, failing
        return self._by_file[path]


def _endings(name: str) -> Iterator[str]:
    """Yield the name, then drop its first word again and again. It may start with its suites' titles."""
    while name:
        yield name
        name = name.partition(" ")[2]


def _path_and_parts(case: Case, needs_suites: bool, sources: Sources) -> tuple[str, list[str]]:
    module = python_module(case, sources)
    if module:
        path, parts = module
        if case.owner and case.name:
            parts.append(case.name)
        return path, parts

    is_known = not PureWindowsPath(case.file).anchor and ".." not in case.file and sources.holds(case.file)
    path = case.file if is_known else ""
    parts = []
    suites = case.suites if needs_suites else ()
    for part in (*suites, case.owner, case.name):
        if path and is_source(part) and sources.existing(part, case.report) == path:
            continue
        name = _without_folders(part)
        if part and name not in parts:
            parts.append(name)
    return path, parts


def _without_folders(name: str) -> str:
    """Shorten a name that is the absolute path of a source file, as some runners write it."""
    file = PureWindowsPath(name)
    return file.name if file.root and is_source(file.name) else name


def _distinct(ids: list[str]) -> list[str]:
    """Number repeated ids. They come from entries for a whole file, such as one that failed to load."""
    taken = set()
    distinct = []
    for id in ids:
        numbered = id
        count = 0
        while numbered in taken:
            count += 1
            numbered = f"{id}::*[{count}]"
        taken.add(numbered)
        distinct.append(numbered)
    return distinct
