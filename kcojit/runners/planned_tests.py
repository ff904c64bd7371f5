"""Running chosen tests with the user's own command. Their traces never reach the user's trace folder."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.runners.launch import RunOptions, record
from kcojit.runners.protocol import Selection
from kcojit.traces.reading import parse_trace
from kcojit.traces.trace import Trace, merge


@dataclass(frozen=True)
class PlannedTests:
    command: Sequence[str]

    def everything(self) -> Trace:
        return self._run_with_output(None)

    def until_failure(self, first: Sequence[str]) -> Trace:
        return self._run_with_output(Selection("first", first))

    def first_of(self, ids: Sequence[str]) -> Trace:
        """Run the first of these tests that still exists, and that the command does not filter out."""
        trace, _ = self._run(Selection("first_found", ids[:1]), subprocess.DEVNULL)
        has_run = any(test.id == ids[0] for test in trace.tests)
        if not has_run and len(ids) > 1:
            # The others come second, because looking for them imports more files.
            trace, _ = self._run(Selection("first_found", ids[1:]), subprocess.DEVNULL)
        return trace

    def _run_with_output(self, selection: Selection | None) -> Trace:
        trace, why_empty = self._run(selection, sys.stderr.fileno())
        if not trace.tests:
            raise KcojitError(why_empty)
        return trace

    def _run(self, selection: Selection | None, log: int) -> tuple[Trace, str]:
        with tempfile.TemporaryDirectory(prefix="kcojit-", ignore_cleanup_errors=True) as folder:
            recording = record(self.command, Path(folder), RunOptions(selection=selection, log=log))
            if recording.interrupted:
                raise KeyboardInterrupt
            traces = [parse_trace(path.read_bytes(), "the new trace") for path in recording.files]
        return merge(traces), recording.why_empty
