"""What tox loads. It keeps PYTHONPATH from its commands, so the recorder is handed on here."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pluggy


@pluggy.HookimplMarker("tox")(optionalhook=True)  # tox 3 has no such hook.
def tox_before_run_commands(tox_env: Any) -> None:
    home, variables = str(Path(__file__).parent.parent), tox_env.environment_variables
    theirs = variables.get("PYTHONPATH", "")
    if home not in theirs.split(os.pathsep):
        variables["PYTHONPATH"] = home + os.pathsep + theirs if theirs else home
