"""Finding unchanged code that uses a removed name, or calls a function whose signature changed.

This works by names alone, in any language, so a result is evidence and not proof.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from kcojit.arrays import distinct
from kcojit.diagnosis.line_index import LineIndex
from kcojit.functions import outline
from kcojit.git.diffs import Diff, FileDiff
from kcojit.traces.reruns import MAX_STALE_USES, StaleReason, StaleUse
from kcojit.traces.trace import Trace

MAX_PARSED_BYTES = 2**20  # Of all changed files together, which take about three seconds.
MAX_LINE_LENGTH = 500  # A longer line is data or minified code.

ReadSource = Callable[[str], bytes | None]  # From a path to its text as it was tested, if that is known.

_NAME = re.compile(r"[A-Za-z_]\w*")
_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*\(")
_PLAIN_CALL = re.compile(r"(?<![.\w])([A-Za-z_]\w*)\s*\(")
_DEFINITION = re.compile(
    r"""
      ^\s*(?:(?:export|default|async|pub|public|final|abstract)\s+)*
           (?:def|class|function|func|fn|interface|struct|enum)\s+(\w+)\s*(?:[(:{<[]|extends|implements)
    | ^(?:export\s+)?(?:const|let|var|type)\s+(\w+)
    | ^(\w+)\s*(?::[^=]*)?=(?!=)  # A top-level assignment.
    """,
    re.VERBOSE,
)
_IMPORT = re.compile(r"^ *(?:from \S+ )?import (\([^)]*|\{[^}]*|.*)", re.MULTILINE)
_CLASS = re.compile(r"^ *(?:export )?class (\w+)", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r"""(?<!f)"[^"]*"|(?<!f)'[^']*'|(?:^|\s)(?:#|//).*""")
_OPTIONAL_PARAMETER = re.compile(r"=|^\s*[*/]|\.\s*\.\s*\.|\?\s*:")
_CONSTRUCTORS = ("__init__", "__new__", "constructor")


class _Signature(NamedTuple):
    names: list[str]
    required: int  # How many parameters have no default.

    def accepts_calls_to(self, old: "_Signature") -> bool:
        return self.names[: len(old.names)] == old.names and self.required <= old.required


def find_stale_uses(diff: Diff, trace: Trace, read: ReadSource) -> tuple[StaleUse, ...]:
    """Return the stale uses on the lines that a failing test ran, and no passing test."""
    if not any(test.outcome == "failed" for test in trace.tests):
        return ()
    sources = {}
    for path in trace.files:
        source = read(path)
        if source is not None:
            sources[path] = source
    code = {path: _code_lines(source) for path, source in sources.items()}
    removed, changed_signatures = _changed_names(diff, sources, code)

    index = LineIndex(trace)
    changes = diff.changed_lines()
    frames = {(frame.path, frame.line) for test in trace.tests for frame in test.traceback}
    uses = []
    for path, numbers in sorted(_lines_only_failures_ran(trace, index).items()):
        if path not in code or path in diff.unknown:
            continue
        removed_here = removed
        if path in diff.files:
            removed_here = removed | _lost_imports(diff.files[path], code[path])
        for number in sorted(numbers - changes.get(path, set())):
            line = "".join(code[path][number - 1 : number])
            gone = removed_here.intersection(_NAME.findall(line))
            # Methods of many classes share a name, so such a call needs the traceback as further evidence.
            call = _CALL if (path, number) in frames else _PLAIN_CALL
            called = changed_signatures.intersection(call.findall(line)) - _defined_names([line])
            if gone or called:
                function = index.functions[index.function_of(index.ids_of({path: [number]}))[0]]
                reason: StaleReason = "removed" if gone else "signature"
                uses.append(StaleUse(path, function.name, number, min(gone or called), reason))
    return tuple(uses[:MAX_STALE_USES])


def _lines_only_failures_ran(trace: Trace, index: LineIndex) -> dict[str, set[int]]:
    """A line that also ran in a passing test can hardly use a name that is gone, or the wrong arguments."""
    ids = np.empty(0, np.int64)
    for test in trace.tests:
        if test.outcome == "failed":
            frames = [index.ids_of({frame.path: [frame.line]}) for frame in test.traceback]
            ids = distinct(np.concatenate([ids, index.ids(test.lines), *frames]))
    for test in trace.tests:
        if test.outcome == "passed" and len(ids):
            ran = index.ids(test.lines)
            positions = ids.searchsorted(ran).clip(max=len(ids) - 1)
            ids = np.delete(ids, positions[ids[positions] == ran])

    lines: dict[str, set[int]] = {}
    for file, line in zip(index.file_of(ids).tolist(), index.line_of(ids).tolist(), strict=True):
        lines.setdefault(index.paths[file], set()).add(line)
    return lines


def _changed_names(
    diff: Diff, sources: Mapping[str, bytes], code: Mapping[str, list[str]]
) -> tuple[set[str], set[str]]:
    """Return the names that are no longer defined anywhere, and those that need other arguments now."""
    removed = set()
    remaining: set[str] = set()
    changed_signatures = set()
    bytes_left = MAX_PARSED_BYTES
    for path, file in diff.files.items():
        if path not in sources and file.new_path:
            continue
        removed |= _defined_names(_removed_lines(file))
        source = sources.get(path)
        if source is None or not file.old_path or len(source) > bytes_left:
            continue
        bytes_left -= len(source)
        old = _signatures(path, _old_source(source, file))
        new = _signatures(path, source)
        removed |= old.keys() - new.keys()
        remaining |= new.keys()
        for name in old.keys() & new.keys():
            if not all(any(now.accepts_calls_to(before) for now in new[name]) for before in old[name]):
                changed_signatures.add(name)

    if removed:
        for lines in code.values():
            remaining |= _defined_names(lines)
    return removed - remaining, changed_signatures


def _signatures(path: str, source: bytes) -> dict[str, list[_Signature]]:
    """Return the signatures in a file by the name that callers use. For a constructor, it is the class."""
    lines = _code_lines(source)
    signatures: dict[str, list[_Signature]] = {}
    for function in outline(path, source).function_list:
        name = re.split("[.:]", function.name)[-1]
        if name in _CONSTRUCTORS:
            classes = _CLASS.findall("\n".join(lines[: function.start_line]))
            name = classes[-1] if classes else name
        parameters = filter(str.strip, function.full_parameters)
        required = sum(not _OPTIONAL_PARAMETER.search(parameter) for parameter in parameters)
        signatures.setdefault(name, []).append(_Signature(function.parameters, required))
    return signatures


def _old_source(source: bytes, file: FileDiff) -> bytes:
    lines = io.BytesIO(source).readlines()
    for edit in reversed(file.edits):
        lines[edit.new_offset : edit.new_offset + len(edit.added)] = edit.removed
    return b"".join(lines)


def _lost_imports(file: FileDiff, lines: list[str]) -> set[str]:
    """Return the names that a file no longer imports or defines."""
    lost = _imported_names(_removed_lines(file))
    if not lost:
        return lost
    return lost - _imported_names(lines) - _defined_names(lines)


def _imported_names(lines: Iterable[str]) -> set[str]:
    names = set()
    for statement in _IMPORT.findall("\n".join(lines)):
        names.update(_NAME.findall(statement))
    return names - {"as", "from", "type"}


def _defined_names(lines: Iterable[str]) -> set[str]:
    names = set()
    for line in lines:
        definition = _DEFINITION.search(line)
        if definition:
            names.add("".join(definition.groups("")))
    return names


def _removed_lines(file: FileDiff) -> Iterator[str]:
    for edit in file.edits:
        yield from _code_lines(b"".join(edit.removed))


def _code_lines(source: bytes) -> list[str]:
    """Return a file's lines without comments and one-line strings."""
    lines = source.decode(errors="replace").split("\n")
    return [_STRING_OR_COMMENT.sub(" ", line[:MAX_LINE_LENGTH]) for line in lines]
