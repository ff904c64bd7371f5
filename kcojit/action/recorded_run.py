"""What the step that recorded a failed run hands to the step that runs the experiments.

The first of them has no packages, so this imports msgspec only for reading.
"""

import json
import pkgutil
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from kcojit.files import write_atomically
from kcojit.runners.protocol import Invocation


@dataclass(frozen=True)
class RecordedRun:
    job_name: str
    traces: Path  # The folder that is uploaded.
    seconds: float
    invocations: list[Invocation]  # They hold the tests' environment, so they are never uploaded.

    def save(self, path: Path) -> None:
        fields = asdict(self)
        # A runner may have its own subclass, with more fields.
        for invocation, saved in zip(self.invocations, fields["invocations"], strict=True):
            saved["class"] = f"{type(invocation).__module__}:{type(invocation).__name__}"
        write_atomically(path, json.dumps(fields, default=str).encode(), mode=0o600)


def load_recorded_run(path: Path) -> RecordedRun:
    import msgspec

    # Unlike msgspec's parser, `json` keeps the bytes of a variable that is not UTF-8.
    fields = json.loads(path.read_bytes())
    convert = partial(msgspec.convert, dec_hook=lambda _type, text: Path(text))
    invocations = [convert(saved, pkgutil.resolve_name(saved["class"])) for saved in fields["invocations"]]
    recorded: RecordedRun = convert(fields, RecordedRun)
    return replace(recorded, invocations=invocations)
