"""What the recorder writes down."""

import json
import shutil

import pytest

from kcojit.recorder.source import checksum
from kcojit.traces.trace import Frame, Function


def test_it_records_outcomes_lines_functions_and_origin(suite, monkeypatch):
    monkeypatch.setenv("GITHUB_JOB", "unit")
    monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "2")

    assert suite.record("-W", "error").code == 1

    trace = suite.trace
    assert suite.outcomes == {
        **{f"tests/test_calc.py::test_add[{case}]": "passed" for case in range(4)},
        "tests/test_calc.py::test_subtract": "failed",
    }
    # The helper's line belongs to every test that ran it, not only to the first.
    assert suite.lines("test_add[0]") == suite.lines("test_add[3]") == {5, 9}
    assert suite.lines("test_subtract") == {5, 13}
    assert suite.test("test_subtract").exception == "AssertionError"
    assert suite.test("test_subtract").traceback == (Frame("tests/test_calc.py", 11, "test_subtract"),)
    assert trace.import_lines.by_path()["src/calc.py"] == {1, 4, 8, 12}
    assert Function("src/calc.py", "subtract", 12, 13) in trace.functions
    assert trace.files == {
        path: checksum((suite.folder / path).read_bytes()) for path in ("src/calc.py", "tests/test_calc.py")
    }
    header = json.loads(suite.text.splitlines()[0])
    assert header == {
        "kcojit_trace": 1,
        "commit": suite.commit,
        "job": "unit",
        "attempt": 2,
        "runner": "pytest",
        "folder": ".",
    }

    found = suite.diagnose()  # The source outranks the test.
    assert [file["path"] for file in found["files"]] == ["src/calc.py"]
    assert [found["functions"][0][key] for key in ("name", "line", "lines")] == ["subtract", 12, [13]]


def test_every_kind_of_test_and_outcome(suite):
    kinds = """
        import asyncio, threading, unittest
        import pytest
        import calc

        @pytest.fixture
        def broken(): raise KeyError

        @pytest.fixture
        def untidy():
            yield
            calc.add(1, None)

        def test_setup(broken): pass
        def test_teardown(untidy): pass

        @pytest.mark.skip
        def test_skipped(): pass

        @pytest.mark.xfail
        def test_expected(): assert False

        def test_thread():
            thread = threading.Thread(target=calc.add, args=(1, 2))
            thread.start()
            thread.join()

        def test_overflow():
            def deeper(): deeper()
            with pytest.raises(RecursionError): deeper()

        def test_coroutine():
            async def work():
                await asyncio.sleep(0)
                calc.add(1, 2)
            asyncio.run(work())

        class Old(unittest.TestCase):
            def test_case(self): self.assertEqual(calc.add(1, 1), 3)
    """
    suite.write({"tests/test_calc.py": kinds})

    suite.record()

    assert {id.partition("::")[2]: outcome for id, outcome in suite.outcomes.items()} == {
        **dict.fromkeys(["test_setup", "test_teardown", "Old::test_case"], "failed"),
        **dict.fromkeys(["test_skipped", "test_expected"], "skipped"),
        **dict.fromkeys(["test_thread", "test_overflow", "test_coroutine"], "passed"),
    }
    assert suite.lines("test_thread") == suite.lines("test_coroutine") == suite.lines("test_case") == {5, 9}
    assert suite.test("test_teardown").traceback[-1] == Frame("src/calc.py", 9, "add")
    assert "test_coroutine.<locals>.work" in {function.name for function in suite.trace.functions}


def test_code_that_only_describes_a_failure_is_not_the_tests(suite):
    thing = """\
        class Thing:
            def __repr__(self):
                return self.name()

            def name(self):
                return "thing"
    """
    tests = """
        import unittest
        from thing import Thing

        def check(argument): raise KeyError

        def test_assertion(): assert [Thing()] == [1]
        def test_argument(): check(Thing())
        def test_own_call(): assert Thing().name() == Thing()
        def test_passing(): assert repr(Thing())

        class Old(unittest.TestCase):
            def test_case(self): self.assertEqual([Thing()], [1])
            def test_case_argument(self): check(Thing())
    """
    suite.write({"src/thing.py": thing, "tests/test_calc.py": tests})

    assert "assert [thing] == [1]" in suite.record().out

    ran = {
        test.id.rpartition("::")[2]: test.lines.by_path().get("src/thing.py") for test in suite.trace.tests
    }
    assert {name: lines for name, lines in ran.items() if lines} == {
        "test_own_call": {6},
        "test_passing": {3, 6},
    }


