"""From a file to the text of the columns that we know."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.evaluation.tables.columns import LABEL, locate, plain

MAX_BYTES = 100 * 1024 * 1024  # After decompression.
MAX_LINES = 1_100_000  # A spreadsheet may save all of its 1,048,576 rows.
MAX_LINE_BYTES = 100 * 1024
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"


class TableError(KcojitError):
    """The message says where and what is wrong; whoever knows the file adds its name."""


@dataclass(frozen=True)
class Column:
    name: str  # As the table spells it.
    cells: Sequence[str]
    lines: Sequence[int]

    def fault(self, cell: str, problem: str) -> TableError:
        """An error about the first cell with this text."""
        line = self.lines[self.cells.index(cell)]
        return TableError(f"line {line}: '{cell[:40]}' in column '{self.name}' {problem}")


@dataclass(frozen=True)
class Sheet:
    columns: Mapping[str, Column]  # By our names.
    ignored: Sequence[str]


def read_sheet(path: Path) -> Sheet:
    text = _lines(_read_bytes(path))
    top = list(islice(text, MAX_TITLE_LINES + 1))
    header_line, separator, header = _find_header(top)
    text = chain(top[header_line:], text)
    positions = locate(header)
    lines, rows = _read_rows(_records(text, separator, header_line), header, list(positions.values()))
    columns = {
        ours: Column(header[position], cells, lines)
        for (ours, position), cells in zip(positions.items(), zip(*rows, strict=True), strict=True)
    }
    return Sheet(columns, [name for at, name in enumerate(header) if name and at not in positions.values()])


def _read_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError("not a whole gzip file. Fetch it again, or drop .gz from its name.") from error
    except OSError as error:
        raise TableError(f"{error.strerror}. Give --data a CSV file that you can read.") from error


def _lines(content: bytes) -> Iterator[str]:
    if len(content) > MAX_BYTES:
        raise TableError(f"over the limit of {MAX_BYTES >> 20} MiB. Keep fewer rows or columns.")
    if b"\0" in content[:16]:
        raise TableError("not UTF-8 text (it may be UTF-16 or a workbook). Save it as 'CSV UTF-8'.")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise TableError(f"over the limit of {MAX_LINES:,} lines. Keep only the newest commits.")
    lines = content.splitlines(keepends=True)
    if any(len(line) > MAX_LINE_BYTES for line in lines):
        raise TableError(
            f"a line is over the limit of {MAX_LINE_BYTES >> 10} KiB. Remove columns of long text."
        )
    return (line.decode("utf-8-sig", errors="replace") for line in lines)


def _find_header(top: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number, separator and names of the first line that names lines added and a label.

    A comment may list the columns too, so it serves only if no other line does.
    """
    for number, line in sorted(enumerate(top, start=1), key=lambda pair: pair[1].startswith("#")):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = [cell.strip() for cell in cells]
            positions = locate(header)
            if {"la", LABEL} <= positions.keys():
                names = [plain(name) for name in header]
                if twice := [header[at] for at in positions.values() if names.count(names[at]) > 1]:
                    raise TableError(f"line {number}: two columns are named '{twice[0]}'. Keep one.")
                return number, separator, header
    raise TableError(
        "no header names both lines added ('la') and a label ('buggy' or 'bug'). "
        "Name those columns so, and separate them by commas, semicolons or tabs."
    )


def _records(text: Iterator[str], separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and cells."""
    # A lax reader lets an open quote swallow rows, and a strict one refuses padding after a closed one.
    padding = re.compile(rf'(?<=") +(?=[{separator}\r\n]|$)')
    unpadded = (padding.sub("", line) if '" ' in line else line for line in text)
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for record in reader:
            yield line, [cell.strip() for cell in record]
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise TableError(
            f"line {line}: not valid CSV ({error}). Close each quoted cell, and double the quotes inside it."
        ) from error


def _read_rows(
    records: Iterator[tuple[int, list[str]]], header: list[str], wanted: list[int]
) -> tuple[list[int], list[list[str]]]:
    """Each row's line number and wanted cells, skipping blank rows, comments and repeats of the header."""
    named = max(at for at, name in enumerate(header, start=1) if name)
    lines: list[int] = []
    rows: list[list[str]] = []
    for line, cells in records:
        if not any(cells) or cells == header:
            continue
        # A spreadsheet pads a comment with empty cells. A row that is full may begin with "#12".
        if cells[0].startswith(("#", "```")) and (len(cells) < named or not any(cells[1:])):
            continue
        if len(cells) <= max(wanted) or any(cells[len(header) :]):
            raise TableError(
                f"line {line}: the header has {named} cells and this has {len(cells)}. "
                "Remove the line if it is no commit, or quote cells that hold the separator."
            )
        lines.append(line)
        rows.append([cells[at] for at in wanted])
    if not rows:
        raise TableError("no rows follow its header. Give a table with a row for each commit.")
    return lines, rows
