"""The GitHub App: a webhook that stores a job for each finished run, and the workers that handle it."""

from collections.abc import Iterator
from contextlib import contextmanager

from kcojit.errors import KcojitError


@contextmanager
def server_extra_required() -> Iterator[None]:
    """Wrap an import from this package, and explain a missing library to the user."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise KcojitError(
            f"the App needs '{error.name}', which is not installed. Run: pip install 'kcojit[server]'"
        ) from error
