"""Numbers and flags, as spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kcojit.arrays import Floats
from kcojit.evaluation.tables.cells import Column

_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "buggy", "defective"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "clean"), 0.0),
    **dict.fromkeys(("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"), math.nan),
}
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"


class _Notation(NamedTuple):
    pattern: re.Pattern[str]
    to_python: Mapping[int, int | None]

    @classmethod
    def of(cls, decimal_mark: str, thousands_mark: str) -> "_Notation":
        marks = thousands_mark + _SPACERS
        whole = rf"[1-9]\d{{0,2}}([{marks}]\d{{3}})+|\d*"
        pattern = re.compile(rf"[+-]?(?=[{decimal_mark}]?\d)({whole})([{decimal_mark}]\d*)?(e[+-]?\d+)?")
        return cls(pattern, str.maketrans(decimal_mark, ".", marks))

    def read(self, cell: str) -> float | None:
        text = unicodedata.normalize("NFKC", cell).lower().replace("\N{MINUS SIGN}", "-")
        if not self.pattern.fullmatch(text):
            return _WORDS.get(text)
        number = float(text.translate(self.to_python))
        return number if math.isfinite(number) else None


_NOTATIONS = {".": _Notation.of(".", ","), ",": _Notation.of(",", ".")}  # By decimal mark.


def is_number(cell: str) -> bool:
    return any(notation.read(cell) is not None for notation in _NOTATIONS.values())


def read_numbers(columns: Mapping[str, Column]) -> dict[str, Floats]:
    """NaN where a value is missing. A column that leaves its decimal mark in doubt follows the others."""
    readings = {name: _readings(column) for name, column in columns.items()}
    shown = {mark for by_mark in readings.values() if len(by_mark) == 1 for mark in by_mark}
    numbers = {}
    for name, by_mark in readings.items():
        first, *others = [by_mark[mark] for mark in by_mark if mark in shown] or by_mark.values()
        for other in others:
            if (differing := np.flatnonzero(np.abs(first - other) > 0)).size:
                problem = "may have a decimal mark or a thousands separator. Write 1234 or 1.2340."
                raise columns[name].fault(columns[name].cells[differing[0]], problem)
        numbers[name] = first
    return numbers


def _readings(column: Column) -> dict[str, Floats]:
    """The column's numbers under each decimal mark that fits all its cells."""
    distinct = dict.fromkeys(column.cells)
    by_mark = {
        mark: {cell: notation.read(cell) for cell in distinct} for mark, notation in _NOTATIONS.items()
    }
    for cell, value in min(by_mark.values(), key=lambda values: list(values.values()).count(None)).items():
        if value is None:
            problem = "has another decimal mark than the rest" if is_number(cell) else "is not a number"
            raise column.fault(cell, f"{problem}. Correct it, or remove its row.")
    return {
        mark: np.array([values[cell] for cell in column.cells])
        for mark, values in by_mark.items()
        if None not in values.values()
    }
