"""The GitHub App: a webhook that stores a job for each finished run, and the workers that handle it."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from kcojit.errors import KcojitError


@contextmanager
def server_extra_required() -> Iterator[None]:
    """Wrap an import from this package, and explain a missing library to the user."""
    try:
        yield
    except ModuleNotFoundError as error:
        # Under pipx, the `pip` on the PATH belongs to another environment.
        command = shlex.join([sys.executable, "-m", "pip", "install", "kcojit[server]"])
        raise KcojitError(f"the App needs '{error.name}', which is not installed. Run: {command}") from error
