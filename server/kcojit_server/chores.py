"""Work that recurs for as long as the service runs."""

import logging
import threading
import time
from collections.abc import Callable

from kcojit.errors import KcojitError
from kcojit.github.faults import PassingFault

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
        pause, back_off = 0.0, 1.0
        while not self._stopping.wait(pause):
            try:
                self._action()
            except Exception as error:
                if self._stopping.is_set():  # What it works on has stopped too.
                    return
                _log.warning("%s: %s", self.name, error, exc_info=not isinstance(error, KcojitError))
                self._well_until = 0
                asked = error.retry_after if isinstance(error, PassingFault) else 0
                pause = max(min(back_off, self._interval), asked)
                back_off = 2 * pause
            else:
                self._well_until = time.monotonic() + self._interval + _LATENESS
                pause, back_off = self._interval, 1
