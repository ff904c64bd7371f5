"""Dates as Unix time, however they are spelled."""

import re
import time
from collections.abc import Collection
from datetime import UTC, date, datetime

import numpy as np
from dateutil.parser import parse

from kcojit.arrays import Floats
from kcojit.durations import DAY
from kcojit.evaluation.tables.cells import Column
from kcojit.evaluation.tables.numbers import is_number, read_numbers

_CURE = "Write dates as 2024-03-31 14:05, or as Unix time."
_FIGURES = re.compile(r"(?<![\d:])(\d{1,4})([-/. ]) ?(\d{1,2})\2 ?(\d{1,4})(?![\d:])")
_OFFSET_NAME = re.compile(r"(GMT|UTC)(?=[+-]\d)")  # Given it, dateutil turns the offset round, as POSIX does.
_COMPACT = re.compile(r"(19|20)\d{6}(\d{4}|\d{6})?")
_ORDERS = ("ymd", "dmy", "mdy")
_SPREADSHEET_EPOCH = 25_569  # Their number for 1970-01-01.
_NO_DATE = datetime(1, 1, 1)  # Stands in for the parts that a cell lacks, which would else be today's.


def read_times(column: Column) -> Floats:
    if all(is_number(cell) and not _COMPACT.fullmatch(cell) for cell in column.cells):
        return _from_counts(column)
    return _from_text(column)


def _from_counts(column: Column) -> Floats:
    """Unix seconds or milliseconds, or a spreadsheet's days: their sizes tell them apart."""
    (counts,) = read_numbers({column.name: column}).values()
    for cell, count in zip(column.cells, counts, strict=True):
        if not 0 <= count < 1e13:
            raise column.fault(cell, f"is not a date. {_CURE}")
        if re.fullmatch(r"\d[.,]\d{1,7}e\+?\d+", cell, re.IGNORECASE):
            raise column.fault(cell, f"has lost its last digits in a spreadsheet. {_CURE}")
    typical = np.median(counts)
    if _SPREADSHEET_EPOCH < typical < 100_000:
        return ((counts - _SPREADSHEET_EPOCH) * DAY).round()
    if typical < 1e8:
        raise column.fault(column.cells[0], f"is not a date. {_CURE}")
    return counts / 1000 if typical > 1e11 else counts


def _from_text(column: Column) -> Floats:
    """A date without a zone is in UTC."""
    figures = {cell: found for cell in column.cells if (found := _FIGURES.search(cell))}
    texts = {cell: cell for cell in column.cells} | _in_iso_order(column, figures.values())
    times = {}
    for cell, text in texts.items():
        try:
            moment = parse(_OFFSET_NAME.sub("", text), default=_NO_DATE, tzinfos=_zone)
            times[cell] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, ArithmeticError) as error:
            raise column.fault(cell, f"is not a date. {_CURE}") from error
        if moment.year == _NO_DATE.year:
            raise column.fault(cell, f"has no year. {_CURE}")
    return np.array([times[cell] for cell in column.cells])


def _in_iso_order(column: Column, dates: Collection[re.Match[str]]) -> dict[str, str]:
    """Each cell with its year, month and day in that order. Exactly one order must fit all the cells."""
    readings = [[_day(found, order) for found in dates] for order in _ORDERS]
    whole = [reading for reading in readings if all(reading)]
    # Were 31/03/14 read with the year first, a commit would lie in the future.
    this_year = time.gmtime().tm_year
    rivals = [reading for reading in whole if all(day and day.year <= this_year for day in reading)] or whole
    best = min(rivals or readings, key=lambda reading: reading.count(None))
    texts = {}
    for found, day, *rival_days in zip(dates, best, *rivals, strict=True):
        cell = found.string
        if not day:
            raise column.fault(cell, f"is not a date, or not in the order of the others. {_CURE}")
        if any(rival != day for rival in rival_days):
            raise column.fault(cell, f"is ambiguous: no date shows which figure is the day. {_CURE}")
        texts[cell] = f"{cell[: found.start()]}{day}{cell[found.end() :]}"
    return texts


def _day(found: re.Match[str], order: str) -> date | None:
    """None if that order gives no date."""
    parts = dict(zip("ymd" if len(found[1]) == 4 else order, found.group(1, 3, 4), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 2000 if year < 70 else 1900
    try:
        return date(year, int(parts["m"]), int(parts["d"])) if year >= 1900 else None
    except ValueError:
        return None


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"{name} may be one of several zones")
    return offset
