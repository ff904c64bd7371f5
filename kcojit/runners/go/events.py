"""Reading the events that one test binary logged. events.go and lines.go write them."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kcojit.runners.go.source import Span

_METHOD_PREFIX = "testing.(*common)."


class GoFailure(NamedTuple):
    exception: str
    places: list[str]  # Each is `file:line`, from the innermost frame.


@dataclass(eq=False)
class GoTest:
    name: str  # In full, as in `TestCart/empty`.
    parent: "GoTest | None"
    place: str
    hits: set[str]  # With those of its parents from before it started.
    outcome: str = "unfinished"
    seconds: float = 0
    failure: GoFailure | None = None  # Its own, and not a subtest's.
    children: list["GoTest"] = field(default_factory=list)
    shares_hits: bool = False  # Other tests ran at the same time.

    def all_hits(self) -> set[str]:
        return self.hits.union(*(child.all_hits() for child in self.children))


class GoProcess:
    """The tests of one binary, in the order in which they started."""

    def __init__(self, log: Path) -> None:
        self.folder = ""
        self.tests: list[GoTest] = []
        self.blocks: dict[str, tuple[str, Span]] = {}  # The file and the span for each counter.
        self.startup_hits: set[str] = set()
        self.has_panicked = False
        self.has_timed_out = False
        self._open: dict[str, GoTest] = {}
        self._unpaused: set[GoTest] = set()
        self._suite = ""
        with log.open("rb") as lines:
            for line in lines:
                if line.endswith(b"\n"):  # A kill may cut the last one short.
                    self._read(*os.fsdecode(line[:-1]).split("\t"))

    def running(self) -> set[GoTest]:
        """Return the tests that are neither paused nor waiting for a subtest."""
        running = set(self._unpaused)
        for test in self._unpaused:
            parent = test.parent
            while parent is not None:
                running.discard(parent)
                parent = parent.parent
        return running

    def _read(self, kind: str, *fields: str) -> None:
        if kind == "package":
            self.folder = "\t".join(fields)
        elif kind == "block":
            self.blocks[fields[0]] = "\t".join(fields[1:-1]), tuple(map(int, fields[-1].split()))
        elif kind == "hits":
            self._add_hits(fields)
        elif kind == "timeout":
            self.has_timed_out = True
        elif self._open and fields[0] != self._suite:
            return  # A test is running a suite of its own, whose failures may be expected.
        elif kind == "start":
            self._start(*fields[:4])
        elif fields[1] in self._open:
            self._update(self._open[fields[1]], kind, fields[2:])

    def _add_hits(self, hits: tuple[str, ...]) -> None:
        if not self.tests:
            self.startup_hits.update(hits)
        running = self.running()
        for test in running:
            test.hits.update(hits)
            test.shares_hits |= len(running) > 1

    def _start(self, suite: str, name: str, parent_name: str, place: str) -> None:
        parent = self._open.get(parent_name)
        test = GoTest(name, parent, place, set())
        if parent is not None:
            parent.children.append(test)
            test.hits.update(parent.hits)
            test.shares_hits = parent.shares_hits
        self._suite = suite
        self._open[name] = test
        self._unpaused.add(test)
        self.tests.append(test)

    def _update(self, test: GoTest, kind: str, fields: tuple[str, ...]) -> None:
        if kind == "pause":
            self._unpaused.discard(test)
        elif kind == "resume":
            self._unpaused.add(test)
        elif kind == "end":
            test.outcome = fields[0]
            test.seconds = int(fields[1]) / 1e9
            self._unpaused.discard(test)
            del self._open[test.name]
        elif kind == "panic":
            self.has_panicked = True
            test.outcome = "failed"
            exception = "panic" if fields[0] == "<nil>" else f"panic({fields[0]})"
            test.failure = GoFailure(exception, list(fields[2::2]))
        elif kind == "fail" and test.failure is None and not self.has_panicked:
            test.failure = _reported_failure(fields[::2], fields[1::2])


def _reported_failure(functions: tuple[str, ...], places: tuple[str, ...]) -> GoFailure | None:
    """Name a failure after the method that the test called. Return None if a subtest passed it up."""
    methods = []
    for function in functions:
        if not function.startswith(_METHOD_PREFIX):
            break
        methods.append(function.removeprefix(_METHOD_PREFIX))
    if not methods or methods.count("Fail") > 1:
        return None
    if "checkRaces" in methods:
        return GoFailure("DataRace", [])
    return GoFailure(f"t.{methods[-1]}", list(places))
