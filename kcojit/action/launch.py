"""The script that `action.yml` runs, on a Python in which nothing is installed."""

import os
import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.stdout is None:  # It is closed, and the next file that we opened would take its place.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.set_inheritable(1, True)
        sys.stdout = sys.stderr

    # Under `python -I` neither the workspace nor this folder is on the path.
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from kcojit.action.main import main

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that what we started ends with us.
    raise SystemExit(main(has_packages="--has-packages" in sys.argv))
