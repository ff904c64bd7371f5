"""What coverage.py and pytest really write."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from coverage import CoverageData

IMPORT = "coverage", ".coverage", "--junit=report.xml"
IDS = [*(f"tests/test_calc.py::test_add[{case}]" for case in range(4)), "tests/test_calc.py::test_subtract"]


@pytest.fixture
def suite(suite, monkeypatch):
    monkeypatch.setenv("COVERAGE_CORE", "ctrace")  # The one that credits a line to every test.
    return suite


def coverage(suite, *arguments):
    subprocess.run([suite.python, "-m", "coverage", *arguments], cwd=suite.folder, capture_output=True)


def test_contexts_replace_a_recording_and_tell_the_same(suite, imports):
    suite.record("--cov=.", "--cov-context=test", "--junitxml=report.xml")
    recorded = imports.tests
    coverage(suite, "json", "--show-contexts")

    for data in (".coverage", "coverage.json"):
        assert imports({}, "coverage", data, "--junit=report.xml").err == ""
        assert list(suite.outcomes) == IDS
        assert imports.tests == recorded
        assert suite.trace.import_lines.by_path()["src/calc.py"] == {1, 4, 8, 12}
        assert "assert" not in imports.text
        assert json.loads(imports.text)["runner"] == "pytest"
    assert suite.diagnose()["functions"][0]["name"] == "subtract"


def test_branches_and_contexts_named_after_functions(suite, imports):
    suite.write({".coveragerc": "[run]\nbranch = true\ncontext = linux\ndynamic_context = test_function"})
    coverage(suite, "run", "--source=src", "-m", "pytest", "--junitxml=report.xml")

    imports({}, *IMPORT)

    assert imports.tests == {
        "tests/test_calc.py::test_add": ("passed", {"src/calc.py": {5, 9}}),
        "tests/test_calc.py::test_subtract": ("failed", {"src/calc.py": {5, 13}}),
    }


def test_coverage_without_contexts_is_refused(suite, imports):
    suite.run_plainly("--cov=src", "--junitxml=report.xml")

    assert "not per test. Run 'pytest --cov --cov-context=test'" in imports({}, *IMPORT).refusal


@pytest.mark.parametrize(
    "content", ["", "[]", '{"files": ["a"]}', "[" * 100_000, "SQLite format 3"], ids=range(5)
)
def test_other_files_are_refused(imports, content):
    assert "is not coverage.py's" in imports({".coverage": content}, *IMPORT).refusal


def test_another_database_is_refused(imports):
    with closing(sqlite3.connect(imports.repo.path / ".coverage")) as database:
        database.execute("CREATE TABLE file (id)")

    before = (imports.repo.path / ".coverage").read_bytes()

    assert "some other database" in imports({}, *IMPORT).refusal
    assert (imports.repo.path / ".coverage").read_bytes() == before


BASE = """\
import unittest
import calc

class Checks:
    def test_result(self):
        assert self.compute() == 2

class Plain(unittest.TestCase):
    compute = staticmethod(lambda: calc.add(1, 1))
    def test_own(self):
        assert self.compute() == 2
"""
CHILDREN = """\
import unittest
import calc
import test_base
from test_base import Checks as Shared

class Adding(Shared, unittest.TestCase):
    compute = staticmethod(lambda: calc.add(1, 1))

class Subtracting(Shared, test_base.Plain):
    compute = staticmethod(lambda: calc.subtract(9, 2))
"""


def test_inherited_methods_are_matched(suite, imports):
    suite.write({"tests/test_base.py": BASE, "tests/test_children.py": CHILDREN})
    suite.write({".coveragerc": "[run]\ndynamic_context = test_function"})
    tests = "tests/test_base.py", "tests/test_children.py"
    coverage(suite, "run", "--source=src", "-m", "pytest", *tests, "--junitxml=report.xml")

    done = imports({}, *IMPORT)

    both = {"src/calc.py": {5, 9, 13}}
    assert imports.tests == {
        "tests/test_base.py::Plain::test_own": ("passed", {}),
        "tests/test_children.py::Adding::test_result": ("passed", {}),
        "tests/test_children.py::Subtracting::test_own": ("failed", both),
        "tests/test_children.py::Subtracting::test_result": ("failed", both),
    }
    assert "no coverage was matched" not in done.err


def test_a_template_is_left_out_even_if_it_is_long_enough_for_the_numbers(suite, imports):
    suite.write({"page.html": "<p>{{ a }}</p>\n" * 9})
    suite.run_plainly("--cov", "--cov-context=test", "--junitxml=report.xml")
    data = CoverageData(suite.folder / ".coverage")
    data.read()
    data.set_context("tests/test_calc.py::test_subtract|run")
    data.add_lines({str(suite.folder / "page.html"): [1, 2]})
    before = (suite.folder / ".coverage").read_bytes()

    done = imports({}, *IMPORT)

    assert "page.html" not in imports.trace.files
    assert "do not fit the source: 'page.html'" in done.err
    assert (suite.folder / ".coverage").read_bytes() == before
