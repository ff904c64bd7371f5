"""A small project on a branch, and `kcojit explain` on it."""

import json
import os
import sys
from textwrap import dedent

import pytest

CART = """\
def fee(total):
    return 0 if total >= 50 else 5


def total(prices):
    return sum(prices) + fee(sum(prices))


def label(name):
    return name.title()
"""
TESTS = """\
from shop import cart


def test_free_shipping():
    assert cart.total([50]) == 50


def test_label():
    assert cart.label("tea") == "Tea"
"""


class Shop:
    """`main` is green, and the checkout is on the branch `topic`."""

    def __init__(self, repo, kcojit):
        self.repo, self.kcojit = repo, kcojit
        files = {"src/shop/__init__.py": "", "src/shop/cart.py": CART, "tests/test_cart.py": TESTS}
        repo.commit("Start", files | {".gitignore": "__pycache__/\n"})
        repo.git("switch", "--quiet", "--create", "topic")

    def on_main(self, files):
        self.repo.git("switch", "--quiet", "main")
        self.repo.commit("More on main", {path: dedent(text) for path, text in files.items()})
        self.repo.git("switch", "--quiet", "--force-create", "topic")

    def edit(self, path, old, new):
        text = (self.repo.path / path).read_text()
        assert old in text
        self.repo.write({path: text.replace(old, new)})

    def break_fee(self):
        self.edit("src/shop/cart.py", ">= 50", ">= 60")  # The same length, as a stale .pyc needs.

    def change_label(self):
        self.edit("src/shop/cart.py", "name.title()", "name.strip().title()")

    def command(self, *options):
        return [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]

    def explain(self, *options, ours=()):
        self.outcome = self.kcojit(
            self.repo, "explain", "--format=json", *ours, "--", *self.command(*options)
        )
        return json.loads(self.outcome.out)


@pytest.fixture
def shop(repo, kcojit, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PYTEST_", "COV", "PYTHONDONTWRITE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))
    return Shop(repo, kcojit)
