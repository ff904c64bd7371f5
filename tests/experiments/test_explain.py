"""`kcojit explain` on real repositories and real pytest runs."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

FEE = {"path": "src/shop/cart.py", "name": "fee", "lines": [2, 2]}
CART = "src/shop/cart.py"
HANG = "    while total == 50:\n        pass\n    return 0 if"


def verdicts(result):
    return {failure["id"].rpartition("::")[2]: failure["verdict"] for failure in result["failures"]}


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    skipped = {"kcojit-traces", "__pycache__"}
    return {path: path.read_bytes() for path in paths if skipped.isdisjoint(path.parts)}


def test_a_green_run_needs_no_experiment(shop):
    shop.change_label()

    result = shop.explain()

    assert (shop.outcome.code, result["verdict"], result["experiments"]["runs"]) == (0, "passed", 0)
    assert "2 passed" in shop.outcome.err


def test_a_command_that_fails_unrecorded_has_not_passed(shop, kcojit):
    done = kcojit(shop.repo, "explain", "--format=json", "--", "sh", "-c", "exit 3")

    assert (done.code, json.loads(done.out)["verdict"]) == (3, "suspected")
    assert "No test failed" not in done.out


def test_uncommitted_work_is_confirmed_and_nothing_of_the_users_changes(shop, tmp_path, kcojit):
    shop.change_label()
    shop.repo.git("add", "--all")
    shop.break_fee()
    shop.repo.write({"notes.txt": "untracked\n"})
    before = files_of(shop.repo.path)

    result = shop.explain(f"--junitxml={tmp_path}/report.xml")

    assert (shop.outcome.code, result["verdict"], result["confirmed"]) == (1, "confirmed", [FEE])
    assert (result["functions"][0]["name"], result["first_bad_commit"]) == ("fee", None)
    assert result["experiments"]["runs"] <= 12
    assert files_of(shop.repo.path) == before
    assert 'tests="2"' in (tmp_path / "report.xml").read_text()
    assert kcojit(shop.repo, "diagnose", "--format=json").json == result
    stored = b"".join(
        gzip.decompress(path.read_bytes()) for path in shop.repo.path.glob("kcojit-traces/*.gz")
    )
    assert b">= " not in stored
    assert str(tmp_path).encode() not in stored


def test_one_run_can_hold_several_kinds_of_failure(shop, tmp_path):
    tests = f"""
        from pathlib import Path
        from shop import cart

        def test_broken():
            assert cart.label("a") == "a"

        def test_every_other_time():
            with Path({str(tmp_path / "runs")!r}).open("a") as runs:
                runs.write("x")
                assert runs.tell() % 2 == 0
    """
    shop.on_main({"tests/test_others.py": tests})
    shop.break_fee()
    shop.change_label()

    result = shop.explain()

    assert verdicts(result) == {
        "test_free_shipping": "confirmed",
        "test_broken": "already_failing",
        "test_every_other_time": "unreliable",
    }
    assert (result["verdict"], result["confirmed"]) == ("confirmed", [FEE])


def test_a_failure_that_depends_on_order_blames_nothing(shop):
    polluter = "from shop import cart\n\ndef test_pollutes():\n    cart.label = str.upper\n"
    shop.on_main({"tests/test_a.py": polluter})
    shop.change_label()

    result = shop.explain()

    assert (result["verdict"], result["failures"][0]["reason"], result["functions"]) == (
        "unreliable",
        "order",
        [],
    )


def test_a_change_that_leaks_state_between_tests_is_not_cleared(shop):
    shop.on_main({"tests/test_a.py": "from shop import cart\n\ndef test_first():\n    cart.total([1])\n"})
    shop.edit(
        CART, "def total(prices):\n", "def total(prices, seen=[]):\n    seen += prices\n    prices = seen\n"
    )

    result = shop.explain()

    assert (result["verdict"], [place["name"] for place in result["confirmed"]]) == ("confirmed", ["total"])


def test_changed_test_data_is_confirmed_though_no_source_ran(shop):
    test = (
        "from pathlib import Path\n\ndef test_data():\n    assert Path('tests/rate.txt').read_text() == '5'\n"
    )
    shop.on_main({"tests/test_data.py": test, "tests/rate.txt": "5"})
    shop.repo.commit("Change the rate", {"tests/rate.txt": "6"})
    shop.change_label()

    result = shop.explain()

    assert result["confirmed"] == [{"path": "tests/rate.txt", "name": "<module>", "lines": [1, 1]}]
    assert (result["files"][0]["path"], verdicts(result)) == ("tests/rate.txt", {"test_data": "confirmed"})


def test_bytecode_and_environments_that_git_does_not_ignore_are_no_suspects(shop):
    shop.on_main({".gitignore": ""})
    shop.break_fee()
    shop.repo.write({"env/pyvenv.cfg": "", "env/lib/other.py": ""})

    result = shop.explain(ours=["--budget", "0"])

    assert list(shop.repo.path.rglob("*.pyc"))
    assert [file["path"] for file in result["files"]] == [CART]


def test_a_wrong_test_is_never_confirmed(shop):
    shop.edit("tests/test_cart.py", '== "Tea"', '== "TEA"')
    shop.change_label()

    result = shop.explain()

    assert (result["verdict"], result["confirmed"]) == ("caused_by_change", [])
    assert result["failures"][0]["reason"] == "only_test_undone"


def test_a_new_test_that_undoing_removes_has_not_passed_but_a_mutation_can_help(shop):
    test = "from shop import cart\n\ndef test_new():\n    assert cart.is_bulk(10)\n"
    shop.edit(CART, "def label", "def is_bulk(items):\n    return items > 10\n\n\ndef label")
    shop.repo.write({"tests/test_new.py": test})

    result = shop.explain()

    assert (result["verdict"], result["failures"][0]["reason"]) == ("suspected", "new_test")
    assert "changing `>` to `>=` at src/shop/cart.py:10: 1 of 1 pass" in shop.outcome.err


def test_the_commit_that_sets_a_line_back_is_named(shop):
    shop.edit(CART, "def fee(total)", "def fee(total, rate)")
    shop.edit(CART, "fee(sum(prices))", "fee(sum(prices), 5)")
    shop.repo.commit("Give the fee a rate")
    shop.edit(CART, "fee(sum(prices), 5)", "fee(sum(prices))")
    guilty = shop.repo.commit("Tidy the total")
    shop.change_label()
    shop.repo.commit("Strip labels")

    result = shop.explain()

    assert result["first_bad_commit"] == {"id": guilty, "subject": "Tidy the total"}
    assert result["commits"][0]["id"] == guilty


def test_a_module_that_does_not_load_is_confirmed(shop):
    shop.edit(CART, "def fee", "import missing_module\n\n\ndef fee")
    shop.change_label()

    result = shop.explain()

    assert [(place["name"], place["lines"][0]) for place in result["confirmed"]] == [("<module>", 1)]


class ClockOfHangs:
    """A clock on which a time limit passes when a test starts to hang, however slow the machine is."""

    sleep = staticmethod(time.sleep)

    def __init__(self, marker):
        self._marker = marker
        self._skipped = 0

    def monotonic(self):
        if self._marker.exists():
            self._marker.unlink()
            self._skipped += 1_000
        return time.monotonic() + self._skipped


@pytest.mark.parametrize("at_import", [False, True])
def test_a_hang_is_a_failure(shop, monkeypatch, tmp_path, at_import):
    if at_import:
        shop.on_main({"tests/test_a.py": "from shop.cart import fee\nFEE = fee(50)\ndef test_a(): pass\n"})
    marker = tmp_path / "hangs"
    monkeypatch.setattr("kcojit.runners.process.time", ClockOfHangs(marker))
    monkeypatch.setattr("kcojit.experiments.reruns.HANG_SECONDS", 50)
    shop.edit(CART, "    return 0 if", f"    if total == 50:\n        open({str(marker)!r}, 'w')\n{HANG}")

    result = shop.explain(ours=["--timeout", "100"])

    assert (shop.outcome.code, result["verdict"], result["confirmed"][0]["name"]) == (124, "confirmed", "fee")


@pytest.mark.parametrize("test", ["test_cart.py", "test_program.py"])
def test_an_editable_install_through_an_import_hook_runs_the_copy(shop, tmp_path, monkeypatch, test):
    program = """
        import subprocess, sys

        def test_program():
            subprocess.check_call([sys.executable, "-c", "from shop import cart; exit(cart.fee(50))"])
    """
    shop.on_main({"tests/test_program.py": program})
    if test == "test_program.py":
        shop.repo.write({"src/shop.egg-info/PKG-INFO": ""})
    hook = f"""
