"""Real runs of Django's test command under the recorder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kcojit.runners.launch import RunOptions, record

from runner_contract import Example, RunnerContract

MANAGE = """\
import multiprocessing, os, sys
from django.core.management import execute_from_command_line

if __name__ == "__main__":
    multiprocessing.set_start_method(os.environ.get("START_METHOD", "fork"))
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
    execute_from_command_line(sys.argv)
"""
SETTINGS = """\
SECRET_KEY = "key"
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
"""
MODELS = """\
from django.db import models

class Item(models.Model):
    price = models.IntegerField()

    def doubled(self):
        return self.price * 2

    def halved(self):
        return self.price // 3
"""
TESTS = """\
import os
from django.test import TestCase
from shop.models import Item

class Doubling(TestCase):
    def test_doubled(self):
        self.assertEqual(Item.objects.create(price=4).doubled(), 8)

class Halving(TestCase):
    def test_halved(self):
        self.assertEqual(Item.objects.create(price=4).halved(), 2, os.environ.get("CONTRACT_SECRET"))
"""
FILES = {
    "manage.py": MANAGE,
    "settings.py": SETTINGS,
    "shop/__init__.py": "",
    "shop/models.py": MODELS,
    "shop/tests.py": TESTS,
}
FAILING = "shop/tests.py::Halving::test_halved"
PASSING = "shop/tests.py::Doubling::test_doubled"


@pytest.fixture
def site(suite, monkeypatch):
    suite.need("django, tblib")  # Without tblib, Django's parallel run crashes at the first failure.
    monkeypatch.setenv("PATH", f"{Path(suite.python).parent}{os.pathsep}{os.environ['PATH']}")
    suite.write({**FILES, "tests/test_calc.py": None})
    return suite


def trace(site, command):
    return site.kcojit(site.folder, "trace", "--", *command.split())


class TestDjango(RunnerContract):
    @pytest.fixture
    def example(self, repo, monkeypatch):
        pytest.importorskip("django")
        pytest.importorskip("tblib")
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        repo.commit("Start", FILES)
        command = ["python", "manage.py", "test", "--parallel=2"]
        fixed = MODELS.replace("// 3", "// 2")
        return Example(
            repo, command, FAILING, PASSING, "shop/models.py", "Item.halved", 10, fixed, "def (:\n"
        )


def test_spawned_workers_are_recorded(site, monkeypatch):
    monkeypatch.setenv("START_METHOD", "spawn")

    assert trace(site, "python manage.py test --parallel=2").code == 1

    assert site.outcomes == {PASSING: "passed", FAILING: "failed"}
    assert (site.lines(PASSING, "shop/models.py"), site.lines(FAILING, "shop/models.py")) == ({7}, {10})
    assert site.trace.import_lines.by_path()["shop/models.py"] >= {3, 4}
    assert not site.trace.is_partial
    assert site.diagnose()["reproduce"] == "python manage.py test shop.tests.Halving.test_halved"


def test_django_admin_is_reproduced_with_its_settings(site, tmp_path):
    launcher = tmp_path / "django-admin"
    launcher.write_text("from django.core.management import execute_from_command_line as main\nmain()")
    trace(site, f"python {launcher} test --settings settings --pythonpath .")

    command = site.diagnose()["reproduce"]

    assert command == "python -m django test --settings=settings shop.tests.Halving.test_halved"
    assert b"Ran 1 test" in subprocess.run(command, shell=True, cwd=site.folder, capture_output=True).stderr


@pytest.mark.parametrize(
    ("line", "exception"),
    [("    size = models.Size()", "AttributeError"), ("    size_ = models.TextField()", "SystemCheckError")],
)
def test_a_project_that_cannot_start_is_a_failure(site, line, exception):
    site.write({"shop/models.py": f"{MODELS}{line}\n"})

    assert trace(site, "python manage.py test").code == 1

    assert (site.outcomes, site.test("manage.py").exception) == ({"manage.py": "failed"}, exception)
    assert site.diagnose()["reproduce"] == "python manage.py test"


@pytest.mark.parametrize(("option", "slow_outcome"), [("--failfast", None), ("--noinput", "unfinished")])
def test_a_workers_test_is_unfinished_unless_django_stopped_it(site, option, slow_outcome):
    tests = """
        import os, time
        from django.test import SimpleTestCase
        from shop.models import Item

        class Slow(SimpleTestCase):
            def test_slow(self):
                Item(price=1).doubled()
                open("started", "w").close()
                time.sleep(600)

        class Red(SimpleTestCase):
            def test_red(self):
                while not os.path.exists("started"): time.sleep(0.01)
                self.fail()

        class Stop(SimpleTestCase):
            def test_stop(self):
                if "STOP" in os.environ: os.killpg(0, 9)
    """
    site.write({"shop/tests.py": tests})
    labels = [f"shop.tests.{name}" for name in ("Slow", "Red", "Stop")]
    environment = {**os.environ, "STOP": "1"} if slow_outcome else None
    # With a time limit, the command has a process group of its own.
    options = RunOptions(folder=site.folder, environment=environment, timeout=100, wants_invocations=True)

    command = ["python", "manage.py", "test", "--parallel=2", option, *labels]
    (invocation,) = record(command, site.folder / "kcojit-traces", options).invocations

    slow = "shop/tests.py::Slow::test_slow"
    assert site.outcomes["shop/tests.py::Red::test_red"] == "failed"
    assert site.outcomes.get(slow) == slow_outcome
    assert (slow in invocation.tests) == bool(slow_outcome)
    if slow_outcome:
        assert site.lines(slow, "shop/models.py") == {7}
