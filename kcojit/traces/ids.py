"""The parts of a test's id. Every runner and importer writes ids in this one form:

    path/to/file::Suite::name[3]

The file is left out where it is not known. The number tells apart the cases of one test. A star after a name,
as in `name*[3]`, says that the name was cut short because it held a value.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

_SEPARATOR = "::"
_CASE = re.compile(r"(.*?)(\*?)\[(\d+)\]", re.DOTALL)
# A Java class has dots too, but its last part starts with a capital.
_FILE = re.compile(r"\S*/.*[^/]|.*\.[a-z]{1,6}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class TestId:
    __test__ = False  # Stops pytest from collecting this class.

    file: str  # From the repository's root. Empty if the id names none.
    names: tuple[str, ...]  # The suites from the outermost, then the test, without numbers or stars.
    case: int | None = None
    whole_names: int = 0  # How many of the first names were not cut short, so that a runner can select them.

    @classmethod
    @lru_cache(maxsize=4096)
    def parse(cls, text: str) -> Self:
        parts = text.split(_SEPARATOR)
        file = ""
        if _FILE.fullmatch(parts[0]):
            file = parts.pop(0)

        names: list[str] = []
        case = None
        whole_names = len(parts)
        for part in parts:
            numbered = _CASE.fullmatch(part)
            if numbered is None:
                names.append(part)
                case = None
                continue
            name, star, number = numbered.groups()
            if star:
                whole_names = min(whole_names, len(names))
            names.append(name)
            case = int(number)
        return cls(file, tuple(names), case, whole_names)

    @property
    def name(self) -> str:
        """The test's own name. It is empty for a file that could not be loaded."""
        return self.names[-1] if self.names else ""

    @property
    def is_cut(self) -> bool:
        return self.whole_names < len(self.names)
