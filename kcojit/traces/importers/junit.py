"""JUnit XML, in its many dialects. Only names, outcomes and times are kept, never messages or output."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from kcojit.errors import KcojitError
from kcojit.traces.importers.inputs import (
    Case,
    MalformedError,
    Outcome,
    check_test_count,
    checked_input,
    clean_name,
    labelled_files,
    parse_duration,
)

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 100

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", re.IGNORECASE)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,10}));")

_FAILED_STATUSES = {"fail", "failed", "error"}
_SKIPPED_STATUSES = {"notrun", "disabled", "skipped", "ignored", "inconclusive", "untested", "suppressed"}
_JAVASCRIPT_SUITES = {"jest tests", "vitest tests", "Mocha Tests"}
_UNITTEST_SUITE = re.compile(r"[\w.]+-\d{14}")  # unittest-xml-reporting adds the time to a class's name.
_GO_TEST = re.compile(r"(Test|Example|Fuzz)\w*(/\S*)?")


def read_junit(places: Sequence[Path]) -> list[Case]:
    """Return every entry of the reports. A test that was retried may have several."""
    cases: list[Case] = []
    for path, label in labelled_files(places, (".xml",)).items():
        with checked_input(path, "a JUnit XML report", MAX_BYTES):
            _parse(path.read_bytes(), _Collector(cases, path, label))
    if not cases:
        raise KcojitError(f"{places[0]} names no test. Give --junit the JUnit XML report of the same run.")
    return cases


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    number: int
    children: list["_Element"] = field(default_factory=list)  # Kept only for a test case.
    properties: set[str] = field(default_factory=set)


class _Collector:
    """The parser's target. It builds no tree, since most of a report is output that nobody needs."""

    def __init__(self, cases: list[Case], path: Path, label: str) -> None:
        self._cases = cases
        self._path = path
        self._label = label
        self._open: list[_Element] = []
        self._count = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._count += 1
        element = _Element(tag.rpartition("}")[2], attributes, self._count)
        if self._open and self._open[-1].tag == "testcase":
            self._open[-1].children.append(element)
        elif element.tag == "property" and len(self._open) > 1:
            self._open[-2].properties.add(attributes.get("name", ""))
        self._open.append(element)
        if len(self._open) > MAX_DEPTH:
            raise MalformedError(f"it nests over {MAX_DEPTH} deep")

    def end(self, _tag: str) -> None:
        element = self._open.pop()
        if element.tag != "testcase":
            return
        case = self._case(element)
        # pytest writes an empty entry for a test that was interrupted.
        if case.name or case.owner or case.outcome == "failed":
            self._cases.append(case)
            check_test_count(len(self._cases))

    def _case(self, element: _Element) -> Case:
        suites = [outer for outer in self._open if outer.tag == "testsuite"]
        files = [holder.attributes.get("file") for holder in (element, *reversed(suites))]
        failures = _failures(element)
        case = Case(
            owner=clean_name(element.attributes.get("classname", "")),
            name=clean_name(element.attributes.get("name", "")),
            outcome=_outcome(element),
            duration=parse_duration(element.attributes.get("time", "")),
            exception=failures[0].attributes.get("type", "") if failures else "",
            suites=tuple(clean_name(suite.attributes.get("name", "")) for suite in suites),
            file=next(filter(None, files), ""),
            report=self._path,
            report_label=self._label,
            position=len(self._cases),
            suite_number=suites[-1].number if suites else 0,
        )
        return _with_runner(case, self._open)


def _failures(case: _Element) -> list[_Element]:
    failures = []
    for child in case.children:
        # PHPUnit 9 lists a test without assertions as an error, but does not fail it.
        is_risky = child.attributes.get("type", "").endswith("RiskyTestError")
        if child.tag in ("failure", "error", "rerunFailure", "rerunError") and not is_risky:
            failures.append(child)
    return failures


def _outcome(case: _Element) -> Outcome:
    """Return a test's outcome. An expected failure counts as skipped, since it is no evidence."""
    statuses = {case.attributes.get(key, "").lower() for key in ("status", "result")}
    skips = [child.attributes for child in case.children if child.tag == "skipped"]

    # node:test and Catch2 list both a skip and the failure of a test that is allowed to fail.
    if any(skip.get("type") == "todo" or "!mayfail" in skip.get("message", "") for skip in skips):
        return "skipped"
    if _failures(case) or statuses & _FAILED_STATUSES:
        return "failed"
    if skips or statuses & _SKIPPED_STATUSES or "fail" in case.properties:  # Playwright's test.fail().
        return "skipped"
    if any(child.tag in ("flakyFailure", "flakyError") for child in case.children):
        return "flaky"
    return "passed"


def _with_runner(case: Case, ancestors: list[_Element]) -> Case:
    """Return the case with the runner that its report comes from, if that can be recognized."""
    names = {outer.attributes.get("name", "") for outer in ancestors}
    if names & {"pytest", "pytest tests"}:
        return replace(case, runner="pytest")
    if case.file.endswith(".py") and any(map(_UNITTEST_SUITE.fullmatch, names)):
        return replace(case, runner="unittest")
    if case.owner == "test":  # node:test gives every test this class.
        return replace(case, owner="", runner="javascript")
    if names & _JAVASCRIPT_SUITES:
        return replace(case, runner="javascript")
    has_go_version = any("go.version" in outer.properties for outer in ancestors)
    if has_go_version or ("/" in case.owner and _GO_TEST.fullmatch(case.name)):
        return replace(case, runner="go")
    return case


def _parse(content: bytes, collector: _Collector) -> None:
    text = _decode(content)
    # Runners copy terminal output into reports, with control characters that XML forbids.
    text = _FORBIDDEN.sub("\ufffd", _REFERENCE.sub(_allowed_reference, text))
    document = text.lstrip("\ufeff\ufffd \t\r\n")
    if not document:
        raise MalformedError("it is empty")
    skipped_lines = text.count("\n", 0, len(text) - len(document))

    parser = XMLParser(target=collector)
    try:
        parser.feed(document.rstrip("\ufffd \t\r\n"))
        parser.close()
    except DefusedXmlException as error:
        raise MalformedError("it declares entities") from error
    except ParseError as error:
        raise MalformedError(f"its XML is broken at line {error.position[0] + skipped_lines}") from error


def _decode(content: bytes) -> str:
    declared = _DECLARED_ENCODING.match(content)
    encoding = "utf-8"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif declared:
        encoding = declared[1].decode()
    try:
        return content.decode(encoding, errors="replace")
    except (LookupError, ValueError) as error:
        raise MalformedError("it declares an unknown encoding") from error


def _allowed_reference(reference: re.Match[str]) -> str:
    """Keep a character reference if XML allows it, and otherwise replace it."""
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    if code > 0x10FFFF or _FORBIDDEN.match(chr(code)):
        return "\ufffd"
    return reference[0]
