"""Reading columns of numbers and dates from a CSV file, with pandas.

A column is a Series of text. Its name is the one in the header, and its index holds line numbers.
"""

import csv
import gzip
import io
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from kcojit.arrays import Floats
from kcojit.compression import GZIP_ERRORS, SizeLimitError, read_bounded
from kcojit.errors import KcojitError
from kcojit.wording import DAY

MAX_BYTES = 100 * 1024 * 1024  # After decompression.
MAX_LINES = 1_100_000  # A spreadsheet may save all of its 1,048,576 rows.
MAX_LINE_BYTES = 100 * 1024
MAX_CELLS = 100_000_000
MAX_TITLE_LINES = 50

_SEPARATORS = ",;\t|"
_TOO_MANY_CELLS = "more cells than the header has. Quote cells that hold the separator."
_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "buggy", "defective"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "clean"), 0.0),
}
_MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none")
_THOUSANDS_MARKS = {  # By decimal mark.
    ".": "[, '\N{RIGHT SINGLE QUOTATION MARK}]",
    ",": "[. '\N{RIGHT SINGLE QUOTATION MARK}]",
}

_DATE_HINT = "Write dates as 2024-03-31 14:05, or as Unix time."
_DATE_ORDERS = ("%y %m %d", "%d %m %y", "%m %d %y")
_NUMERIC_DATE = (
    r"(?P<before>.*?)(?<![\d:])"
    r"(?P<first>\d{1,4})(?P<mark>[-/. ]) ?(?P<second>\d{1,2})(?P=mark) ?(?P<third>\d{1,4})"
    r"(?![\d:])(?P<after>.*)"
)
_COMPACT_DATE = r"(?:19|20)\d{6}(?:\d{4}|\d{6})?"
_TIME_OF_DAY = r"\d\d?:\d\d[\d:.]*(?: ?[+-][\d:]+)?"
_ZONE_NAME = r":\d\d (?:[AP]M )?(?!GMT|SAT|OCT|SEPT)[A-Z]{1,4}T\b"  # CST, for one, names several zones.
_SPREADSHEET_EPOCH = 25_569  # A spreadsheet's number for 1970-01-01.


class TableError(KcojitError):
    """A table cannot be read. The caller adds the file's name to the message."""


def refuse_cells(column: pd.Series, is_bad: pd.Series, problem: str) -> None:
    """Raise an error about the first bad cell, if there is one."""
    if is_bad.any():
        line = is_bad.idxmax()
        raise TableError(f"line {line}: {column[line][:40]!r} in column '{column.name}' {problem}")


def read_cells(path: Path, is_header: Callable[[list[str]], bool]) -> pd.DataFrame | None:
    """Return the rows below the header, with NaN where a row is too short, or None if there is no header."""
    lines = _read_lines(path)
    # A comment may list the columns too, so comments are tried last.
    top = sorted(enumerate(lines[: MAX_TITLE_LINES + 1], start=1), key=lambda pair: pair[1].startswith("#"))
    for number, line in top:
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = [cell.strip() for cell in cells]
            if is_header(header):
                return _read_rows(lines[number:], number, header, separator)
    return None


def _read_lines(path: Path) -> list[str]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = read_bounded(file, MAX_BYTES)
    except SizeLimitError as error:
        raise TableError(f"over the limit of {MAX_BYTES >> 20} MiB. Keep fewer rows or columns.") from error
    except GZIP_ERRORS as error:
        raise TableError("not a whole gzip file. Download it again, or remove .gz from its name.") from error
    except OSError as error:
        raise TableError(f"{error.strerror}. Give --data a CSV file that you can read.") from error

    if b"\0" in content[:16]:
        raise TableError("not UTF-8 text (it may be UTF-16 or a workbook). Save it as 'CSV UTF-8'.")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise TableError(f"over the limit of {MAX_LINES:,} lines. Keep only the newest commits.")
    lines = content.splitlines()
    if any(len(line) > MAX_LINE_BYTES for line in lines):
        raise TableError(f"a line is over the limit of {MAX_LINE_BYTES >> 10} KiB. Remove long texts.")
    return [line.decode("utf-8-sig", errors="replace") for line in lines]


