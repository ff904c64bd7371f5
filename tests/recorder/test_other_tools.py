"""Tools that `make test` does without. .ci/pythons installs them."""

import pytest


@pytest.mark.parametrize("setting", ["", "set_env = PYTHONPATH = {tox_root}/src"])
def test_tox_needs_no_setting(suite, monkeypatch, setting):
    suite.need("tox")
    monkeypatch.setenv("VIRTUALENV_NO_SEED", "1")
    monkeypatch.setenv("TOX_LIST_DEPENDENCIES", "false")  # In CI tox would ask pip, which is not seeded.
    commands = f"allowlist_externals = *\ncommands = {suite.python} -m pytest"
    suite.write({"tox.ini": f"[testenv]\nskip_install = true\n{setting}\n{commands}"})
    if setting:
        suite.write({"pytest.ini": ""})

    assert suite.kcojit(suite.folder, "trace", "--", suite.python, "-m", "tox").code == 1

    assert suite.lines("test_subtract") == {5, 13}


def test_pytest_rerunfailures_shows_what_is_flaky(suite):
    suite.need("pytest_rerunfailures")
    suite.write({"tests/test_flaky.py": "runs = []\ndef test_flaky():\n runs.append(1)\n assert runs[1:]"})

    suite.record("--reruns=1")

    found = suite.diagnose()
    assert found["flaky"] == ["tests/test_flaky.py::test_flaky"]
    assert [failure["id"] for failure in found["failures"]] == ["tests/test_calc.py::test_subtract"]


def test_pytest_asyncio(suite):
    suite.need("pytest_asyncio")
    waiting = "import asyncio, calc\nasync def test_wait():\n await asyncio.sleep(0)\n calc.add(1, 1)"
    suite.write({"tests/test_wait.py": waiting, "pytest.ini": "[pytest]\npythonpath = src"})

    suite.record("--asyncio-mode=auto")

    assert (suite.test("test_wait").outcome, suite.lines("test_wait")) == ("passed", {5, 9})


@pytest.mark.parametrize(("method", "outcome"), [("thread", "unfinished"), ("signal", "failed")])
def test_pytest_timeout_leaves_the_lines_of_the_hung_test(suite, method, outcome):
    suite.need("pytest_timeout")
    suite.write({"tests/test_calc.py": "import calc\ndef test_hang():\n while True: calc.add(1, 1)"})

    suite.record("--timeout=1", f"--timeout-method={method}")

    assert (suite.test("test_hang").outcome, suite.lines("test_hang")) == (outcome, {5, 9})
    assert not suite.trace.gaps


def test_gevent_starts_programs_at_once_and_only_python_is_followed(suite):
    suite.need("gevent")
    together = """
        from gevent import monkey; monkey.patch_all()
        import gevent, subprocess, sys

        def test_together():
            commands = [[sys.executable, "-c", "import calc; calc.add(1, 1)"], ["env"]] * 3
            jobs = [gevent.spawn(subprocess.check_output, command, cwd="src") for command in commands]
            assert not any(b"PYTHONPATH=" in job.get() for job in jobs)
    """
    suite.write({"tests/test_calc.py": together})

    assert suite.record().code == 0

    assert suite.lines("test_together") >= {5, 9}
