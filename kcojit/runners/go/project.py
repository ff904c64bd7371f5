"""The repository's files as they were before the run, and the names that are safe to put in a trace."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

from kcojit.recorder.safe_names import SafeNames, Source, is_source
from kcojit.runners.go.source import GoFile, read_bytes
from kcojit.traces.working_dir import WorkingDir, list_files

_DUPLICATE = re.compile(r"#\d{2,}$")  # Go adds this to a subtest's name that is empty or taken.


class GoProject:
    def __init__(self, working_dir: WorkingDir) -> None:
        listing = cast(dict[str, list[str]], list_files(working_dir))
        self.root = working_dir.root
        self.paths = sorted({*listing["tracked"], *listing["untracked"]})
        self.source = Source(self._texts(), self.paths)
        self._names = SafeNames(self.source)
        self._files: dict[str, GoFile] = {}

    def file(self, path: str) -> GoFile:
        if path not in self._files:
            self._files[path] = GoFile(read_bytes(self.root / path))
        return self._files[path]

    def go_files(self, folder: str) -> list[str]:
        """Return the Go files of a package."""
        names = []
        with suppress(OSError):
            names = sorted(file.name for file in Path(self.root, folder).iterdir() if file.suffix == ".go")
        return [posixpath.normpath(posixpath.join(folder, name)) for name in names]

    def test_id(self, parent: str, name: str) -> str:
        """Return the id of a test, given its own name and its file or its parent's id."""
        return self._names.child(parent, _DUPLICATE.sub("", name), key=name)

    def _texts(self) -> Iterator[str]:
        for path in sorted(filter(is_source, self.paths), key=lambda path: not path.endswith("_test.go")):
            yield read_bytes(self.root / path).decode(errors="replace")
