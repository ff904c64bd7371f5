"""Real runs of unittest under the recorder."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from traced_suite import CALC

from kcojit.runners.launch import RunOptions, record, rerun
from kcojit.runners.protocol import Selection
from kcojit.runners.reproduce import FailedTest, reproduce_command
from kcojit.traces.reading import load_traces
from kcojit.traces.trace import Frame

from runner_contract import Example, RunnerContract

TESTS = """\
import os, unittest
import calc

class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(1, 2), 3)

    def test_subtract(self):
        self.assertEqual(calc.subtract(3, 1), 2, os.environ.get("CONTRACT_SECRET"))

if __name__ == "__main__":
    unittest.main()
"""
FIXED = CALC.replace("b - a", "a - b")
SUBTRACT = "tests/test_calc.py::Calc::test_subtract"


@pytest.fixture
def project(suite, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(suite.folder / "src"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PATH", f"{Path(suite.python).parent}{os.pathsep}{os.environ['PATH']}")
    suite.write({"tests/__init__.py": "", "tests/test_calc.py": TESTS})
    return suite


def trace(project, command="python -m unittest"):
    return project.kcojit(project.folder, "trace", "--", "sh", "-c", command)


def run(project, command):
    return subprocess.run(command, shell=True, cwd=project.folder, capture_output=True, text=True)


def outcomes(project):
    return {id.partition("::")[2] or id: outcome for id, outcome in project.outcomes.items()}


class TestUnittest(RunnerContract):
    @pytest.fixture
    def example(self, repo, monkeypatch):
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        makefile = "test:\n\tpython -m unittest discover -s tests\n"
        repo.commit("Start", {"calc.py": CALC, "tests/test_calc.py": TESTS, "Makefile": makefile})
        passing = "tests/test_calc.py::Calc::test_add"
        return Example(
            repo, ["make", "test"], SUBTRACT, passing, "calc.py", "subtract", 13, FIXED, "def (:\n"
        )


@pytest.mark.parametrize(
    ("command", "reproduce"),
    [
        ("python -m unittest -v", "python -m unittest tests.test_calc.Calc.test_subtract"),
        ("python -m unittest tests.test_calc.Calc", "python -m unittest tests.test_calc.Calc.test_subtract"),
        ("python tests/test_calc.py", "python tests/test_calc.py Calc.test_subtract"),
        ("python -m tests.test_calc", "python -m tests.test_calc Calc.test_subtract"),
        (
            "python -m unittest discover tests",
            "python -m unittest discover -s tests -p test_calc.py -k '*.Calc.test_subtract'",
        ),
    ],
)
def test_each_way_to_start_it_is_recorded_and_reproduced(project, command, reproduce):
    plain, traced = run(project, command), trace(project, command)

    def timeless(output):
        return re.sub(r"in [\d.]+s|kcojit: the run is recorded.*\n", "", output)

    assert (traced.code, timeless(traced.err)) == (plain.returncode, timeless(plain.stderr))
    assert outcomes(project) == {"Calc::test_add": "passed", "Calc::test_subtract": "failed"}
    assert (project.lines("test_add"), project.lines("test_subtract")) == ({5, 9}, {5, 13})
    assert project.trace.import_lines.by_path()["src/calc.py"] == {1, 4, 8, 12}
    assert not project.trace.is_partial
    assert project.diagnose()["reproduce"] == reproduce
    assert "Ran 1 test" in run(project, reproduce).stderr


def test_every_kind_of_outcome(project):
    kinds = """
        import doctest, os, subprocess, sys, unittest
        import calc

        class Thing:
            def __repr__(self):
                return str(calc.add(1, 1))

        class Kinds(unittest.TestCase):
            @unittest.skip("")
            def test_skipped(self): pass
            @unittest.expectedFailure
            def test_expected(self): self.fail()
            @unittest.expectedFailure
            def test_unexpected(self): pass
            def test_subtest(self):
                for number in (None, 1):
                    with self.subTest(number): calc.add(number, 1)
            def test_skipped_subtest(self):
                with self.subTest(): self.skipTest("")
            def test_message(self): self.assertEqual(Thing(), 1)
            def test_nested(self):
                class Inner(unittest.TestCase):
                    def test_inner(self): self.fail()
                result = unittest.TestResult()
                unittest.defaultTestLoader.loadTestsFromTestCase(Inner).run(result)
                assert result.failures
            def test_child(self):
                assert "kcojit-" not in os.environ["PYTHONPATH"]
                subprocess.run([sys.executable, "-c", "import calc; calc.add(1, 1)"])

        class Waiting(unittest.IsolatedAsyncioTestCase):
            async def test_coroutine(self): calc.add(1, 1)

        class Twice(unittest.TestCase):
            value = 1
            def test_value(self): assert self.value

        def documented():
            '''
            >>> calc.subtract(3, 1)
            2
            '''

        def load_tests(loader, tests, pattern):
            again = Twice("test_value")
            again.value = 0
            return unittest.TestSuite([tests, again, doctest.DocTestSuite(__name__)])
    """
    project.write({"tests/test_calc.py": kinds})

    assert trace(project).code == 1

    assert outcomes(project) == {
        **dict.fromkeys(["Kinds::test_skipped", "Kinds::test_expected"], "skipped"),
        **dict.fromkeys(["Kinds::test_unexpected", "Kinds::test_subtest", "Kinds::test_message"], "failed"),
        **dict.fromkeys(["Kinds::test_skipped_subtest", "Kinds::test_nested", "Kinds::test_child"], "passed"),
        **dict.fromkeys(["Waiting::test_coroutine", "Twice::test_value"], "passed"),
        **dict.fromkeys(["Twice::test_value[1]", "tests.test_calc.documented"], "failed"),
    }
    subtest = project.test("::test_subtest")
    assert (subtest.exception, subtest.traceback[-1]) == ("TypeError", Frame("src/calc.py", 9, "add"))
    assert project.lines("test_child") == project.lines("test_coroutine") == {5, 9}
    assert project.lines("test_message") == set()


def test_set_up_counts_for_each_test_and_tear_down_for_the_last(project):
    classes = """
        import unittest
        import calc

        class Two:
            def test_a(self): pass
            def test_b(self): pass

        class Broken(Two, unittest.TestCase):
            @classmethod
            def setUpClass(cls): calc.add(None, 1)

        class Shared(Two, unittest.TestCase):
            @classmethod
            def setUpClass(cls): calc.subtract(1, 1)

        class Skipped(Two, unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest

        class Untidy(Two, unittest.TestCase):
            @classmethod
            def tearDownClass(cls): raise KeyError
    """
    module = (
        "import unittest\nfrom .test_calc import Two\nclass {}(Two, unittest.TestCase): pass\ndef {}(): 1 / 0"
    )
    project.write(
        {
            "tests/test_calc.py": classes,
            "tests/test_down.py": module.format("Down", "tearDownModule"),
            "tests/test_up.py": module.format("Up", "setUpModule"),
        }
    )

    trace(project)

    found = outcomes(project)
    assert {name: (found[f"{name}::test_a"], found[f"{name}::test_b"]) for name in ("Broken", "Up")} == {
        "Broken": ("failed", "failed"),
        "Up": ("failed", "failed"),
    }
    for name in ("Untidy", "Down"):
        assert (found[f"{name}::test_a"], found[f"{name}::test_b"]) == ("passed", "failed")
    assert (found["Skipped::test_b"], found["Shared::test_a"]) == ("skipped", "passed")
    assert project.test("Broken::test_b").traceback[-1] == Frame("src/calc.py", 9, "add")
    assert (project.lines("Shared::test_b"), project.lines("Untidy::test_a")) == ({5, 13}, set())


@pytest.mark.parametrize(
    ("command", "mistake", "exception"),
    [
        ("python -m unittest", "x = y", "NameError"),
        ("python -m unittest tests.test_calc.Calc", "import missing", "ModuleNotFoundError"),
        ("python -m unittest tests/test_calc.py", "x = (", "SyntaxError"),
        ("python tests/test_calc.py", "x = y", "NameError"),
    ],
)
def test_an_import_error_blames_the_line_that_raised(project, command, mistake, exception):
    project.write({"src/calc.py": f"\n{mistake}\n"})

    assert trace(project, command).code == 1

    found = project.diagnose()
    (failure,) = found["failures"]
    expected = {"id": "tests/test_calc.py", "exception": exception, "path": "src/calc.py", "line": 2}
    assert failure.items() >= expected.items()
    assert exception in run(project, found["reproduce"]).stderr


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "raise KeyboardInterrupt"])
def test_a_stopped_run_leaves_the_running_test(project, ending):
    stop = f"""
        import calc, os, unittest
        class Stop(unittest.TestCase):
            def test_stop(self): calc.add(1, 1); {ending}
    """
    project.write({"tests/test_stop.py": stop})

    trace(project)

    assert list(project.outcomes.values()) == ["passed", "failed", "unfinished"]
    assert (project.lines("test_stop"), project.trace.is_partial) == ({5, 9}, True)


def test_generated_names_hold_no_values_and_keep_their_numbers(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    generated = """
        import os, unittest
        class Cases(unittest.TestCase): pass
        for number in range(2):
            setattr(Cases, f"test_login_{os.environ['TOKEN']}_{number}", lambda self: self.fail())
    """
    project.write({"tests/test_calc.py": generated})

    trace(project, "python -m unittest -k _1")

    assert outcomes(project) == {"Cases::test_login*[1]": "failed"}
    assert "hunter" not in project.text
    assert project.diagnose()["reproduce"] == "python -m unittest tests.test_calc.Cases"


@pytest.mark.parametrize(
    "command",
    [
        "python -m pytest tests/test_calc.py",
        "python tests/test_main.py",
        "python -m unittest; python -m pytest",
    ],
)
def test_a_test_is_recorded_once_under_pytest(project, command):
    script = "from unittest import TestCase\nimport pytest\nif __name__ == '__main__': pytest.main(['tests'])"
    project.write({"tests/test_main.py": script})

    trace(project, command)

    assert project.text.count(f'"test","id":"{SUBTRACT}"') == 1 + ("unittest" in command)
    assert (project.test(SUBTRACT).outcome, project.lines(SUBTRACT)) == ("failed", {5, 13})
    assert not project.trace.is_partial


def test_coverage_keeps_its_total_and_a_rerun_does_without_it(project, tmp_path):
    command = "python -m coverage run --branch -m unittest; python -m coverage report -m"
    plain = run(project, command).stdout
    options = RunOptions(folder=project.folder, wants_invocations=True)

    assert trace(project, command).out == plain
    assert "TOTAL" in plain
    assert project.lines("test_subtract") == {5, 13}
    (invocation,) = record(["sh", "-c", command], tmp_path / "traces", options).invocations
    assert invocation.command[1:] == ["-m", "unittest"]


def test_a_selection_keeps_its_order_and_a_file_that_loads_again_passes(project, tmp_path):
    project.write({"tests/test_broken.py": "1 / 0", "tests/test_other.py": "open('imported', 'w').close()"})
    root = project.folder
    options = RunOptions(folder=root, wants_invocations=True)
    (invocation,) = record(["python", "-m", "unittest"], tmp_path / "first", options).invocations
    project.write({"tests/test_broken.py": "", "imported": None})

    def run_again(mode, ids):
        options = RunOptions(selection=Selection(mode, ids, invocation.tests))
        (file,) = rerun(invocation, root, root, tmp_path / mode, options).files
        return file

    file = run_again("only", ["tests/test_broken.py", SUBTRACT])
    found = {test.id: test.outcome for test in load_traces([file], print).tests}
    assert found == {"tests/test_broken.py": "passed", SUBTRACT: "failed"}
    assert not (root / "imported").exists()

    file = run_again("in_context", [SUBTRACT, SUBTRACT.replace("subtract", "add")])
    started = re.findall(r'"start","id":"[^"]*::(\w+)"', gzip.decompress(file.read_bytes()).decode())
    assert started == ["test_subtract", "test_add"]
    assert (root / "imported").exists()


def test_troubleshoot_runs_the_failing_test_first_and_stops(project):
    trace(project)

    done = project.kcojit(project.folder, "troubleshoot", "--format=json", "--", "python", "-m", "unittest")

    assert "Ran 1 test" in done.err
    assert done.json["files"][0]["path"] == "src/calc.py"


@pytest.mark.parametrize(
    ("runner", "id", "command"),
    [
        ("unittest", "app/tests/__init__.py::A::test", "python -m unittest app.tests.A.test"),
        ("unittest python=python3", "test_a.py::calc.add", "python3 -m unittest test_a"),
        ("unittest", "tests.test_a.A::test", "python -m unittest tests.test_a.A.test"),
        ("unittest script=run.py", "test_a.py::A::test", "python run.py"),
        (
            "unittest imports=tests",
            "tests/unit/test_a.py::A::test*[1]",
            "python -m unittest discover -s tests/unit -t tests -p test_a.py -k '*.A.*'",
        ),
        (
            "django script=src/manage.py",
            "src/app/tests.py::A::test",
            "python src/manage.py test app.tests.A.test",
        ),
        (
            "django-admin settings=app.settings",
            "app/settings.py",
            "python -m django test --settings=app.settings",
        ),
        ("unittest", "-c.py::A::test", None),
        ("unittest script=../other.py", "test_a.py::A::test", None),
        ("unittest 'open", "test_a.py::A::test", None),
    ],
)
def test_the_command_to_reproduce(runner, id, command):
    assert reproduce_command([FailedTest(runner, ".", id)]) == command
