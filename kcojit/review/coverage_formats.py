"""Reading coverage reports. The format is recognized from the content, which is untrusted."""

import io
import json
import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from coverage.numbits import numbits_to_nums
from defusedxml import ElementTree

from kcojit.compression import GZIP_ERRORS, SizeLimitError, gunzip, read_file
from kcojit.errors import KcojitError

MAX_BYTES = 256 * 2**20
MAX_LINES = 30_000_000  # That the blocks of one Go profile may span.
MAX_SQL_STEPS = 500_000_000
FORMATS = "LCOV, Cobertura XML, coverage.py's JSON or data file, a Go profile, JaCoCo XML or Istanbul JSON"

_LCOV = re.compile(rb"^(?:TN|SF):", re.MULTILINE)
_GO_BLOCK = re.compile(r"(.+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)")
_DAMAGE_ERRORS = (
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError),
    *(ParseError, sqlite3.Error, *GZIP_ERRORS),
)


class CoverageError(KcojitError):
    """A coverage report cannot be used."""


@dataclass
class FileCoverage:
    """What one report says about one file."""

    run: set[int] = field(default_factory=set)
    missed: set[int] = field(default_factory=set)  # A line that is also in `run` did run.
    lists_only_run: bool = False  # The Python source must tell which other lines are statements.
    has_whole_blocks: bool = False  # The lines include the comments and braces within a block.

    def add(self, line: Any, hits: Any) -> None:
        if float(hits) > 0:
            self.run.add(int(line))
        else:
            self.missed.add(int(line))


@dataclass
class Report:
    files: dict[str, FileCoverage] = field(default_factory=lambda: defaultdict(FileCoverage))
    roots: list[str] = field(default_factory=list)  # The folders at which the tool says its paths start.


def read_report(path: Path) -> Report:
    try:
        content = read_file(path, MAX_BYTES)
    except SizeLimitError as error:
        raise _too_large(str(path)) from error
    except OSError as error:
        raise CoverageError(f"cannot read {path}: {error.strerror}. Name a coverage report.") from error
    return parse_report(content, str(path))


def parse_report(content: bytes, name: str) -> Report:
    """Parse a report, gzipped or not. `name` is used in error messages."""
    try:
        report = _parse(gunzip(content, MAX_BYTES))
    except SizeLimitError as error:
        raise _too_large(name) from error
    except _DAMAGE_ERRORS as error:
        raise CoverageError(f"{name} is damaged or cut short. Have the tool write it again.") from error
    if report is None:
        raise CoverageError(f"{name} is not a coverage report. Name one of: {FORMATS}.")
    return report


def _too_large(name: str) -> CoverageError:
    return CoverageError(f"{name} holds over {MAX_BYTES >> 20} MiB. Write a report for each part.")


def _parse(content: bytes) -> Report | None:
    if content.startswith(b"SQLite format 3"):
        return _parse_coverage_py_data(content)
    content = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    if content.startswith(b"<"):
        return _parse_xml(ElementTree.fromstring(content))
    if content.startswith(b"{"):
        return _parse_json(json.loads(content))
    if content.startswith(b"mode:"):
        return _parse_go_profile(content.decode(errors="surrogateescape"))
    if _LCOV.search(content):
        return _parse_lcov(content.decode(errors="surrogateescape"))
    return None


def _parse_lcov(text: str) -> Report:
    report = Report()
    path = None
    fields: dict[str, list[str]] = defaultdict(list)
    for line in io.StringIO(text):
        key, _, value = line.strip().partition(":")
        if key in ("SF", "KF"):
            path = value.strip()
        elif key == "end_of_record" and path is not None:
            _add_lcov_record(report.files[path], fields)
            path = None
            fields.clear()
        elif key in ("DA", "BRDA", "FN", "FNDA"):
            fields[key].append(value)
    if path is not None or fields:
        raise ValueError("the last record has no end")
    return report