def _read_rows(lines: list[str], header_line: int, header: list[str], separator: str) -> pd.DataFrame:
    """Parse the lines below the header, without blank rows, comments and repeats of the header."""
    if len(lines) * len(header) > MAX_CELLS:
        raise TableError(f"over the limit of {MAX_CELLS:,} cells. Keep fewer rows or columns.")
    body = re.sub(rf"(?m)^[{separator} ]+$", "", "\n".join(lines))  # A blank row may have any width.
    # Empty lines replace the title, so that pandas counts lines as the file does. Its first line sets the
    # width: one cell more than the header, since rows may end in a separator.
    text = separator * len(header) + "\n" * header_line + body
    text = re.sub(rf'" +(?=[{separator}\n]|$)', '"', text)  # Padding after a quote is not valid CSV.
    stream = io.StringIO(text)
    try:
        cells = pd.read_csv(
            stream,
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            engine="python",  # The C engine lets a quote that is not closed hide the next rows.
        )
    except (pd.errors.ParserError, csv.Error) as error:
        if "fields in line" in str(error):  # pandas counts the extra cell in its own message.
            line = re.findall(r"line (\d+)", str(error))[0]
            raise TableError(f"line {line}: {_TOO_MANY_CELLS}") from error
        last_line = text.count("\n", 0, stream.tell() - 1) + 1
        raise TableError(
            f"not valid CSV at or before line {last_line} ({error}). "
            "Close each quoted cell, and double the quotes inside it."
        ) from error

    filled = cells.fillna("").map(str.strip)
    heights = np.array(["".join(row).count("\n") + 1 for row in cells.fillna("").to_numpy()])
    cells.index = filled.index = heights.cumsum() - heights + 1
    has_text = filled != ""
    is_short = cells[np.flatnonzero(header)[-1]].isna()
    # A spreadsheet pads a comment with empty cells. A full row may begin with "#12".
    is_comment = filled[0].str.startswith(("#", "```")) & (is_short | (has_text.sum(axis=1) == 1))
    is_repeat = (filled == [*header, ""]).all(axis=1)
    is_row = has_text.any(axis=1) & ~is_comment & ~is_repeat
    is_long = is_row & has_text[len(header)]
    if is_long.any():
        raise TableError(f"line {is_long.idxmax()}: {_TOO_MANY_CELLS}")
    rows = filled.mask(cells.isna())[is_row]
    return rows.iloc[:, :-1].set_axis(header, axis="columns")


def read_numbers(columns: Mapping[str, pd.Series]) -> dict[str, Floats]:
    """Return each column's numbers, with NaN for missing values.

    A column that fits both decimal marks takes the mark that the other columns use.
    """
    readings = {name: _numbers_by_mark(column) for name, column in columns.items()}
    marks_in_use: set[str] = set()
    for by_mark in readings.values():
        if len(by_mark) == 1:
            marks_in_use.update(by_mark)

    numbers = {}
    for name, by_mark in readings.items():
        marks = sorted(by_mark.keys() & marks_in_use or by_mark)
        first, last = by_mark[marks[0]], by_mark[marks[-1]]
        problem = "may have a decimal mark or a thousands separator. Write 1234 or 1.2340."
        refuse_cells(columns[name], (first - last).abs() > 0, problem)
        numbers[name] = first.to_numpy(dtype=float, copy=True)
    return numbers


def _numbers_by_mark(column: pd.Series) -> dict[str, pd.Series]:
    """Return the column's numbers under each decimal mark that fits all its cells."""
    is_missing = column.str.lower().isin(_MISSING)
    by_mark = {mark: _to_numbers(column, mark) for mark in _THOUSANDS_MARKS}
    failed = pd.DataFrame(by_mark).isna()[~is_missing]
    hint = "Correct it, or remove its row."
    refuse_cells(column, failed.all(axis=1), f"is not a number. {hint}")
    refuse_cells(column, failed[failed.sum().idxmin()], f"has another decimal mark than the rest. {hint}")
    return {mark: numbers for mark, numbers in by_mark.items() if not failed[mark].any()}


