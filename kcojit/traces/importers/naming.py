"""Ids for imported tests, and names for their exceptions, that hold no values and no machine's paths."""

import builtins
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PureWindowsPath

from kcojit.traces.importers.cases import python_module
from kcojit.traces.importers.model import Case
from kcojit.traces.importers.sources import Sources
from kcojit.traces.recorder.safe_names import SafeNames, is_source, safe_prefix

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


def ids_of(cases: Sequence[Case], sources: Sources) -> list[str]:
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
    match = _EXCEPTION.fullmatch(name) if len(name) <= MAX_EXCEPTION_LENGTH else None
    if not match:
        return ""
    if _STANDARD_EXCEPTION.fullmatch(name) or hasattr(builtins, name):
        return name
    if safe_prefix(name, sources.code) == name:
        return name
    return match[2] if hasattr(builtins, match[2]) or sources.code.has_word(match[2]) else ""


def _path_and_parts(case: Case, needs_suites: bool, sources: Sources) -> tuple[str, list[str]]:
    if module := python_module(case, sources):
        path, parts = module
        return path, [*parts, case.name] if case.owner and case.name else parts

    is_known = not PureWindowsPath(case.file).anchor and ".." not in case.file and sources.holds(case.file)
    path = case.file if is_known else ""
    parts = []
    for part in (*(case.suites if needs_suites else ()), case.owner, case.name):
        if path and is_source(part) and sources.existing(part, case.report) == path:
            continue
        if part and (name := _without_machine(part)) not in parts:
            parts.append(name)
    return path, parts


def _without_machine(name: str) -> str:
    """Some runners name a test after the full path of its file."""
    file = PureWindowsPath(name)
    return file.name if file.root and is_source(file.name) else name


def _distinct(ids: list[str]) -> list[str]:
    """Number repeats. They come from entries that stand for a whole file, such as one that failed to load."""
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
