"""LCOV with JUnit XML."""

from contextlib import suppress
from xml.sax.saxutils import quoteattr

import lizard
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.errors import KcojitError
from kcojit.traces.importers import inputs, junit
from kcojit.traces.importers.lcov import read_lcov
from kcojit.traces.trace import Function

CART = """\
function total (items) {
  const price = function (item) {
    return item.price
  }
  return items.map(price)
}
"""
TITLES = """\
describe('Cart', () => ['adds up', 'is empty', 'later', 'idle', 'pay', 'stray'].forEach(title => it(title)))
for (const suite of ['A', 'B', 'Shelf']) describe(suite, () => it('twin'))
"""
FAILURE = '<failure type="TypeError" message="hunter2">hunter2</failure><system-out>hunter2</system-out>'


def section(test, lines, path="src/cart.js", extra=""):
    hits = "".join(f"DA:{line},1\n" for line in lines)
    return f"TN:{test}\nSF:{path}\n{extra}{hits}DA:99,0\nLF:9\nend_of_record\n"


def case(name, inside="", owner="Cart"):
    return f"<testcase classname={quoteattr(owner)} name={quoteattr(name)} time='0.5'>{inside}</testcase>"


def report(*cases):
    return f"<testsuites><testsuite name='all'>{''.join(cases)}</testsuite></testsuites>"


COVERAGE = section("Cart_adds_up", [2, 3, 5]) + section("is empty", [2, 5])
REPORT = report(case("adds up", FAILURE), case("is empty"), case("later", "<skipped/>"))
TESTS = {
    "Cart::adds up": ("failed", {"src/cart.js": {2, 3, 5}}),
    "Cart::is empty": ("passed", {"src/cart.js": {2, 5}}),
    "Cart::later": ("skipped", {}),
}


@pytest.fixture(autouse=True)
def commit(repo):
    return repo.commit("Start", {"src/cart.js": CART, "test/cart.js": TITLES})


def test_an_import_can_be_diagnosed(imports, commit):
    done = imports.lcov(COVERAGE + section("is empty", [], extra="FN:1,total\nFN:2,price\n"), REPORT)

    assert (done.code, done.err) == (0, "")
    assert (imports.tests, imports.trace.commit) == (TESTS, commit)
    assert imports.trace.functions == [
        Function("src/cart.js", "price", 2, 4),
        Function("src/cart.js", "total", 1, 6),
    ]
    assert "hunter2" not in imports.text
    found = imports.kcojit(imports.repo, "diagnose", "--format=json").json
    assert (found["functions"][0]["name"], found["failures"][0]["exception"]) == ("price", "TypeError")


@pytest.mark.parametrize(
    "records", ["FN:1,6,total<item, price>\n", "FNL:0,1,6\nFNA:0,1,total<item, price>\nFNA:0,0,alias\n"]
)
def test_later_forms_of_function_records(imports, records):
    imports.lcov(COVERAGE + section("is empty", [], extra=records), REPORT)

    assert imports.trace.functions == [Function("src/cart.js", "total<item, price>", 1, 6)]


@pytest.mark.parametrize("layout", ["cov/{}.info", "cov/{}/lcov.info"])
def test_a_file_for_each_test_as_windows_saves_it(imports, layout):
    files = {
        layout.format(name): "\ufeff" + section("", lines, r"D:\a\shop\src\cart.js").replace("\n", "\r\n")
        for name, lines in (("Cart.adds_up", [2, 3, 5]), ("Cart.is_empty", [2, 5]))
    }

    files["cov/._Cart.info"] = b"\0\5\26\7\xff"  # From an archive that macOS made.

    imports(files | {"report.xml": REPORT.encode("utf-16")}, "lcov", "cov", "--junit", "report.xml")

    assert imports.tests == TESTS


def test_files_that_each_had_a_bom_and_were_joined(imports):
    imports.lcov(COVERAGE.replace("TN:", "\ufeffTN:").replace("SF:", "KF:", 1), REPORT)

    assert imports.tests == TESTS


def test_without_lizard_a_function_reaches_to_the_next(imports, monkeypatch):
    monkeypatch.setattr(lizard.analyze_file, "analyze_source_code", lambda *_: [][0])

    imports.lcov(COVERAGE + section("is empty", [], extra="FN:1,total\nFN:4,map\n"), REPORT)

    assert Function("src/cart.js", "total", 1, 3) in imports.trace.functions


def test_paths_start_at_the_root_and_foreign_files_are_left_out(imports, tmp_path):
    (tmp_path / "util.h").write_text("theirs")
    imports.repo.commit("More", {"util.h": "ours", "a.c": "a;", "src/b.c": "b;", "src/c.c": "c;"})
    ours = imports.repo.path / "a.c", "b.c", "/home/runner/work/shop/src/c.c", "../src/cart.js"
    theirs = tmp_path / "util.h", "/usr/include/none.h", "../node_modules/x/src/cart.js"
    imports.repo.write({"all.info": "".join(section("adds up", [1], path) for path in ours + theirs)})
    imports.repo.write({"report.xml": REPORT})

    imports.kcojit(
        imports.repo.path / "src",
        "import",
        "lcov",
        "../all.info",
        "--junit=../report.xml",
        "--output=../kcojit-traces",
    )

    assert set(imports.trace.files) == {"a.c", "src/b.c", "src/c.c", "src/cart.js"}
    assert str(tmp_path) not in imports.text


