"""Code that is easy to miss is recorded, and code that only describes a failure is not."""

import pytest

from kcojit.traces.trace import Trace, merge

TOOL = """\
    #!/usr/bin/env python
    def main():
        return 1
    main()
"""


def test_scripts_are_recorded_whatever_their_names_but_templates_are_not(suite):
    tests = """
        import os, runpy, subprocess, sys

        def test_process(): subprocess.run([sys.executable, "tool"], cwd="bin", check=True)

        def test_run_path(monkeypatch):
            monkeypatch.chdir("bin")
            runpy.run_path("tool.cgi")

        def test_template():
            exec(compile("def render(): 1 / 0\\nrender()", os.path.abspath("page.txt"), "exec"))
    """
    suite.write(
        {"bin/tool": TOOL, "bin/tool.cgi": TOOL, "page.txt": "{{title}}\n", "tests/test_calc.py": tests}
    )

    suite.record()

    assert (
        suite.lines("test_process", "bin/tool") == suite.lines("test_run_path", "bin/tool.cgi") == {2, 3, 4}
    )
    assert "page.txt" not in suite.text


def test_lines_after_a_caught_overflow_are_recorded(suite):
    tests = """
        import subprocess, sys
        import calc

        class Chain:
            def __getattr__(self, name): return getattr(self, name)

        def deeper(): deeper()

        def recover(overflow):
            try:
                overflow()
            except RecursionError:
                calc.add(1, 1)

        def test_through_c(): recover(lambda: Chain().end)
        def test_plain(): recover(deeper)

        def test_process():
            code = "import test_calc; test_calc.test_plain()"
            subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": "src:tests"}, check=True)
    """
    suite.write({"tests/test_calc.py": tests})

    assert suite.record("-W", "error").code == 0

    assert [test.lines.by_path().get("src/calc.py") for test in suite.trace.tests] == [{5, 9}] * 3
    assert not suite.trace.is_partial


def test_low_level_threads_are_recorded(suite):
    tests = """
        import _thread, queue, threading
        import calc

        def test_thread():
            results = queue.Queue()
            _thread.start_new_thread(lambda number: results.put(calc.add(number, 1)), (1,))
            assert results.get() == 2

        def test_ordinary():
            threading.Thread(target=int).start()
    """
    suite.write({"tests/test_calc.py": tests})

    assert suite.record().code == 0

    assert (suite.lines("test_thread"), suite.trace.is_partial) == ({5, 9}, False)


@pytest.mark.parametrize(
    ("gap", "body"),
    [
        ("threads", "c.pthread_create(byref(thread), None, work, None); c.pthread_join(thread, None)"),
        ("tracer", "sys.settrace(None); calc.add(1, 1)"),
    ],
)
def test_what_an_old_python_cannot_record_is_a_gap(suite, gap, body):
    tests = f"""
        import sys
        from ctypes import *
        import calc

        c, thread = CDLL(None), c_void_p()
        work = CFUNCTYPE(c_int, c_void_p)(lambda _: calc.add(1, 1))

        def test_hidden(): {body}
    """
    suite.write({"tests/test_calc.py": tests})

    assert suite.record().code == 0

    found = suite.lines("test_hidden"), suite.trace.gaps, suite.trace.is_partial
    assert found == (({5, 9}, (), False) if suite.has_monitoring else (set(), (gap,), True))


def test_merging_keeps_gaps():
    merged = merge([Trace({}, [], gaps=["threads"]), Trace({}, [])])

    assert (merged.gaps, merged.is_partial) == (("threads",), True)


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 15)", "raise KeyboardInterrupt"])
def test_an_import_that_never_ends_leaves_its_lines(suite, ending):
    suite.write({"tests/test_stop.py": f"import calc, os\ncalc.add(1, 1)\n{ending}"})

    suite.record()

    assert (suite.outcomes, suite.lines("test_stop.py")) == ({"tests/test_stop.py": "unfinished"}, {5, 9})


def test_subtests_count_as_one_test(suite):
    suite.need("_pytest.subtests")
    tests = """
        import pytest, unittest
        import calc

        def test_one_skipped(subtests):
            with subtests.test(): pytest.skip()

        def test_one_failed(subtests):
            with subtests.test("hunter" + "2"): calc.add(1, None)
            with subtests.test(): pass

        def test_then_skipped(subtests):
            with subtests.test(): pass
            pytest.skip()

        class Old(unittest.TestCase):
            def test_old_skipped(self):
                with self.subTest(): self.skipTest("")

            def test_old_failed(self):
                with self.subTest(): self.fail()
    """
    suite.write({"tests/test_calc.py": tests})

    suite.record()

    assert {id.rpartition("::")[2]: outcome for id, outcome in suite.outcomes.items()} == {
        **dict.fromkeys(["test_one_skipped", "test_old_skipped"], "passed"),
        **dict.fromkeys(["test_one_failed", "test_old_failed"], "failed"),
        "test_then_skipped": "skipped",
    }
    assert (suite.test("test_one_failed").exception, "hunter2" in suite.text) == ("TypeError", False)


def test_a_description_counts_only_where_it_is_what_the_test_checks(suite):
    thing = """\
        class Thing(Exception):
            def __repr__(self):
                return self.name()

            def __str__(self):
                return self.name()

            def name(self):
                return "thing"
    """
    tests = """
        import logging, pprint, unittest
        from unittest import mock
        import pytest
        from thing import Thing

        def refuse(thing): raise ValueError(f"bad {thing!r}")
        def throw(): raise Thing

        def test_mock(): mock.Mock().assert_called_once_with([Thing()])
        def test_raise(): refuse(Thing())
        def test_message(): assert len("") == 1, f"{Thing()}"
        def test_fail(): pytest.fail(pprint.pformat(Thing()))

        def test_logging():
            logging.error("%s", Thing())
            assert len("")

        def test_kept_repr(): assert repr(Thing()) == ""
        def test_kept_passing(): pytest.raises(ValueError, refuse, Thing())

        def test_kept_match():
            with pytest.raises(ValueError, match="other"): refuse(Thing())

        def test_kept_own_match():
            with pytest.raises(Thing, match="other"): throw()

        def test_kept_log(caplog):
            logging.error("%s", Thing())
            assert not caplog.text

        class Old(unittest.TestCase):
            def test_dict(self): self.assertDictEqual({1: Thing()}, {})
            def test_count(self): self.assertCountEqual([Thing()], [])
            def test_own_fail(self): self.fail("%s" % Thing())
    """
    suite.write({"src/thing.py": thing, "tests/test_calc.py": tests})

    suite.record()

    ran = {test.id: 9 in test.lines.by_path().get("src/thing.py", ()) for test in suite.trace.tests}
    assert ran == {id: "test_kept" in id for id in ran}
    assert len(ran) == 13
