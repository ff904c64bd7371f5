"""The two trace formats: the recorder's JSON Lines, and the plain JSON that any tool can write."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kcojit.traces import FORMAT_KEY, FORMAT_VERSION, fields
from kcojit.traces.fields import InvalidTrace, at_most, expect
from kcojit.traces.trace import GAPS, Function, Lines, Run, Trace


class NotATrace(InvalidTrace):
    """Sound JSON of some other kind."""


class NewerTrace(InvalidTrace):
    """A later release wrote it."""


def parse_plain(content: bytes) -> Trace:
    document = json.loads(content, object_hook=_pack_early)
    if not isinstance(document, dict) or not {"files", "tests"} <= document.keys():
        raise NotATrace("it lacks 'files' or 'tests'")
    files = at_most(expect(document["files"], list, "'files'"), fields.MAX_FILES, "files")
    tests = at_most(expect(document["tests"], list, "'tests'"), fields.MAX_TESTS, "tests")
    rows = at_most(
        expect(document.get("functions"), list, "'functions'", []), fields.MAX_FUNCTIONS, "functions"
    )
    paths = {str(number): fields.as_path(path) for number, path in enumerate(files)}
    functions = []
    for file, *function in (fields.as_row(row, "a function", 4) for row in rows):
        if str(file) not in paths:
            raise InvalidTrace("a function names a file that is not in the list")
        functions.append(fields.as_function(paths[str(file)], *function))
    return Trace(
        files=dict.fromkeys(paths.values()),
        tests=[fields.as_run(test, paths) for test in tests],
        functions=functions,
        import_lines=fields.as_lines(document.get("import_lines") or {}, paths),
        **fields.as_origin(document),
    )


def _pack_early(record: dict[str, Any]) -> dict[str, Any]:
    """Pack lines as they are parsed. Faults wait, since this may lie under a key that we ignore."""
    if "lines" in record:
        with suppress(InvalidTrace):
            record["lines"] = fields.pack_lines(record["lines"])
    return record


def parse_recorded(lines: Iterator[bytes]) -> Trace:
    records = (expect(json.loads(line), dict, "a record") for line in lines if line.strip())
    header = next(records)
    if expect(header.get(FORMAT_KEY), int, "the format's version") > FORMAT_VERSION:
        raise NewerTrace
    folder = fields.as_path(header.get("folder", "."))
    paths: dict[str, str] = {}
    files: dict[str, int | None] = {}
    functions: list[Function] = []
    imports: list[Lines] = []
    tests: list[Run] = []
    gaps: set[str] = set()
    running, is_partial = None, True
    for record in records:
        match record.get("type"):
            case "file":
                path = paths[str(len(paths))] = fields.as_path(record.get("path"))
                files[path] = expect(record.get("checksum"), int, "a file's checksum")
                for row in expect(record.get("functions"), list, "'functions'"):
                    functions.append(fields.as_function(path, *fields.as_row(row, "a function", 3)))
                at_most(range(len(paths)), fields.MAX_FILES, "files")
                at_most(functions, fields.MAX_FUNCTIONS, "functions")
            case "start":
                running, is_partial = expect(record.get("id"), str, "a test's 'id'"), True
            case "imports":
                imports.append(fields.as_lines(record.get("lines"), paths))
                at_most(imports, fields.MAX_TESTS, "records of imports")
                running = None
            case "test":
                tests.append(fields.as_run(record, paths, folder))
                at_most(tests, fields.MAX_TESTS, "tests")
                running = None
            case "gap" if record.get("code") in GAPS:
                gaps.add(record["code"])
            case "end":
                is_partial = False
    if running is not None:
        tests.append(Run(running, "unfinished", folder=folder))
    return Trace(
        files,
        _with_flakes_marked(tests),
        functions,
        Lines.join(imports),
        is_partial=is_partial,
        gaps=tuple(sorted(gaps)),
        replaces=[fields.as_path(name) for name in expect(header.get("replaces"), list, "'replaces'", [])],
        **fields.as_origin(header),
    )


def _with_flakes_marked(tests: list[Run]) -> list[Run]:
    """One process meets a test twice when a plugin reruns failures."""
    passed = {test.id for test in tests if test.outcome == "passed"}
    return [
        replace(test, outcome="flaky") if test.outcome == "failed" and test.id in passed else test
        for test in tests
    ]
