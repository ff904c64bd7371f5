"""A time limit on the hook's work."""

import faulthandler
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository

DEFAULT_SECONDS = 15
HISTORY_LIMIT = 1000  # The commits unknown to its model that the hook has time to read.
_GRACE_SECONDS = 3


class Overdue(BaseException):
    """Time is up. Like an interrupt, this passes every `except Exception` on its way out."""


def time_limit(repository: Repository) -> int:
    value = repository.config.get("kcojit.timeout", [str(DEFAULT_SECONDS)])[-1]
    if not (value.isdecimal() and 1 <= int(value) <= 3600):
        raise KcojitError(f"kcojit.timeout is '{value}' in git's configuration. Give 1 to 3600 seconds.")
    return int(value)


@contextmanager
def deadline(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise Overdue(seconds)

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    # Python handles no signal while native code is stuck. This ends the process, and the launcher warns.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
        faulthandler.cancel_dump_traceback_later()
