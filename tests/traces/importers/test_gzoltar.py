import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.traces.importers.gzoltar import read_gzoltar
from kcojit.traces.trace import Function

CART = "core/src/main/java/org/shop/Cart.java"
CART_TEST = "package org.shop; class CartTest { void adds() {} void empty() {} }"
REPORT = {
    "spectra.csv": (
        "name\n"
        "org.shop$Cart#total(int,java.lang.String[]):10\n"
        "org.shop$Cart#lambda$total$0(org.shop.Cart$Item):11\n"
        "org.shop$Cart#total(int,java.lang.String[]):12\n"
        "org.shop$Cart$Item#price():20\n"
    ),
    "tests.csv": (
        "name,outcome,runtime,stacktrace\n"
        "org.shop.CartTest#adds[0: hunter2, 3],FAIL,2000000,java.lang.AssertionError: hunter2,PASS,1, at x\n"
        "org.shop.CartTest#empty,PASS,1000,\n"
    ),
    "matrix.txt": "1 1 1 1 -\n1 0 1 0 +\n",
}


def below_target(files):
    return {f"target/sfl/txt/{name}": text for name, text in files.items()}


def test_a_report_becomes_a_trace(imports):
    done = imports(
        {CART: "code();\n" * 20, "CartTest.java": CART_TEST, **below_target(REPORT)}, "gzoltar", "target"
    )

    assert (done.code, done.err) == (0, "")
    assert imports.tests == {
        "org.shop.CartTest::adds[0]": ("failed", {CART: {10, 11, 12, 20}}),
        "org.shop.CartTest::empty": ("passed", {CART: {10, 12}}),
    }
    assert imports.trace.functions == [
        Function(CART, "Cart.Item.price", 20, 20),
        Function(CART, "Cart.total", 10, 12),
    ]
    assert imports.trace.tests[0].exception == "java.lang.AssertionError"
    assert "hunter2" not in imports.text


def test_without_the_source_a_class_keeps_its_package_path(imports):
    done = imports(below_target(REPORT), "gzoltar", "target/sfl/txt/matrix.txt")

    assert list(imports.trace.files) == ["org/shop/Cart.java"]
    assert "1 file could not be found" in done.err


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"matrix.txt": "1 1 1 1 -\n"}, "a row for each"),
        ({"matrix.txt": REPORT["matrix.txt"] * 2}, "a row for each"),
        ({"matrix.txt": "1 1 1 -\n1 0 1 +\n"}, "line 1 lacks a 0 or 1"),
        ({"matrix.txt": "1 1 1 1 +\n1 0 1 0 -\n"}, "the outcome"),
        ({"spectra.csv": "name\nCart.java:10\n"}, "line 2 is not of the form"),
        ({"tests.csv": "name;outcome\na;PASS\n"}, "name,PASS"),
    ],
)
def test_files_that_disagree_are_refused(imports, damage, cause):
    assert cause in imports(below_target(REPORT | damage), "gzoltar", "target").refusal


@given(
    st.lists(
        st.tuples(st.text("ab,[]# ").map("t{}x".format), st.booleans(), st.sets(st.integers(1, 5))),
        min_size=1,
    )
)
def test_any_report_is_read_as_written(tmp_path_factory, no_sources, tests):
    folder, lines = tmp_path_factory.mktemp("report"), range(1, 6)
    files = {
        "spectra.csv": ["name", *(f"$A#f():{line}" for line in lines)],
        "tests.csv": [f"T#{name},{'FAIL' if failed else 'PASS'},1,a, b" for name, failed, _ in tests],
        "matrix.txt": [
            "".join(f"{line in ran:d} " for line in lines) + "+-"[failed] for _, failed, ran in tests
        ],
    }
    for name, rows in files.items():
        (folder / name).write_text("\n".join(rows))

    observations, _ = read_gzoltar(folder, no_sources)

    assert [(case.name, case.outcome == "failed", set(ran["A.java"])) for case, ran in observations] == tests
