"""Recording a sample of the tests after a run that recorded only outcomes. Standard library only.

The first run decides every outcome. The second only adds the lines of the failing tests and of some passing
ones, which rank the suspects about as well as the whole suite does.
"""

import gzip
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kcojit.runners.protocol import Invocation, Selection
from kcojit.runners.trace_files import END, write_trace

MAX_FAILING_TESTS = 100
MAX_PASSING_TESTS = 60

Record = dict[str, Any]


def sample_of(invocation: Invocation, files: Sequence[Path]) -> Selection | None:
    """Choose the tests to record, or return None if every failing test has its lines in `files`."""
    tests = _tests_in(files)
    unrecorded = [id for id in invocation.tests if id in tests and not tests[id].get("lines")]
    # A file that could not be loaded has its traceback, and no lines to gain.
    failing = [id for id in unrecorded if invocation.tests[id].has_failed and "::" in id]
    if not failing:
        return None
    passing = [id for id in unrecorded if tests[id]["outcome"] == "passed"]
    generator = random.Random(0)
    chosen = set(generator.sample(failing, min(len(failing), MAX_FAILING_TESTS)))
    chosen.update(generator.sample(passing, min(len(passing), MAX_PASSING_TESTS)))
    # A test that hangs would keep the later ones from running.
    ids = sorted(
        (id for id in unrecorded if id in chosen), key=lambda id: tests[id]["outcome"] == "unfinished"
    )
    return Selection("only", ids, invocation.tests)


def add_lines(second: Sequence[Path], first: Sequence[Path], trace_pattern: str) -> list[str]:
    """Copy the `second` run's traces beside the `first` run's, with the first run's outcomes.

    Return the ids of the failing tests that passed in the second run.
    """
    outcomes = {id: test["outcome"] for id, test in _tests_in(first).items()}
    passed_again = []
    for path in second:
        kept = []
        for record in _records(path):
            if record.get("type") == "test" and record["id"] in outcomes:
                outcome = outcomes[record["id"]]
                if outcome != "passed" and record["outcome"] == "passed":
                    passed_again.append(record["id"])
                kept.append(_with_outcome(record, outcome))
            elif record.get("type") not in ("test", "start", "end"):
                kept.append(record)
        write_trace(trace_pattern, [*kept, END])
    return passed_again


def _with_outcome(test: Record, outcome: str) -> Record:
    if test["outcome"] == outcome:
        return test
    return {"type": "test", "id": test["id"], "outcome": outcome, "lines": test.get("lines", {})}


def _tests_in(files: Sequence[Path]) -> dict[str, Record]:
    """Return each test's last record. One that only started is unfinished."""
    tests: dict[str, Record] = {}
    for path in files:
        running = None
        for record in _records(path):
            if record.get("type") == "test":
                tests[record["id"]] = record
            if record.get("type") in ("start", "test", "imports"):
                running = record["id"] if record["type"] == "start" else None
        if running is not None:
            tests.setdefault(running, {"outcome": "unfinished"})
    return tests


def _records(path: Path) -> Iterator[Record]:
    with gzip.open(path) as file:
        yield from map(json.loads, file)
