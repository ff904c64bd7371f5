"""The lines that a test's own processes ran."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from os import fsdecode, stat, truncate
from pathlib import Path

from .child_tracer import IMPORTABLE, REPORTS
from .crash_buffer import Hits


class Children:
    def __init__(self, folder: Path, importable: Iterable[str]) -> None:
        self._folder = folder
        self._reports = str(folder / REPORTS)
        self._imported: Hits = {}
        (folder / REPORTS).touch()
        (folder / IMPORTABLE).write_bytes(os.fsencode("\n".join(importable)))
        (folder / "sitecustomize.py").write_bytes(Path(__file__).with_name("startup.py").read_bytes())

    def note_imports(self, hits: Hits) -> None:
        for filename, lines in hits.items():
            self._imported.setdefault(filename, set()).update(lines)

    def add_to(self, hits: Hits) -> Hits:
        """What they ran since this was last asked.

        A child imports again what pytest imported before the tests. Only such a test would have those
        definitions, and if it failed they would be the prime suspects.
        """
        if stat(self._reports).st_size:  # noqa: PTH116 (this runs twice for each test)
            for filename, line, in_function in reports_in(self._folder):
                if in_function or line not in self._imported.get(filename, ()):
                    hits.setdefault(filename, set()).add(line)
            truncate(self._reports, 0)
        return hits


def reports_in(folder: Path) -> Iterator[tuple[str, int, bool]]:
    """Each line's file and number, and whether a function ran it."""
    for report in set((folder / REPORTS).read_bytes().split(b"\0")[:-1]):
        in_function, line, filename = report.split(b" ", 2)
        yield fsdecode(filename), int(line), in_function == b"1"