def _add_lcov_record(file: FileCoverage, fields: dict[str, list[str]]) -> None:
    """Add one file's lines. One without a count is judged by its branches or function, as in diff-cover."""
    hits: dict[int, float] = defaultdict(float)
    for value in fields["DA"]:
        line, count, *_ = value.split(",")
        hits[int(line)] += float(count)

    branches: dict[int, list[bool]] = defaultdict(list)
    for value in fields["BRDA"]:
        line, *_, count = value.split(",")
        branches[int(line)].append(count not in ("-", "0"))
    for number, taken in branches.items():
        has_run = any(taken) if number in hits else all(taken)
        hits[number] += has_run

    calls = {}
    for value in fields["FNDA"]:
        count, name = value.split(",", 1)
        calls[name] = float(count)
    for value in fields["FN"]:
        line, name = value.split(",", 1)
        hits.setdefault(int(line), calls.get(re.sub(r"^\d+,", "", name), 0))  # An end line may come first.

    for number, total in hits.items():
        file.add(number, total)


def _parse_go_profile(text: str) -> Report:
    report = Report()
    lines_left = MAX_LINES
    for row in io.StringIO(text):
        if row.startswith("mode:") or not row.strip():
            continue  # Profiles are often concatenated.
        block = _GO_BLOCK.fullmatch(row.strip())
        if not block:
            raise ValueError("a row is not a block")
        first, last, statements, hits = map(int, block.groups()[1:])
        lines_left -= abs(last - first)
        if lines_left < 0:
            raise SizeLimitError
        file = report.files[block[1]]
        file.has_whole_blocks = True
        if hits:
            file.run.update(range(first, last + 1))
        elif statements:
            file.missed.update(range(first, last + 1))
    return report


def _parse_xml(root: Element) -> Report | None:
    if root.tag == "report":
        return _parse_jacoco(root)
    if root.tag == "coverage" and root.find("packages") is not None:
        return _parse_cobertura(root)
    return None


def _parse_cobertura(root: Element) -> Report:
    report = Report()
    for source in root.iterfind("sources/source"):
        report.roots.append((source.text or "").strip())
    for element in root.iter("class"):
        file = report.files[element.attrib["filename"]]
        for line in element.iterfind("lines/line"):
            file.add(line.attrib["number"], line.attrib["hits"])
    return report


def _parse_jacoco(root: Element) -> Report:
    report = Report()
    for package in root.iter("package"):
        for element in package.iterfind("sourcefile"):
            file = report.files[f"{package.attrib['name']}/{element.attrib['name']}".lstrip("/")]
            for line in element.iterfind("line"):
                file.add(line.attrib["nr"], line.get("ci", 0))
    return report


def _parse_json(document: dict[str, Any]) -> Report | None:
    if "meta" in document and "files" in document:
        return _parse_coverage_py_json(document["files"])
    entries = document.get("coverageMap", document)  # Jest's --json puts the coverage under this key.
    report = Report()
    for path, entry in entries.items():
        if not isinstance(entry, dict):
            return None
        entry = entry.get("data", entry)
        if "statementMap" not in entry:
            return None
        file = report.files[path]
        for key, statement in entry["statementMap"].items():
            file.add(statement["start"]["line"], entry["s"][key])
    return report


def _parse_coverage_py_json(files: dict[str, Any]) -> Report:
    report = Report()
    for path, entry in files.items():
        report.files[path].run.update(map(int, entry["executed_lines"]))
        report.files[path].missed.update(map(int, entry["missing_lines"]))
    return report


def _parse_coverage_py_data(content: bytes) -> Report:
    """Read the database in memory. coverage.py's own reader needs a file, and may write to it."""
    report = Report()
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        database.set_progress_handler(lambda: 1, MAX_SQL_STEPS)
        if database.execute("SELECT 1 FROM sqlite_master WHERE type = 'view'").fetchone():
            raise ValueError("a view could compute rows without end")
        by_id = {}
        for id, path in database.execute("SELECT id, path FROM file"):
            by_id[id] = report.files[str(path)]
            by_id[id].lists_only_run = True
        for id, bits in database.execute("SELECT file_id, numbits FROM line_bits"):
            by_id[id].run.update(numbits_to_nums(bits))
        for id, start, end in database.execute("SELECT DISTINCT file_id, fromno, tono FROM arc"):
            by_id[id].run.update(line for line in (int(start), int(end)) if line > 0)
    return report
