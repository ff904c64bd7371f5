import difflib

import pytest
from diff_builder import diff_of

from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.stale_uses import find_stale_uses
from kcojit.git.diffs import Diff, parse_diff
from kcojit.traces.reruns import StaleUse

from plain_traces import trace_of


def stale_names(suffix, old, new, call, *, also_passes=False):
    """`old` becomes `new` in one file, and a failing test runs `call` in another."""
    library, user = f"lib.{suffix}", f"user.{suffix}"
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{library}", f"b/{library}")
    diff = Diff(parse_diff("".join(lines).encode(), {library}), "the diff")
    tests = {"red": ("failed", {user: [1], library: []})}
    if also_passes:
        tests["green"] = ("passed", {user: [1]})
    sources = {library: new.encode(), user: call.encode()}
    return [(use.name, use.reason) for use in find_stale_uses(diff, trace_of(tests), sources.get)]


@pytest.mark.parametrize(
    ("suffix", "old", "new", "call", "expected"),
    [
        ("py", "def net(a):\n  pass\n", "def gross(a):\n  pass\n", "lib.net(1)", ("net", "removed")),
        ("py", "RATE = 1\n", "TAX = 1\n", "x = lib.RATE", ("RATE", "removed")),
        ("py", "def f(\n  a,\n):\n  pass\n", "def f(\n  a,\n  b,\n):\n  pass\n", "f(1)", ("f", "signature")),
        ("py", "def f(a, b):\n  pass\n", "def f(b, a):\n  pass\n", "f(1, 2)", ("f", "signature")),
        (
            "py",
            "class Cart:\n  def __init__(self):\n    pass\n",
            "class Cart:\n  def __init__(self, owner):\n    pass\n",
            "Cart()",
            ("Cart", "signature"),
        ),
        ("js", "function net(a) {}\n", "function gross(a) {}\n", "net(1)", ("net", "removed")),
        ("go", "func (c *C) Net() {\n}\n", "func (c *C) Gross() {\n}\n", "c.Net()", ("Net", "removed")),
        ("java", "class A { int f(int a) {} }\n", "class A { int f() {} }\n", "f(1);", ("f", "signature")),
    ],
)
def test_a_use_that_the_diff_left_behind_is_found(suffix, old, new, call, expected):
    assert stale_names(suffix, old, new, call) == [expected]
    assert stale_names(suffix, old, new, call, also_passes=True) == []


@pytest.mark.parametrize(
    ("new", "call"),
    [
        pytest.param("def get(a, b=1):\n  pass\n", "get(1)", id="a new optional parameter"),
        pytest.param("def get(a, b):\n  pass\n", "prices.get(1)", id="a method of the same name"),
        pytest.param("x = 1\n", "print('get')  # get", id="a string or a comment"),
        pytest.param("x = 1\n", "def get(a): return get(a)", id="a function that moved"),
    ],
)
def test_nothing_is_found_for(new, call):
    assert stale_names("py", "def get(a):\n  pass\n", new, call) == []


def test_a_stale_use_is_suspected_more_than_other_unchanged_code():
    trace = trace_of({"red": ("failed", {"a.py": [1], "b.py": [1]})})
    use = StaleUse("b.py", "<module>", 1, "net", "removed")

    found = diagnose(trace, diff_of({"lib.py": {1}}), stale_uses=[use])

    assert (found.files[0].path, found.stale_uses) == ("b.py", (use,))
    assert found.files[0].probability > 0.8
