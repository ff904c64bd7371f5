"""Reading the workflow's event. This imports only the standard library."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from kcojit.compression import SizeLimitError, read_file
from kcojit.errors import KcojitError
from kcojit.github import MAX_EVENT_BYTES

HINT = "Point GITHUB_EVENT_PATH at a whole event, as GitHub sends it."


class _Fields(dict[str, Any]):
    """A JSON object that reports a missing field as a user's error."""

    def __missing__(self, name: str) -> NoReturn:
        raise KcojitError(f"the event lacks the field '{name}'. {HINT}")


def read_event(path: Path) -> Mapping[str, Any]:
    try:
        content = read_file(path, MAX_EVENT_BYTES)
        event = json.loads(content, object_hook=_Fields)
    except SizeLimitError:
        raise KcojitError(f"{path} is over {MAX_EVENT_BYTES >> 20} MiB. {HINT}") from None
    except ValueError as error:
        raise KcojitError(f"{path} is not JSON: {error}. {HINT}") from error
    except RecursionError as error:
        raise KcojitError(f"{path} is nested too deeply. {HINT}") from error
    if not isinstance(event, dict):
        raise KcojitError(f"{path} is not a JSON object. {HINT}")
    return event
