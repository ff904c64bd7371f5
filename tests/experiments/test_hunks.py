import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.experiments.change import Content, FileVersions
from kcojit.experiments.hunks import Hunks
from kcojit.traces.trace import Function, TestResult, Trace

LINES = st.lists(
    st.sampled_from(["def f():\n", "def g():\n", "    a = 1\n", "    b = 2\r\n", "\n", "@mark\n"])
)


def changed(path, old, new):
    return FileVersions(path, path, Content(old.encode()), Content(new.encode()))


def hunks_of(*files):
    return Hunks(files, Trace({}, ()), [TestResult("test_a.py::test_a[0]", "failed")])


@given(LINES, LINES)
def test_undoing_hunks_one_by_one_leads_back_to_the_base(old, new):
    old, new = "".join(old) + "x = 0\n" + "y = 0\n" * 30, "".join(new) + "x = 0\n" + "y = 0\n" * 30
    hunks = hunks_of(changed("a.py", old + "z = 1", new + "z = 2"))

    all_but_the_last = range(len(hunks.records) - 1)

    files = hunks.files_with(all_but_the_last)
    assert (files["a.py"].data.decode() if files else new + "z = 2") == old + "z = 2"


def test_a_function_is_undone_with_the_import_that_it_needs():
    old = "from math import floor\n\n\ndef f(x):\n    return floor(x)\n\n\ndef g():\n    return 1\n"
    new = "def f(x):\n    return int(x)\n\n\ndef g():\n    return 2\n"
    hunks = hunks_of(changed("a.py", old, new))
    (of_f,) = [index for index, hunk in enumerate(hunks.records) if hunk.function == "f"]

    files = hunks.files_with(hunks.with_dependents([of_f]))

    assert files["a.py"].data.decode() == old.replace("return 1", "return 2")


def test_a_failing_test_owns_its_decorators_and_imports_but_not_its_fixtures():
    old = "def price():\n    return 1\n\n\n@cases(\n    1,\n)\ndef test_a(price):\n    pass\n"
    new = "import new\n" + old.replace("1", "2")

    records = hunks_of(changed("test_a.py", old, new)).records

    assert [(hunk.function, hunk.is_own_code) for hunk in records] == [
        ("<module>", True),
        ("price", False),
        ("test_a", True),
    ]


@pytest.mark.parametrize(
    ("path", "old", "new", "is_dependency"),
    [
        ("pyproject.toml", 'version = "1.0"', 'version = "1.1"', False),
        ("pyproject.toml", "line-length = 80", "line-length = 90", False),
        ("pyproject.toml", '    "attrs>=22",', '    "attrs>=23",', True),
        ("package.json", '  "version": "1.0.0",', '  "version": "1.1.0",', False),
        ("package.json", '    "zod": "^3.1.0",', '    "zod": "^4.0.0",', True),
        ("requirements/test.txt", "a", "b", True),
        ("uv.lock", "a", "b", True),
        ("src/app.py", "a == 1", "a == 2", False),
    ],
)
def test_dependency_changes_are_recognised(path, old, new, is_dependency):
    assert changed(path, old, new).changes_dependencies == is_dependency


def test_an_edit_with_a_syntax_error_is_named_after_its_function():
    records = hunks_of(changed("a.py", "def f():\n    return 1\n", "def f():\n    return (1\n")).records

    assert [(hunk.function, hunk.first) for hunk in records] == [("f", 2)]


def test_a_failing_test_owns_its_table_of_cases_but_not_other_constants():
    old = (
        "CASES = [\n    (1, 2),\n]\nRATE = 1\n\n\n@parametrize('a, b', CASES)\ndef test_a(a, b):\n    RATE\n"
    )

    records = hunks_of(changed("test_a.py", old, old.replace("1", "3"))).records

    assert [(hunk.first, hunk.is_own_code) for hunk in records] == [(2, True), (4, False)]


def test_a_java_method_keeps_its_own_name_and_is_undone_with_its_callers():
    old = "class A {\n  @Override int f() {\n    return 1;\n  }\n}\n"
    new = old.replace("1;\n  }\n", "g();\n  }\n  private static int g() {\n    return 2;\n  }\n")
    functions = [Function("A.java", "A.f", 2, 4), Function("A.java", "A.g", 5, 7)]
    trace = Trace({"A.java": None}, (), functions=functions)

    hunks = Hunks([changed("A.java", old, new)], trace, [TestResult("ATest.java::a", "failed")])

    names = [hunk.function for hunk in hunks.records]
    assert set(names) == {"A.f", "A.g"}
    undone = hunks.with_dependents(index for index, name in enumerate(names) if name == "A.g")
    assert hunks.files_with(undone)["A.java"].data.decode() == old
