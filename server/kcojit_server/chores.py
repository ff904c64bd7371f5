"""Work that recurs for as long as the service runs."""

import logging
import threading
import time
from collections.abc import Callable

from kcojit.errors import KcojitError
from kcojit.github.faults import PassingFault
from kcojit.retry import RetryPolicy

_LATENESS = 10
_log = logging.getLogger(__name__)


class Chore(threading.Thread):
    """Done at the start, every `interval` seconds, and sooner after a failure."""

    def __init__(self, name: str, action: Callable[[], object], interval: float) -> None:
        super().__init__(name=name, daemon=True)
        self._action, self._interval = action, interval
        self._stopping = threading.Event()
        self._well_until = 0.0

    @property
    def is_well(self) -> bool:
        """False if the last round failed, or this one hangs."""
        return time.monotonic() < self._well_until

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        policy = RetryPolicy(max_delay=self._interval)
        pause, failures = 0.0, 0
        while not self._stopping.wait(pause):
            try:
                self._action()
            except Exception as error:
                if self._stopping.is_set():  # What it works on has stopped too.
                    return
                _log.warning("%s: %s", self.name, error, exc_info=not isinstance(error, KcojitError))
                self._well_until = 0
                asked = error.retry_after if isinstance(error, PassingFault) else 0
                failures += 1
                pause = policy.delay(failures, asked)
            else:
                self._well_until = time.monotonic() + self._interval + _LATENESS
                pause, failures = self._interval, 0
