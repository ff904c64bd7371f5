"""Running the go command, and passing its output on as it would be without kcojit's coverage flags."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from kcojit.runners.process import SignalForwarder

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM")]
_CHUNK_BYTES = 2**16
_IDLE_SECONDS = 0.2

_UNUSED_PATTERN = re.compile(rb"^warning: no packages being tested depend on matches for .*\n", re.MULTILINE)
_NO_TESTS = re.compile(rb"^\t(\S+)\t\tcoverage: (?:0\.0% of statements|\[no statements\])$", re.MULTILINE)
_NO_TESTS_JSON = re.compile(rb'"Output":"\\t([^\s"\\]+)\\t\\tcoverage: [^"]*"')
_PASSED_JSON = re.compile(rb'"Action":"pass"(,"Package":"([^"]+)","Elapsed")')


class Relay:
    """One start of the go command. Its output also goes into the file `log`."""

    def __init__(self, log: Path, *, hides_coverage: bool, may_print: Callable[[], bool]) -> None:
        self.was_signalled = False
        self._log = log
        self._hides_coverage = hides_coverage
        self._may_print = may_print
        self._held: list[tuple[int, bytes]] = []
        self._untested: set[bytes] = set()
        self._chunks = 0
        self._lock = threading.Lock()

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Return the exit code. Output is held back until `may_print` is true, or `release` is called."""
        self._log.write_bytes(b"")
        # One pipe keeps the order of the two streams.
        errors = subprocess.STDOUT if os.path.sameopenfile(1, 2) else subprocess.PIPE

        def send(number: int) -> None:
            with suppress(ValueError):  # Windows cannot send Ctrl-C, and its console has done so.
                process.send_signal(number)

        with SignalForwarder(_SIGNALS) as signals:
            process = subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=errors, close_fds=False
            )
            signals.forward_to(send)
            threads = []
            for target, pipe in ((1, process.stdout), (2, process.stderr)):
                if pipe is not None:
                    threads.append(threading.Thread(target=self._copy, args=(pipe, target), daemon=True))
                    threads[-1].start()
            code = process.wait()
            for thread in threads:
                self._join(thread)
        self.was_signalled = signals.has_received
        return code

    def release(self) -> None:
        for target, chunk in self._held:
            with suppress(OSError), open(target, "wb", closefd=False) as stream:
                stream.write(chunk)
        self._held.clear()

    def _join(self, thread: threading.Thread) -> None:
        """Wait for the last output, but not for a daemon that a test has left holding the pipe."""
        chunks = -1
        while thread.is_alive() and chunks != self._chunks:
            chunks = self._chunks
            thread.join(_IDLE_SECONDS)
            with self._lock:  # A slow reader of our output is no reason to stop.
                pass

    def _copy(self, pipe: IO[bytes], target: int) -> None:
        while chunk := os.read(pipe.fileno(), _CHUNK_BYTES):
            with self._lock:
                if self._hides_coverage:
                    chunk = self._without_coverage(chunk)
                with suppress(OSError), self._log.open("ab") as log:
                    log.write(chunk)
                self._held.append((target, chunk))
                if self._may_print():
                    self.release()
                self._chunks += 1

    def _without_coverage(self, chunk: bytes) -> bytes:
        """With coverage on, Go reports a package that has no tests as one that passed with 0%."""
        self._untested.update(_NO_TESTS_JSON.findall(chunk))
        chunk = _UNUSED_PATTERN.sub(b"", chunk)
        chunk = _NO_TESTS.sub(rb"?   \t\1\t[no test files]", chunk)
        chunk = _NO_TESTS_JSON.sub(rb'"Output":"?   \\t\1\\t[no test files]\\n"', chunk)
        return _PASSED_JSON.sub(self._skip_if_untested, chunk)

    def _skip_if_untested(self, match: re.Match[bytes]) -> bytes:
        if match[2] in self._untested:
            return b'"Action":"skip"' + match[1]
        return match[0]