import sys
from importlib.machinery import PathFinder

class Editable:
    def find_spec(name, *_):
        return PathFinder.find_spec(name, [{str(shop.repo.path / "src")!r}]) if name == "shop" else None

sys.meta_path.append(Editable)
"""
    (tmp_path / "sitecustomize.py").write_text(hook)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    shop.break_fee()

    assert shop.explain(f"tests/{test}")["confirmed"] == [FEE]


def test_tests_that_run_the_checkout_instead_of_the_copy_clear_nothing(shop):
    conftest = f"import sys\nsys.path.insert(0, {str(shop.repo.path / 'src')!r})\n"
    shop.on_main({"conftest.py": conftest})
    shop.break_fee()

    result = shop.explain()

    assert result["verdict"] == "suspected"
    assert result["experiments"]["notes"] == [{"kind": "not_the_copy", "paths": [CART]}]


def test_an_option_that_is_too_long_for_a_path_stops_no_experiment(shop):
    shop.break_fee()

    assert shop.explain("-k", "not " + "x" * 300)["confirmed"] == [FEE]


def test_a_new_conftest_that_does_not_load_is_blamed(shop):
    shop.repo.write({"tests/conftest.py": "import missing_module\n"})

    result = shop.explain()

    assert result["verdict"] in ("confirmed", "caused_by_change")
    assert [failure["id"] for failure in result["failures"]] == ["tests/conftest.py"]


def test_a_changed_dependency_is_named_and_keeps_the_change_in_doubt(shop):
    shop.on_main({"tests/test_lib.py": "def test_lib():\n    assert False\n", "requirements.txt": "lib==1\n"})
    shop.repo.commit("Upgrade", {"requirements.txt": "lib==2\n"})

    result = shop.explain()

    assert result["verdict"] == "suspected"
    assert result["experiments"]["notes"] == [{"kind": "dependencies", "paths": ["requirements.txt"]}]


def test_without_a_budget_the_ranking_stands(shop):
    shop.break_fee()

    result = shop.explain(ours=["--budget", "0"])

    assert (result["verdict"], result["functions"][0]["name"]) == ("suspected", "fee")
    assert [note["kind"] for note in result["experiments"]["notes"]] == ["budget"]


def test_an_unknown_base_is_refused_before_any_test_runs(shop, kcojit):
    assert "unknown revision 'mian'" in kcojit(shop.repo, "explain", "--base", "mian", "--", "false").refusal


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's variables")
def test_a_kill_leaves_no_process_and_no_scratch_folder(shop, tmp_path):
    started, temporary = tmp_path / "pid", tmp_path / "tmp"
    temporary.mkdir()
    wait = f"""
        import os, pathlib, time
        if "KCOJIT_SCRATCH" in os.environ:
            pathlib.Path({str(started)!r}).write_text(str(os.getpid()))
            time.sleep(600)
    """
    shop.on_main({"conftest.py": wait})
    shop.break_fee()
    before = files_of(shop.repo.path)
    command = [sys.executable, "-m", "kcojit", "explain", "--", *shop.command()]

    with subprocess.Popen(
        command, cwd=shop.repo.path, env=os.environ | {"TMPDIR": str(temporary)}
    ) as process:
        wait_until(lambda: started.exists() and started.read_text())
        process.send_signal(signal.SIGKILL)

    wait_until(lambda: not any(temporary.iterdir()))
    wait_until(lambda: not Path(f"/proc/{started.read_text()}/cwd").exists())
    assert files_of(shop.repo.path) == before


def test_a_new_function_is_confirmed_along_with_the_call_that_bypasses_it(shop):
    shop.edit(CART, "total >= 50", "is_large(total)")
    shop.edit(CART, "def label", "def is_large(total):\n    return total > 50\n\n\ndef label")

    assert [place["name"] for place in shop.explain()["confirmed"]] == ["fee", "is_large"]


def test_a_slow_suites_late_failures_are_recorded_in_a_second_run(shop, monkeypatch):
    monkeypatch.setattr("kcojit.runners.python.install.MAX_RECORDING_SECONDS", 1e-9)
    monkeypatch.setattr("kcojit.runners.sampling.MAX_PASSING_TESTS", 2)
    cheap = "import pytest\nfrom shop import cart\n\n@pytest.mark.parametrize('n', range(9))\n"
    shop.on_main({"tests/test_many.py": cheap + "def test_cheap(n):\n    assert cart.fee(n) == 5\n"})
    shop.break_fee()

    result = shop.explain(ours=["--budget", "0"])

    best = result["functions"][0]
    assert (result["passed"], best["name"], best["failing_tests"]) == (10, "fee", 1)
    assert best["passing_tests"] in (1, 2)


def test_reruns_start_without_the_first_runs_files_even_through_a_linked_path(shop, tmp_path, monkeypatch):
    test = """
        from pathlib import Path
        from shop import cart

        def test_writes():
            with Path("tracked.txt").open("a") as tracked, Path("new.txt").open("a") as new:
                size = tracked.write("x") + new.write("x")
                assert tracked.tell() + new.tell() == size + cart.fee(50)
    """
    shop.on_main({"tests/test_writes.py": test, "tracked.txt": ""})
    shop.break_fee()
    link = tmp_path / "link"
    link.symlink_to(shop.repo.path)
    monkeypatch.setenv("PWD", str(link))

    result = shop.explain(f"{link}/tests/test_writes.py")

    assert result["confirmed"] == [FEE]


def test_a_failure_at_another_line_in_the_copy_clears_nothing(shop):
    test = """
        import os
        from shop import cart

        def test_here():
            assert "KCOJIT_SCRATCH" not in os.environ
            assert cart.fee(50) == 0
    """
    shop.on_main({"tests/test_here.py": test})
    shop.break_fee()

    assert shop.explain("tests/test_here.py")["failures"][0]["reason"] == "other_error_in_copy"


RATES = {
    ".gitignore": "__pycache__/\n.out/\n*.xml\n",
    "rate.txt": "5",
    "tests/test_rate.py": """
        from pathlib import Path

        def test_rate():
            assert Path(".out/rate.txt").read_text() == "5"
    """,
}


@pytest.mark.parametrize("is_built_by_the_command", [True, False])
def test_data_that_was_built_from_the_change_clears_nothing(shop, monkeypatch, is_built_by_the_command):
    shop.on_main(RATES)
    shop.repo.write({"rate.txt": "6"})
    if is_built_by_the_command:
        command = ["sh", "-c", 'mkdir .out && cp rate.txt .out && exec "$@"', "sh", *shop.command()]
        monkeypatch.setattr(shop, "command", lambda: command)
    else:
        shop.repo.write({".out/rate.txt": "6"})

    result = shop.explain()

    assert result["verdict"] == "suspected"
    assert result["experiments"]["notes"] == [{"kind": "build_inputs", "paths": [".out/rate.txt"]}]


def test_older_data_and_an_unread_report_do_not_keep_an_innocent_change_in_doubt(shop, tmp_path):
    if os.statvfs(tmp_path).f_flag & getattr(os, "ST_NOATIME", 0):
        pytest.skip("this file system has no access times")
    shop.on_main(RATES)
    shop.repo.write({".out/rate.txt": "6"})
    os.utime(shop.repo.path / ".out/rate.txt", (1, 1))
    shop.change_label()
    shop.repo.write({"report.xml": "<testsuites/>"})

    assert shop.explain()["verdict"] == "already_failing"
