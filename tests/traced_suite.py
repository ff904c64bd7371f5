"""Real pytest runs under the recorder.

TRACED_PYTHONS may list other interpreters to run them under, each with pytest, pytest-cov and pytest-xdist.
"""

import gzip
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from kcojit.traces.reading import load_traces

PYTHONS = os.environ.get("TRACED_PYTHONS", "").split() or [sys.executable]
UNPLUGGED = "-p no:hypothesispytest -p no:cacheprovider -p no:asyncio -p no:platformdirs"
ON_DEMAND = {"pytest_cov": "--cov", "xdist": "-n", "xdist.looponfail": "--looponfail", "fakefs": "-pfakefs"}

CALC = """\
LIMIT = 10


def clamp(number):
    return min(number, LIMIT)


def add(a, b):
    return clamp(a + b)


def subtract(a, b):
    return clamp(b - a)
"""
TESTS = """\
import pytest
import calc

@pytest.mark.parametrize("number", range(4))
def test_add(number):
    assert calc.add(number, 1) == number + 1

def test_subtract():
    a = 3
    b = 1
    assert calc.subtract(a, b) == 2
"""


class Suite:
    """A project with a src layout and one bug."""

    def __init__(self, repo, python, kcojit):
        self.repo, self.python, self.kcojit = repo, python, kcojit
        self.folder = repo.path
        config = f"[pytest]\npythonpath = src\naddopts = {UNPLUGGED}"
        self.commit = repo.commit(
            "Start", {"src/calc.py": CALC, "tests/test_calc.py": TESTS, "pytest.ini": config}
        )

    def write(self, files):
        self.repo.write({path: text and dedent(text) for path, text in files.items()})

    def command(self, *options):
        """Plugins that no option asks for stay unloaded, which saves a tenth of each run."""
        unused = [name for name, flag in ON_DEMAND.items() if not any(at.startswith(flag) for at in options)]
        return [self.python, "-m", "pytest", "-q", *(f"-pno:{name}" for name in unused), *options]

    def need(self, module):
        if subprocess.run([self.python, "-c", f"import {module}"], capture_output=True).returncode:
            pytest.skip(f"this Python has no {module}")

    @property
    def has_monitoring(self):
        return (
            subprocess.run([self.python, "-c", "from sys import monitoring"], capture_output=True).returncode
            == 0
        )

    def python_prints(self, code):
        return subprocess.check_output([self.python, "-c", code], text=True).strip()

    def run_plainly(self, *options):
        return subprocess.run(self.command(*options), cwd=self.folder, capture_output=True, text=True)

    def record(self, *options, ours=()):
        return self.kcojit(self.folder, "trace", *ours, "--", *self.command(*options))

    def diagnose(self):
        return self.kcojit(self.folder, "diagnose", "--no-diff", "--format=json").json

    @property
    def trace(self):
        return load_traces([self.folder / "kcojit-traces"], on_other_file=print)

    @property
    def outcomes(self):
        return {test.id: test.outcome for test in self.trace.tests}

    @property
    def text(self):
        return "".join(
            gzip.decompress(path.read_bytes()).decode() for path in self.folder.glob("kcojit-traces/*.gz")
        )

    def test(self, name):
        (found,) = [test for test in self.trace.tests if test.id.endswith(name)]
        return found

    def lines(self, name, path="src/calc.py"):
        return self.test(name).lines.by_path().get(path, set())


@pytest.fixture(params=PYTHONS, ids=[f"traced_python{number}" for number in range(len(PYTHONS))])
def suite(request, repo, kcojit, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PYTEST_", "COV", "PYTHONPATH"))]:
        monkeypatch.delenv(name)
    return Suite(repo, request.param, kcojit)
