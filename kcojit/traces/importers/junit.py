"""JUnit XML, in its many dialects. Only names, verdicts and times are kept, never messages or output."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from kcojit.errors import KcojitError
from kcojit.traces.importers.inputs import Malformed, as_time, check_test_count, labelled_files, reading
from kcojit.traces.importers.model import Case

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 100

# Some tools put the message into `type`.
_EXCEPTION = re.compile(r"(\w+[.$\\])*\w{0,99}(Error|Exception|Failure)", re.ASCII)


def read_junit(places: Sequence[Path]) -> list[Case]:
    cases: list[Case] = []
    for path, label in labelled_files(places, (".xml",)).items():
        with reading(path, "a JUnit XML report", MAX_BYTES):
            _parse(path.read_bytes(), _Collector(cases, label))
    if not cases:
        raise KcojitError(f"{places[0]} names no test. Give --junit the JUnit XML report of the same run.")
    return cases


class _Element(NamedTuple):
    tag: str
    attributes: dict[str, str]
    place: int  # Among the cases, if it is one.


class _Collector:
    """The parser's target. It builds no tree, since most of a report is output that nobody needs."""

    def __init__(self, cases: list[Case], label: str) -> None:
        self._cases, self._label = cases, label
        self._open: list[_Element] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        element = _Element(tag, attributes, len(self._cases))
        if tag == "testcase":
            self._cases.append(self._case(attributes))
            check_test_count(len(self._cases))
        elif self._open and (parent := self._open[-1]).tag == "testcase":
            self._cases[parent.place] = _judged(self._cases[parent.place], tag, attributes)
        self._open.append(element)
        if len(self._open) > MAX_DEPTH:
            raise Malformed(f"it nests over {MAX_DEPTH} deep")

    def end(self, _tag: str) -> None:
        self._open.pop()

    def _case(self, own: dict[str, str]) -> Case:
        suites = [outer.attributes for outer in self._open if outer.tag == "testsuite"]
        return Case(
            owner=own.get("classname", "").strip(),
            name=own.get("name", "").strip(),
            outcome="skipped" if own.get("status") in ("notrun", "disabled") else "passed",
            duration=as_time(own.get("time", "")),
            suites=tuple(suite.get("name", "") for suite in suites),
            file=next((file for holder in (own, *suites[::-1]) if (file := holder.get("file"))), ""),
            report=self._label,
        )


def _judged(case: Case, child: str, attributes: dict[str, str]) -> Case:
    """The case, given one more of its children. Its first failure stands."""
    if case.outcome == "failed":
        return case
    if child in ("failure", "error"):
        exception = attributes.get("type", "")[:200]
        return replace(case, outcome="failed", exception=exception if _EXCEPTION.fullmatch(exception) else "")
    return replace(case, outcome="skipped") if child == "skipped" else case


def _parse(content: bytes, collector: _Collector) -> None:
    parser = XMLParser(target=collector)
    try:
        parser.feed(content)
        parser.close()
    except Malformed:
        raise
    except DefusedXmlException as error:
        raise Malformed("it declares entities") from error
    except ParseError as error:
        raise Malformed(f"its XML is broken at line {error.position[0]}") from error
    except (LookupError, ValueError) as error:
        raise Malformed("its encoding is neither UTF-8 nor UTF-16") from error