def test_a_trace_leaks_no_values_source_or_machine_paths(suite, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    secrets = """
        import os, runpy, pytest

        @pytest.mark.parametrize("word", ["hunter2", "a]::hunter2[b"])
        class TestWords:
            def test_word(self, word, tmp_path):
                (tmp_path / f"{word}.py").write_text("x = 1")
                runpy.run_path(str(tmp_path / f"{word}.py"))
                assert word == os.environ["TOKEN"] + "!", "hunter2"
    """
    suite.write({"tests/test_calc.py": secrets})

    suite.record("--basetemp=scratch")

    assert list(suite.outcomes) == [f"tests/test_calc.py::TestWords::test_word[{case}]" for case in (0, 1)]
    assert "hunter2" not in suite.text
    assert str(suite.folder.parent) not in suite.text


def test_workers_and_shards_give_the_serial_result(suite):
    suite.record()
    serial = suite.outcomes, suite.diagnose()

    assert suite.record("-n", "2").code == 1
    assert len(list(suite.folder.glob("kcojit-traces/*.gz"))) == 2
    assert (suite.outcomes, suite.diagnose()) == serial

    shutil.rmtree(suite.folder / "kcojit-traces")
    suite.record("tests/test_calc.py::test_add[2]", ours=["--job", "one"])
    suite.record("--deselect=tests/test_calc.py::test_add[2]", ours=["--job", "two"])
    assert (suite.outcomes, suite.diagnose()) == serial


def test_paths_start_at_the_root_from_a_subfolder(suite):
    suite.folder = suite.repo.path / "tests"

    suite.record()

    assert suite.lines("tests/test_calc.py::test_subtract") == {5, 13}
    assert suite.diagnose()["reproduce"] == "cd tests && pytest test_calc.py::test_subtract"


def test_it_works_outside_a_repository(suite):
    shutil.rmtree(suite.folder / ".git")

    suite.record()

    assert suite.trace.commit is None
    assert suite.kcojit(suite.folder, "diagnose", "--format=json").json["files"][0]["path"] == "src/calc.py"


@pytest.mark.parametrize(
    ("importer", "fault", "exception"),
    [("tests/test_calc.py", "x = (", "SyntaxError"), ("tests/conftest.py", "x = y", "NameError")],
)
def test_a_collection_error_blames_the_line_that_raised(suite, importer, fault, exception):
    suite.write({importer: "import calc", "src/calc.py": "import table", "src/table.py": f"\n{fault}\n"})

    assert suite.record().code == suite.run_plainly().returncode

    found = suite.diagnose()
    (failure,) = found["failures"]
    assert (
        failure.items() >= {"id": importer, "exception": exception, "path": "src/table.py", "line": 2}.items()
    )
    assert [(file["path"], file["lines"]) for file in found["files"]] == [("src/table.py", [2])]


@pytest.mark.parametrize(
    ("ending", "code"), [("os.kill(os.getpid(), 9)", 137), ("raise KeyboardInterrupt", 2)]
)
def test_a_stopped_run_leaves_the_tests_so_far_and_the_running_one(suite, ending, code):
    suite.write({"tests/test_stop.py": f"import calc, os\ndef test_stop():\n calc.add(1, 1)\n {ending}"})

    assert suite.record().code == code

    assert list(suite.outcomes.values()) == [*["passed"] * 4, "failed", "unfinished"]
    assert suite.lines("test_stop") == {5, 9}
    found = suite.diagnose()
    assert (found["unfinished"], found["partial"]) == (["tests/test_stop.py::test_stop"], True)


def test_a_worker_that_crashes_leaves_its_last_test(suite):
    crash = "import calc, os\ndef test_crash():\n calc.add(1, 1)\n os._exit(1)"
    suite.write({"tests/test_crash.py": crash})

    assert suite.record("-n", "1", "--max-worker-restart=0", "-k", "crash").code == 1

    assert (suite.test("test_crash").outcome, suite.lines("test_crash")) == ("unfinished", {5, 9})


def test_tests_that_each_run_in_a_fork_make_a_whole_trace(suite):
    forking = """
        import os
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item):
            if not os.fork():
                runtestprotocol(item, log=False)
                os._exit(0)
            return os.wait()
    """
    suite.write({"tests/conftest.py": forking})

    suite.record()

    assert (suite.lines("test_subtract"), suite.trace.is_partial) == ({5, 13}, False)


def test_a_test_that_passes_when_rerun_blames_nothing(suite):
    rerun = """
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item, nextitem):
            runtestprotocol(item, log=False, nextitem=nextitem)
    """
    flaky = "import calc\nruns = []\ndef test_flaky():\n runs.append(calc.add(1, 1))\n assert runs[1:]"
    suite.write({"tests/conftest.py": rerun, "tests/test_calc.py": flaky})

    assert suite.record().code == 0

    found = suite.diagnose()
    assert (found["flaky"], found["files"]) == (["tests/test_calc.py::test_flaky"], [])
