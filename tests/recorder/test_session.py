"""The recorder shares a process with the user's tests and tools, and changes nothing for them."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("core", ["ctrace", "pytrace"])
def test_pytest_cov_keeps_its_total(suite, monkeypatch, core):
    monkeypatch.setenv("COVERAGE_CORE", core)
    threaded = """
        import subprocess, sys, threading

        def steps():
            yield 1
            yield 2

        def test_thread():
            thread = threading.Thread(target=lambda: list(steps()))
            thread.start()
            thread.join()
            subprocess.run([sys.executable, "-c", "import calc; calc.add(1, 1)"], cwd="src", check=True)
    """
    suite.write({"tests/test_thread.py": threaded, "tests/conftest.py": "import calc"})
    options = "--cov=.", "--cov-report=term-missing", "-W", "error"

    plain, traced = suite.run_plainly(*options), suite.record(*options)

    def coverage(output):
        return re.findall(r"^\S+ +\d+ +\d+ +\d+%.*", output, re.MULTILINE)

    assert coverage(traced.out) == coverage(plain.stdout)
    assert coverage(traced.out)[-1].startswith("TOTAL")
    assert (traced.code, "Warning" in traced.err) == (plain.returncode, False)
    assert suite.lines("test_subtract") == {5, 13}
    assert suite.lines("test_thread", "tests/test_thread.py") >= {5, 6}
    assert suite.trace.import_lines.by_path()["src/calc.py"] == {1, 4, 8, 12}


@pytest.mark.parametrize("settings", ["", "patch = subprocess"])
def test_coverage_does_not_measure_the_recorder(suite, settings):
    if settings and suite.python_prints("import sys; print(sys.version_info < (3, 10))") == "True":
        pytest.skip("the last coverage.py for Python 3.9 measures the recorder's sitecustomize")
    child = "import subprocess, sys\ndef test_child(): subprocess.run([sys.executable, 'src/calc.py'])"
    suite.write({".coveragerc": f"[run]\nparallel = true\n{settings}", "tests/test_child.py": child})
    coverage = f"{suite.python} -m coverage"
    script = f"{coverage} run -m pytest > /dev/null; {coverage} combine -q; {coverage} report"

    plain = subprocess.run(script, shell=True, cwd=suite.folder, capture_output=True, text=True)
    traced = suite.kcojit(suite.folder, "trace", "--", "sh", "-c", script)

    assert "TOTAL" in plain.stdout
    assert (traced.code, traced.out) == (0, plain.stdout)


def test_an_environment_without_kcojit_and_an_installed_package(suite):
    def ask(code):
        return subprocess.check_output([suite.python, "-I", "-c", code], text=True).strip()

    pytest_home = Path(ask("import pytest; print(pytest.__file__)")).parent.parent
    subprocess.run([suite.python, "-m", "venv", "--without-pip", suite.folder / "env"], check=True)
    suite.python = str(suite.folder / "env/bin/python")
    site_packages = Path(ask("import sysconfig; print(sysconfig.get_path('purelib'))"))
    (site_packages / "pytest.pth").write_text(str(pytest_home))
    (site_packages / "calc.py").write_bytes((suite.folder / "src/calc.py").read_bytes())
    (site_packages / "other.py").write_text("installed = True\n")
    alone = "import importlib.util, other\ndef test_alone(): assert not importlib.util.find_spec('kcojit')"
    suite.write({"pytest.ini": "", "src/other.py": "installed = False\n", "tests/test_alone.py": alone})

    suite.record()

    assert suite.test("test_alone").outcome == "passed"
    assert suite.lines("test_subtract") == {5, 13}
    assert set(suite.trace.files) == {"src/calc.py", "tests/test_alone.py", "tests/test_calc.py"}


def test_tests_see_their_own_environment_mocks_and_nested_runs(suite, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "mine")
    curious = """
        import os, sys
        from unittest import mock
        import calc

        def test_environment():
            assert os.environ["PYTHONPATH"] == "mine"
            assert not any("/kcojit-" in entry for entry in sys.path)

        def test_mocks():
            with mock.patch("builtins.open") as opened, mock.patch("os.stat") as looked:
                calc.add(1, 1)
            assert not opened.called and not looked.called

        def test_nested(pytester):
            pytester.makepyfile("def test_inner(): assert False")
            pytester.runpytest_inprocess("-p", "no:hypothesispytest").assert_outcomes(failed=1)
            pytester.runpytest_subprocess("-p", "no:hypothesispytest").assert_outcomes(failed=1)
            calc.add(1, 1)
    """
    suite.write({"tests/test_calc.py": curious})

    assert suite.record("-p", "pytester").code == 0

    assert list(suite.outcomes.values()) == ["passed"] * 3
    assert suite.lines("test_mocks") == suite.lines("test_nested") == {5, 9}


def test_an_error_in_the_recorder_or_a_helper_that_is_gone_never_fails_the_suite(suite):
    sabotage = """
        import sys, unittest.case, _pytest.assertion.rewrite

        del unittest.case._common_shorten_repr, _pytest.assertion.rewrite._call_reprcompare

        def test_before(): pass
        def test_sabotage(pytestconfig):
            pytestconfig.pluginmanager.get_plugin("kcojit-recording").session._writer._append = None
        def test_after(): pass
    """
    suite.write({"tests/test_calc.py": sabotage})

    done = suite.record("-W", "error")

    assert (done.code, "3 passed" in done.out) == (0, True)
    assert "recording stopped early" in done.err
    assert (suite.test("test_before").outcome, suite.trace.is_partial) == ("passed", True)


def test_ctrl_c_in_the_middle_of_a_record_is_an_ordinary_interruption(suite):
    interrupting = """
        import sys

        def test_before(): pass

        def test_interrupted(pytestconfig):
            session = pytestconfig.pluginmanager.get_plugin("kcojit-recording").session
            (file,) = session._writer._files.values()
            gzip = type(file)
            write = gzip._write_at_end

            def interrupt(file, data):
                gzip._write_at_end = write
                raise KeyboardInterrupt

            gzip._write_at_end = interrupt
    """
    suite.write({"tests/test_calc.py": interrupting})

    assert suite.record("-W", "error").code == pytest.ExitCode.INTERRUPTED

    assert list(suite.outcomes.values()) == ["passed", "unfinished"]


@pytest.mark.parametrize("command", [["make", "test"], ["sh", "-e", "ci.sh"]])
def test_a_wrapper_that_replaces_the_path_is_recorded_and_sees_its_own(suite, monkeypatch, tmp_path, command):
    (programs := tmp_path / "my programs").mkdir()
    (programs / "pytest").write_text(f'#!/bin/sh\nexec {shlex.join(suite.command())} "$@"\n')
    (programs / "pytest").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    paths = f"""
        import os
        def test_paths():
            assert (os.environ["PYTHONPATH"], os.environ["PATH"]) == ("src", {os.environ["PATH"]!r})
    """
    scripts = {"Makefile": "test:\n\tPYTHONPATH=src pytest\n", "ci.sh": "make test\n"}
    suite.write({**scripts, "tests/test_paths.py": paths})

    suite.kcojit(suite.folder, "trace", "--", *command)

    assert (suite.test("test_paths").outcome, suite.test("test_subtract").outcome) == ("passed", "failed")
    assert suite.lines("test_subtract")


def test_a_script_that_replaces_the_path_and_names_its_python_still_runs_its_tests(suite, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    done = suite.kcojit(suite.folder, "trace", "--", "env", "PYTHONPATH=src", *suite.command("-k", "add"))

    assert (done.code, "4 passed" in done.out) == (0, True)
    assert "nothing was recorded" in done.err


def test_it_loads_where_plugins_do_not_load_by_themselves(suite, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    suite.record()

    assert suite.lines("test_subtract") == {5, 13}


def test_it_loads_when_a_script_turns_autoloading_off_and_keeps_the_users_sitecustomize(suite, monkeypatch):
    suite.need("_pytest.subtests")  # The option is about as new.
    monkeypatch.setenv("PYTHONPATH", "own")
    suite.write({"own/sitecustomize.py": "OWNER = 'user'"})
    suite.write({"tests/test_own.py": "import sitecustomize\ndef test_own(): assert sitecustomize.OWNER"})

    suite.kcojit(
        suite.folder, "trace", "--", "sh", "-c", f"{suite.python} -m pytest --disable-plugin-autoload"
    )

    assert (suite.lines("test_subtract"), suite.test("test_own").outcome) == ({5, 13}, "passed")


def test_two_runs_in_one_process_are_both_recorded(suite):
    script = "import pytest; pytest.main(['-k', 'add']); pytest.main(['-k', 'subtract'])"

    suite.kcojit(suite.folder, "trace", "--", suite.python, "-c", script)

    assert (suite.lines("test_add[0]"), suite.lines("test_subtract")) == ({5, 9}, {5, 13})


def test_a_wrapper_that_replaces_the_path_keeps_its_programs_and_variables(suite, monkeypatch):
    monkeypatch.setenv("PATH", str(suite.folder / "env"), prepend=os.pathsep)
    monkeypatch.setenv("odd.name", "kept")
    script = 'mkdir env; ln -s "$(command -v printenv)" env/python3; PYTHONPATH=src python3 odd.name'

    assert suite.kcojit(suite.folder, "trace", "--", "bash", "-c", script).out == "kept\n"
