"""Turning a lack of memory, which native libraries handle in several ways, into one error."""

import sys
import warnings

OUT_OF_MEMORY = "there is not enough memory. Close other programs, or raise the limit ('ulimit -v')."

_MIN_FREE_BYTES_FOR_SCIPY = 200 * 2**20

# What the C library, the dynamic loader, C++, zlib and Python's threads say when an allocation fails.
_MESSAGES = (
    "cannot allocate memory",
    "failed to map segment",
    "cannot map zero-fill pages",
    "out of memory",
    "bad_alloc",
    "can't start new thread",
    # Native code that does not check an allocation causes these two.
    "error return without exception set",
    "without setting an exception",
)


def has_memory_limit() -> bool:
    """Whether `ulimit -v` or `ulimit -d` limits this process."""
    if sys.platform == "win32":
        return False
    import resource

    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)


class _ScipyGuard:
    """An import finder that fails early, since scipy's BLAS retries a failed allocation for ever."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "scipy":
            bytes(_MIN_FREE_BYTES_FOR_SCIPY)  # Reserves the memory without using it, or raises MemoryError.


def prepare_for_memory_limit() -> None:
    """Make libraries raise an error, instead of hanging or warning, when they reach the limit."""
    warnings.filterwarnings("ignore", "tqdm:disabling monitor")
    if _ScipyGuard not in sys.meta_path:
        sys.meta_path.insert(0, _ScipyGuard)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error`, or an error that led to it, means that memory ran out."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, MemoryError):
            return True
        text = str(cause).lower()
        if any(message in text for message in _MESSAGES):
            return True
        cause = cause.__context__
    return False
