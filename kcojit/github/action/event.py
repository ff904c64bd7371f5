"""The event that started the workflow. People write its file by hand to try a workflow on their machine."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from kcojit.errors import KcojitError
from kcojit.github import MAX_EVENT_BYTES

_CURE = "Point GITHUB_EVENT_PATH at a whole event, as GitHub sends it."


class _Fields(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise KcojitError(f"the event lacks the field '{name}'. {_CURE}")


def read_event(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_EVENT_BYTES + 1)
    if len(content) > MAX_EVENT_BYTES:
        raise KcojitError(f"{path} is over {MAX_EVENT_BYTES >> 20} MiB. {_CURE}")
    try:
        event = json.loads(content, object_hook=_Fields)
    except ValueError as error:
        raise KcojitError(f"{path} is not JSON: {error}. {_CURE}") from error
    except RecursionError as error:
        raise KcojitError(f"{path} nests too deep. {_CURE}") from error
    if not isinstance(event, dict):
        raise KcojitError(f"{path} is not a JSON object. {_CURE}")
    return event
