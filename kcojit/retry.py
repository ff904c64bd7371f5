"""When to retry work that has failed."""

import math
import random
from dataclasses import dataclass


@dataclass(frozen=True)
class RetryPolicy:
    """Exponential back-off. Delays are in seconds, and attempts count from 1."""

    first_delay: float = 1
    max_delay: float = 3600
    max_attempts: float = math.inf
    growth: float = 2
    jitter: float = 0  # The share by which a delay varies, so that many jobs do not retry at once.

    def allows_retry(self, attempt: int) -> bool:
        """Whether another attempt may follow this failed one."""
        return attempt < self.max_attempts

    def delay(self, attempt: int, retry_after: float = 0) -> float:
        """The time to wait after a failed attempt. It is never less than the server's `retry_after`."""
        try:
            delay = min(self.first_delay * math.pow(self.growth, attempt - 1), self.max_delay)
        except OverflowError:  # A long outage can last for thousands of attempts.
            delay = self.max_delay
        delay *= random.uniform(1 - self.jitter, 1 + self.jitter)
        return max(delay, retry_after)
