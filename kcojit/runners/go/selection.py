"""Running chosen Go tests. A subtest runs with the rest of its test, since it may need those before it."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kcojit.runners.go.results import COMPILES, RUNS, Result, Run
from kcojit.runners.go.source import Packages
from kcojit.runners.protocol import Selection
from kcojit.traces.ids import TestId


def exact_name(selection: Selection, id: str) -> tuple[str, str]:
    """Return the two parts of a selected test's exact name. Without an earlier run, its id must do."""
    if id in selection.seen:
        name, _, where = selection.seen[id].exact_name.partition(" ")
        return name, where
    test = TestId.parse(id)
    return "/".join(test.names) or RUNS, posixpath.dirname(test.file) or "."


def selection_lines(selection: Selection, root: Path) -> list[str]:
    """Return the selection as events.go reads it."""
    lines: list[str] = [selection.mode]
    for id in selection.ids:
        name, folder = exact_name(selection, id)
        if name != COMPILES:
            lines.append(f"{root / folder}\t{'*' if name == RUNS else name.partition('/')[0]}")
    return list(dict.fromkeys(lines))


def selected_packages(selection: Selection, root: Path, start: Path) -> list[str]:
    """Return the import paths of the packages that hold the selected tests."""
    packages: list[str] = []
    for id in selection.ids:
        name, where = exact_name(selection, id)
        if name == COMPILES:
            packages += where.split()
        elif import_path := _import_path(root, where, start):
            packages.append(import_path)
    return list(dict.fromkeys(packages))


def selected_results(run: Run, selection: Selection) -> list[Result]:
    """Return the selected tests under the ids that they were selected by, and what kept them from running."""
    by_id: dict[str, list[Result]] = {id: [] for id in selection.ids}
    others = []
    for result, id in _match(run.results, selection):
        if id in by_id:
            by_id[id].append(replace(result, id=id, is_reported=True))
        elif selection.mode == "first" or "::" not in result.id:
            others.append(result)
    for id, results in by_id.items():
        if not results and "::" not in id and _has_passed(run, *exact_name(selection, id)):
            results.append(Result(id, " ".join(exact_name(selection, id)), "passed"))

    found = [result for results in by_id.values() for result in results]
    if selection.mode == "first_found":
        found = found[:1]
    return found + others


def _match(results: list[Result], selection: Selection) -> Iterator[tuple[Result, str | None]]:
    """Yield each result with its id in the earlier run. An exact name counts before a case's number."""
    by_exact_name = {test.exact_name: id for id, test in selection.seen.items() if "::" in id}
    taken = {by_exact_name.get(result.exact_name) for result in results}
    cases_before = Counter(map(_without_number, selection.seen))
    cases_now = Counter(map(_without_number, {result.id for result in results if result.is_reported}))
    for result in results:
        test = _without_number(result.id)
        # With a case more or less, the number would now be another case's.
        is_same_case = not selection.seen or cases_before[test] == cases_now[test]
        if result.exact_name in by_exact_name:
            yield result, by_exact_name[result.exact_name]
        elif result.id not in taken and is_same_case:
            yield result, result.id
        else:
            yield result, None


def _has_passed(run: Run, kind: str, where: str) -> bool:
    """Return whether the packages that failed to compile or to run now do."""
    if kind == COMPILES:
        built = run.output.packages_with("passed") + run.output.packages_with("failed")
        return set(where.split()).issubset(built)
    return run.packages.import_path(where) in run.output.packages_with("passed")


def _import_path(root: Path, folder: str, start: Path) -> str | None:
    module_files = [(above / "go.mod").as_posix() for above in (Path(folder), *Path(folder).parents)]
    return Packages(root, module_files, start).import_path(folder)


def _without_number(id: str) -> str:
    return id.rpartition("[")[0] if id.endswith("]") else id
