import os
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[1] / "examples/shop/demo.sh"


def test_the_demo_shows_a_score_a_finding_and_a_confirmed_cause(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    done = subprocess.run([DEMO], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "% chance of needing a fix later" in done.stdout
    assert "Undoes an earlier fix\n  shop/shipping.py:18 restores" in done.stdout
    assert "Undoing the change to `surcharge` makes 1 of 1 failing test pass." in done.stdout
