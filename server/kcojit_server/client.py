"""A client for GitHub that leaves all long waits to the queue."""

import time
from collections.abc import Callable

from kcojit.github.client import Client
from kcojit.github.faults import PassingFault
from kcojit.retry import RetryPolicy

_TIMEOUT = 15  # GitHub itself gives up on a request after ten seconds.
_RETRY = RetryPolicy(first_delay=0.1, max_attempts=3, growth=5)


class BriskClient(Client):
    """Repeats a failed request twice, since a new turn must repeat all the requests before it too."""

    def __init__(self, api_url: str, token: Callable[[], str]) -> None:
        super().__init__(api_url, token, timeout=_TIMEOUT)

    def wait_out(self, fault: PassingFault, attempt: int) -> None:
        if fault.is_rate_limit or fault.retry_after > 1 or not _RETRY.allows_retry(attempt):
            raise fault
        time.sleep(_RETRY.delay(attempt))
