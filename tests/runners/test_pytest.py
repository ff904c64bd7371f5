import os
import subprocess
import sys

import pytest

from runner_contract import Example, RunnerContract

CALC = "def add(a, b):\n    return a + b\n\n\ndef subtract(a, b):\n    return b - a\n"
TESTS = """\
import os
from shop import calc

def test_add():
    assert calc.add(1, 2) == 3

def test_subtract():
    assert calc.subtract(3, 1) == 2, os.environ["CONTRACT_SECRET"]
"""


@pytest.fixture(autouse=True)
def _pytest_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")  # noqa: PTH120
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


class TestPytest(RunnerContract):
    @pytest.fixture
    def example(self, repo, monkeypatch):
        repo.commit(
            "Start", {"src/shop/__init__.py": "", "src/shop/calc.py": CALC, "tests/test_calc.py": TESTS}
        )
        monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))
        return Example(
            repo,
            ["sh", "-c", "pytest -q"],
            failing="tests/test_calc.py::test_subtract",
            passing="tests/test_calc.py::test_add",
            path="src/shop/calc.py",
            function="subtract",
            line=6,
            fixed=CALC.replace("b - a", "a - b"),
            broken="def add(:\n",
        )


def test_a_test_in_a_folder_with_brackets_can_be_reproduced(repo, kcojit):
    tests = "def test_red():\n    assert False\n\ndef test_green():\n    pass\n"
    repo.commit(
        "Start", {"tests/[slug]/test_page.py": tests, "tests/test_other.py": tests.replace("False", "1")}
    )
    kcojit(repo, "trace", "--", "pytest")

    command = kcojit(repo, "diagnose", "--format=json").json["reproduce"]

    done = subprocess.run(command, shell=True, cwd=repo.path, capture_output=True, text=True)
    assert "1 failed, 3 deselected" in done.stdout
