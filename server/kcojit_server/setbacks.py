"""Why a turn did not finish its job, as plain data that can leave a worker's process."""

import traceback
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from kcojit.errors import KcojitError
from kcojit.github.faults import PassingFault, Refusal


class Kind(Enum):
    OUTAGE = auto()
    RATE_LIMIT = auto()
    LOGIN = auto()
    CRASH = auto()
    PERMANENT = auto()


@dataclass(frozen=True)
class Setback:
    kind: Kind
    reason: str
    wait: float = 0  # The seconds that GitHub asked for.

    @classmethod
    def of(cls, error: Exception) -> Self:
        if not isinstance(error, KcojitError):
            # Its message may quote private code, and a reason is logged and stored.
            place = traceback.extract_tb(error.__traceback__)[-1]
            return cls(
                Kind.CRASH, f"{type(error).__name__} at {place.filename}:{place.lineno}. Please report it."
            )
        if isinstance(error, PassingFault):
            return cls(Kind.RATE_LIMIT if error.is_rate_limit else Kind.OUTAGE, str(error), error.retry_after)
        is_login = isinstance(error, Refusal) and error.status == 401
        return cls(Kind.LOGIN if is_login else Kind.PERMANENT, str(error))
