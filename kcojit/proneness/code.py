"""Size and complexity, from lizard. It is slow, so it reads on a budget."""

from collections.abc import Iterable
from typing import NamedTuple

import lizard

from kcojit.git.objects import Files
from kcojit.traces.outline import outline

MAX_FILE_BYTES = 200_000
REREAD_AT = 0.3  # The share by which a file's size must change for its measures to be taken anew.


class Blob(NamedTuple):
    path: str
    id: str
    size: int


class Code(NamedTuple):
    """All zero for a file that was not read."""

    code_lines: int = 0
    functions: int = 0
    complexity: int = 0  # Cyclomatic, summed over the functions.
    worst_complexity: int = 0
    longest_function: int = 0
    most_parameters: int = 0


class CodeReader:
    """Measures snapshots, oldest first. A file keeps its earlier measures until it is read again."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._known: dict[str, tuple[int, Code]] = {}
        self._budget = 0

    def measure(self, blobs: Iterable[Blob], allowance: int) -> list[Code]:
        """Spends `allowance` bytes, and what earlier snapshots left over, on the first files that need it."""
        self._budget += allowance
        return [self._measure(blob) for blob in blobs]

    def _measure(self, blob: Blob) -> Code:
        size, code = self._known.get(blob.path, (0, Code()))
        is_stale = abs(blob.size - size) > REREAD_AT * size
        if is_stale and blob.size <= min(self._budget, MAX_FILE_BYTES) and lizard.get_reader_for(blob.path):
            self._budget -= blob.size
            code = measure_code(blob.path, self._files.text(blob.id) or b"")
            self._known[blob.path] = blob.size, code
        return code


def measure_code(path: str, source: bytes) -> Code:
    found = outline(path, source)
    functions = found.function_list
    return Code(
        code_lines=found.nloc,
        functions=len(functions),
        complexity=sum(function.cyclomatic_complexity for function in functions),
        worst_complexity=max((function.cyclomatic_complexity for function in functions), default=0),
        longest_function=max((function.nloc for function in functions), default=0),
        most_parameters=max((function.parameter_count for function in functions), default=0),
    )