def _to_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """Convert the cells, with NaN for any that is not a finite number with this decimal mark."""
    distinct = column.unique()
    text = pd.Series(distinct, index=distinct, dtype=object)
    text = text.str.normalize("NFKC").str.lower().str.replace("\N{MINUS SIGN}", "-")
    # The `thousands` option of pandas accepts groups of any size, and so would read 0,5 as 5.
    thousands = _THOUSANDS_MARKS[decimal]
    whole = rf"(?:[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+|\d*)"
    is_number = text.str.fullmatch(rf"[+-]?(?=[{decimal}]?\d){whole}(?:[{decimal}]\d*)?(?:e[+-]?\d+)?")
    digits = text.str.replace(thousands, "", regex=True).str.replace(decimal, ".")
    numbers = digits.where(is_number).astype(float).fillna(text.map(_WORDS))
    return column.map(numbers.where(np.isfinite(numbers)))


def read_times(column: pd.Series) -> Floats:
    """Return the dates as Unix time. A date without an offset is in UTC."""
    is_number = _to_numbers(column, ".").notna() | _to_numbers(column, ",").notna()
    if is_number.all() and not column.str.fullmatch(_COMPACT_DATE).any():
        return _times_from_numbers(column)

    # pandas would read GMT+0200 as two hours west, as POSIX does.
    text = _with_iso_dates(column).str.replace(r"(?:GMT|UTC)(?=[+-]\d)", "", regex=True)
    moments = pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
    # pandas would take a missing year from today's date.
    has_year = text.str.replace(_TIME_OF_DAY, "", regex=True).str.contains(r"\d{4}|\d\D+\d\d")
    refuse_cells(column, ~has_year & text.str.contains(r"\d"), f"has no year. {_DATE_HINT}")
    refuse_cells(column, text.str.contains(_ZONE_NAME), "names a time zone. Write an offset such as -06:00.")
    refuse_cells(column, ~has_year | ~(moments.dt.year >= 1900), f"is not a date. {_DATE_HINT}")
    return np.asarray((moments - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds())


def _times_from_numbers(column: pd.Series) -> Floats:
    """Convert Unix seconds, Unix milliseconds or a spreadsheet's days, which differ in size."""
    counts = pd.Series(read_numbers({"time": column})["time"], index=column.index)
    refuse_cells(column, ~counts.between(0, 1e13), f"is not a date. {_DATE_HINT}")
    is_rounded = column.str.fullmatch(r"\d[.,]\d{1,7}[eE]\+?\d+")
    refuse_cells(column, is_rounded, f"has lost its last digits in a spreadsheet. {_DATE_HINT}")
    typical = counts.median()
    if _SPREADSHEET_EPOCH < typical < 100_000:
        return np.asarray(((counts - _SPREADSHEET_EPOCH) * DAY).round())
    if typical < 1e8:
        refuse_cells(column, counts < 1e8, f"is not a date. {_DATE_HINT}")
    if typical > 1e11:
        return np.asarray(counts / 1000)
    return np.asarray(counts)


def _with_iso_dates(column: pd.Series) -> pd.Series:
    """Rewrite dates such as 31/03/14 as 2014-03-31. Exactly one order must fit the whole column.

    The `dayfirst` option of pandas is not enough: it swaps day and month in any cell that does not fit it.
    """
    parts = column.str.extract(f"^{_NUMERIC_DATE}").dropna()
    if parts.empty:
        return column
    figures = parts["first"] + " " + parts["second"] + " " + parts["third"]
    days = pd.DataFrame(index=figures.index)
    for order in _DATE_ORDERS:
        days[order] = pd.to_datetime(figures, format="%Y %m %d", errors="coerce")
        for date_format in (order, order.replace("%y", "%Y")):
            days[order] = days[order].fillna(pd.to_datetime(figures, format=date_format, errors="coerce"))

    problem = f"is not a date, or not in the order of the others. {_DATE_HINT}"
    refuse_cells(column, days[days.count().idxmax()].isna(), problem)
    days = days.dropna(axis="columns")
    # With the year first, 31/03/14 would be a commit in the future.
    is_past = days.max().dt.year <= time.gmtime().tm_year
    if is_past.any():
        days = days.loc[:, is_past]
    problem = f"is ambiguous: no date shows which number is the day. {_DATE_HINT}"
    refuse_cells(column, days.min(axis=1) != days.max(axis=1), problem)
    rewritten = parts["before"] + days.iloc[:, 0].dt.strftime("%Y-%m-%d") + parts["after"]
    return rewritten.reindex(column.index).fillna(column)
