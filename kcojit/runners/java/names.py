"""The ids of JUnit's tests, and the exact names by which a rerun finds them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from kcojit.recorder.safe_names import SafeNames, Source, is_source
from kcojit.runners.java.raw_records import JavaProcess, Scope
from kcojit.runners.protocol import Selection
from kcojit.traces.ids import TestId

_INDEX = re.compile(r":#(\d+)\]")  # In a unique id of the JUnit Platform.
_IDENTIFIER = re.compile(r"[\w$]+")


class ExactName(NamedTuple):
    class_name: str  # With its package, where that is known.
    method: str  # Empty for a whole class.
    key: str = ""
    gradle_task: str = ""

    @classmethod
    def of(cls, scope: Scope, process: JavaProcess) -> Self:
        return cls(scope.class_name, scope.method, scope.key, process.gradle_task)

    @classmethod
    def from_id(cls, test: TestId) -> Self | None:
        """Return the class and the method, or None if the id does not name a class. It may be any text."""
        names = list(test.names[: test.whole_names])
        if not names or not _IDENTIFIER.fullmatch(names[0]):
            return None
        method = ""
        # The last name is a nested class if the set-up of that class failed.
        if len(test.names) > 1 and not test.is_cut and not _is_class_name(names[-1]):
            method = names.pop()
        if not all(map(_IDENTIFIER.fullmatch, names)):
            return None
        if method and test.case is not None:
            method += "[]"  # The case's own name is not known.
        return cls("$".join(names), method)

    @property
    def plain_method(self) -> str:
        """The method as a filter can name it, or else an empty string, which stands for the whole class."""
        name = self.method.partition("[")[0]
        return name if _IDENTIFIER.fullmatch(name) else ""

    def __str__(self) -> str:
        return json.dumps(self)


def selected_names(selection: Selection) -> list[ExactName]:
    """Return the selected tests. A file that did not compile is none."""
    names = []
    for id in selection.ids:
        seen = selection.seen.get(id)
        if seen and seen.exact_name:
            names.append(ExactName(*json.loads(seen.exact_name)))
        elif name := ExactName.from_id(TestId.parse(id)):
            names.append(name)
    return [name for name in names if name.class_name]


class Namer:
    """Gives each test the same id in every JVM, and in a rerun the id that it had in the first run."""

    def __init__(self, root: Path, paths: Sequence[str], selection: Selection | None) -> None:
        self._names = SafeNames(Source(_read_sources(root, paths), paths))
        seen = selection.seen if selection else {}
        self._first_ids = {test.exact_name: id for id, test in seen.items()}

    def name_all(self, results: Sequence[tuple[Scope, JavaProcess]]) -> list[str | None]:
        """Return each result's id, or None for a new case whose number now belongs to another."""
        # Cases that run in parallel start in any order.
        for scope, process in sorted(results, key=lambda result: _indexes(result[0])):
            self._new_id(scope, process)
        known = [self._first_ids.get(str(ExactName.of(*result))) for result in results]
        taken = set(known)
        ids: list[str | None] = []
        for result, first_id in zip(results, known, strict=True):
            new_id = self._new_id(*result)
            ids.append(first_id or (None if new_id in taken else new_id))
        return ids

    def _new_id(self, scope: Scope, process: JavaProcess) -> str:
        id = process.files[scope.file] if scope.file >= 0 else ""
        classes = scope.class_name.rpartition(".")[2] if id else scope.class_name
        for name in filter(None, classes.split("$")):
            id = self._names.child(id, name)
        if not scope.method:
            return id
        return self._names.child(id, scope.method, has_parameters=scope.is_case, key=scope.key)


def _is_class_name(name: str) -> bool:
    return name[:1].isupper() and "_" not in name


def _indexes(scope: Scope) -> list[int]:
    return [int(index) for index in _INDEX.findall(scope.key)]


def _read_sources(root: Path, paths: Sequence[str]) -> Iterator[str]:
    for path in sorted(filter(is_source, paths), key=lambda path: "test" not in path.lower()):
        with suppress(OSError):
            yield (root / path).read_bytes().decode(errors="replace")