@pytest.mark.parametrize(
    "name", ["pay[{}]", "pay(String)[1] {}", 'pay("{}")', "pay(word: {})", "pay/{}", 'pay with data set "{}"']
)
def test_parameters_become_ordinals(imports, name):
    names = [name.format(value) for value in ("hunter2", "hunter3")]

    imports.lcov("".join(section(name, [2]) for name in names), report(*map(case, names)))

    assert list(imports.tests) in (["Cart::pay[0]", "Cart::pay[1]"], ["Cart::pay*[0]", "Cart::pay*[1]"])


def test_parameters_that_differ_only_in_punctuation_are_told_apart(imports):
    names = "pay[a.b]", "pay[a/b]", "pay[a b]", "pay[a  b]"

    done = imports.lcov("".join(section(f"Cart::{name}", [2]) for name in names), report(*map(case, names)))

    assert (done.err, len(imports.tests)) == ("", 4)


def test_what_cannot_be_matched_is_reported(imports):
    twins = case("twin", owner="A"), case("twin", owner="B")

    done = imports.lcov(
        section("is empty", [2]) + section("twin", [3]) + section("stray", [5]),
        report(case("adds up", FAILURE), case("is empty"), *twins),
    )

    assert "1 failed test: 'Cart::adds up'" in done.err
    assert "2 passed tests: 'A::twin', 'B::twin'" in done.err
    assert "2 names that fit no test in the report, or several: 'twin', 'stray'" in done.err
    assert imports.tests["Cart::adds up"] == ("failed", {})


def test_a_test_that_ran_nothing_was_still_measured(imports):
    assert (
        imports.lcov(COVERAGE + "TN:idle\n", report(case("adds up"), case("is empty"), case("idle"))).err
        == ""
    )


def test_a_class_that_was_measured_as_one_counts_as_one(imports):
    cases = case("a"), case("b", FAILURE), case("a", owner="Shelf"), case("b", owner="Shelf")

    done = imports.lcov(section("Cart", [3]) + section("Shelf", [5]), report(*cases))

    assert {id: outcome for id, (outcome, _) in imports.tests.items()} == {
        "Cart": "failed",
        "Shelf": "passed",
    }
    assert "2 measurements covered several tests" in done.err


@pytest.mark.parametrize(
    ("coverage", "xml", "cause"),
    [
        (section("", [2]), REPORT, "not per test. Measure each test"),
        (section("all", [2]), REPORT, "not per test"),
        (section("x", [2]) + section("y", [2]), REPORT, "no name in the coverage"),
        (section("is empty", [2], "/usr/none.h"), REPORT, "no test ran a file"),
        (COVERAGE.removesuffix("end_of_record\n"), REPORT, "cut short"),
        (REPORT, REPORT, "line 1 is an invalid or misplaced record"),
        (section("x", [10**12]), REPORT, "line 3 is an invalid or misplaced record"),
        (COVERAGE.encode("utf-16"), REPORT, "not UTF-8"),
        ("", REPORT, "is empty"),
        (COVERAGE, "", "is empty"),
        (COVERAGE, REPORT[:-9], "XML is broken"),
        (COVERAGE, "<testsuites/>", "names no test"),
        (COVERAGE, "<a>" * 101, "nests over 100 deep"),
        (COVERAGE, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "declares entities"),
    ],
    ids=range(14),
)
def test_bad_input_is_refused_and_the_earlier_trace_kept(imports, coverage, xml, cause):
    imports.lcov(COVERAGE, REPORT)

    assert cause in imports.lcov(coverage, xml).refusal
    assert imports.tests == TESTS


def test_limits_and_missing_arguments(imports, monkeypatch):
    assert "Add --junit" in imports({}, "lcov", "all.info").refusal
    assert "cannot read" in imports({}, "lcov", "all.info", "--junit=report.xml").refusal
    monkeypatch.setattr(junit, "MAX_BYTES", 10)
    assert "report.xml holds over" in imports.lcov(COVERAGE, REPORT).refusal
    monkeypatch.setattr(inputs, "MAX_TESTS", 1)
    assert "over 1 tests" in imports.lcov(COVERAGE, REPORT).refusal
    monkeypatch.setattr(inputs, "MAX_LINE_LENGTH", 10)
    assert "line 1 has over 10 characters" in imports.lcov(COVERAGE, REPORT).refusal


_WORDS = st.text("abc_:,/ é", min_size=1).map(str.strip).filter(bool)
_PATHS = st.text("abc_, é", min_size=1).map("src/{}.c".format)
_NUMBERS = st.lists(st.integers(1, 10**7), min_size=1, max_size=3)


@given(st.dictionaries(_WORDS, st.dictionaries(_PATHS, _NUMBERS, min_size=1, max_size=2), max_size=3))
def test_any_coverage_is_read_as_written(tmp_path_factory, no_sources, tests):
    file = tmp_path_factory.getbasetemp() / "any.info"
    text = "".join(section(test, lines, path) for test in tests for path, lines in tests[test].items())
    file.write_text(text, encoding="utf-8")

    read = {}
    for measurement in read_lcov([file], no_sources).measurements:
        for path, lines in measurement.covered.items():
            read.setdefault(measurement.name, {})[path] = list(lines)

    assert read == tests


@given(
    st.lists(st.tuples(st.sampled_from(["DA:", "FN:", "FNL:", "FNA:", ""]), st.text("01,-e²x", max_size=9)))
)
def test_any_records_are_read_or_refused_in_a_line(tmp_path_factory, no_sources, records):
    file = tmp_path_factory.getbasetemp() / "any.info"
    file.write_text("\n".join(["SF:a.c", *map("".join, records), "end_of_record"]), encoding="utf-8")

    with suppress(KcojitError):
        assert all(span.first > 0 for span in read_lcov([file], no_sources).functions["a.c"])
