"""The base class of expected errors, and how to recognize a lack of memory among the others."""

OUT_OF_MEMORY = "there is not enough memory. Close other programs, or raise the limit ('ulimit -v')."

# What the C library, the dynamic loader, C++, zlib and Python's threads say when an allocation fails.
_OUT_OF_MEMORY_MESSAGES = (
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


class KcojitError(Exception):
    """An expected error. Its message is one line that names the cause and says what to do."""


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error`, or an error that led to it, means that memory ran out."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, MemoryError):
            return True
        text = str(cause).lower()
        if any(message in text for message in _OUT_OF_MEMORY_MESSAGES):
            return True
        cause = cause.__context__
    return False
