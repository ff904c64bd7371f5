"""Reading the lock files in `locks/`. This imports only the standard library."""

import re
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).parents[2] / "locks"
_HASH = re.compile(r"--hash=sha256:([0-9a-f]{64})")


@dataclass(frozen=True)
class Pin:
    """One version of a package, with the SHA-256 hashes of its files for all platforms."""

    name: str
    marker: str  # The condition under which the package is needed, or an empty string.
    hashes: tuple[str, ...]
    line: str  # As pip reads it.


def lock_path(command: str) -> Path:
    return _FOLDER / f"{command}.txt"


def read_lock(path: Path) -> list[Pin]:
    pins = []
    for line in path.read_text("utf-8").replace("\\\n", "").splitlines():
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        requirement = line.partition("--hash")[0]
        name = requirement.partition("==")[0]
        marker = requirement.partition(";")[2].strip()
        pins.append(Pin(name, marker, tuple(_HASH.findall(line)), line))
    return pins
