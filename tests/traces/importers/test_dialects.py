"""Verdicts and identities, in the shapes that real runners report them."""

import json

import pytest

from tests.traces.importers.test_lcov import case, section

FAILED = "<failure/>"
CODE = "first()\nsecond()\nthird()\n"
FILES = {
    "src/cart.js": CODE,
    "CartTest.java": "package shop; class CartTest { void adds() {} void other() {} }",
    "go.mod": "module example.com/shop",
    "cart_test.go": 'func TestAdd(t *testing.T) { t.Run("one item", f); t.Run("no item", f) }',
    "tests/test_cart.py": "def test_add(): ...\nclass Cart:\n    def test_add(self): ...",
    "cart.test.js": """
        describe('cart', () => { it('is empty'); it('is empty'); it('adds up'); test.fails('rounds up') })
        describe('shelf', () => it('holds items')); describe('box', () => it('holds items'))
    """,
    "other.test.js": "it('adds up')",
}


@pytest.fixture(autouse=True)
def project(repo):
    repo.commit("Start", FILES)


def suite(name, *cases):
    return f"<testsuite name='{name}'>{''.join(cases)}</testsuite>"


def suites(*inside, name=""):
    return f"<testsuites name='{name}'>{''.join(inside)}</testsuites>"


def outcomes(imports):
    return {id: outcome for id, (outcome, _) in imports.tests.items()}


def lines(imports):
    return {
        id: (outcome, *sorted(ran.get("src/cart.js", ()))) for id, (outcome, ran) in imports.tests.items()
    }


JAVA = "shop", "shop.CartTest", "adds", "shop.CartTest::adds"
GO = "shop", "example.com/shop", "TestAdd", "example.com/shop::TestAdd"
PYTEST = "pytest", "tests.test_cart", "test_add", "tests/test_cart.py::test_add"
NODE = "cart", "test", "adds up", "cart::adds up"
VITEST = "cart.test.js", "cart.test.js", "cart > rounds up", "cart.test.js::cart > rounds up"
PLAYWRIGHT = "cart.test.js", "cart.test.js", "adds up", "cart.test.js::adds up"


@pytest.mark.parametrize(
    ("runner", "entries", "expected"),
    [
        (JAVA, ["<flakyFailure/>"], "flaky"),
        (JAVA, ["<flakyError/>"], "flaky"),
        (JAVA, [FAILED + "<rerunFailure/>"], "failed"),
        (JAVA, [FAILED, FAILED, ""], "flaky"),
        (JAVA, [FAILED, FAILED], "failed"),
        (JAVA, ["<skipped/>", ""], "passed"),
        (JAVA, [r'<error type="PHPUnit\Framework\RiskyTestError"/>'], "passed"),
        (GO, [FAILED, "", ""], "flaky"),
        (PYTEST, ["", ""], "flaky"),
        (PYTEST, ["", "", FAILED], "failed"),
        (PYTEST, [FAILED, "<error/>"], "failed"),
        (PYTEST, ['<skipped type="pytest.xfail"/>'], "skipped"),
        (PYTEST, ['<skipped type="pytest.xfail"/><error/>'], "failed"),
        (NODE, ['<skipped type="todo"/>' + FAILED], "skipped"),
        (VITEST, [""], "skipped"),
        (VITEST, [FAILED], "failed"),
        (PLAYWRIGHT, ['<properties><property name="fail" value=""/></properties>'], "skipped"),
    ],
)
def test_outcomes(imports, runner, entries, expected):
    name, owner, title, id = runner

    imports.lcov(section(title, [1]), suite(name, *(case(title, inside, owner) for inside in entries)))

    assert outcomes(imports) == {id: expected}


def test_a_status_without_a_failure_element(imports):
    imports.lcov(section("adds", [1]), suite("shop", '<testcase name="adds" status="Failed"/>'))

    assert outcomes(imports) == {"shop::adds": "failed"}


@pytest.mark.parametrize("owner", ["test", "cart"])
def test_a_title_that_is_written_twice_is_not_a_retry(imports, owner):
    xml = suite("cart", case("is empty", FAILED, owner), case("is empty", "", owner))

    imports.lcov(section("is empty", [1]) + section("is empty", [2]), xml)
    assert lines(imports) == {"cart::is empty": ("failed", 1), "cart::is empty[1]": ("passed", 2)}

    imports.lcov(section("is empty", [1, 2]), xml)
    assert lines(imports) == {"cart::is empty": ("failed", 1, 2), "cart::is empty[1]": ("passed",)}


def test_a_title_in_a_loop_is_not_a_retry_where_the_runner_lists_none(imports):
    xml = suites(
        suite("cart", case("adds up", FAILED, "cart"), case("adds up", "", "cart")), name="jest tests"
    )

    imports.lcov(section("adds up", [1]) + section("adds up", [2]), xml)

    assert sorted(outcomes(imports).values()) == ["failed", "passed"]


def test_equal_titles_in_different_suites(imports):
    xml = suites(
        suite("shelf", case("holds items", FAILED, "test")), suite("box", case("holds items", "", "test"))
    )

    imports.lcov(section("box holds items", [2]) + section("shelf holds items", [1]), xml)

    assert lines(imports) == {"shelf::holds items": ("failed", 1), "box::holds items": ("passed", 2)}


def test_equal_titles_in_different_files(imports):
    xml = suite(
        "all",
        '<testcase classname="cart" name="adds up" file="/ci/shop/cart.test.js"><failure/></testcase>',
        '<testcase classname="cart" name="adds up" file="other.test.js"/>',
    )

    imports.lcov(section("other.test.js cart adds up", [2]) + section("cart.test.js adds up", [1]), xml)

    assert lines(imports) == {
        "cart.test.js::cart::adds up": ("failed", 1),
        "other.test.js::cart::adds up": ("passed", 2),
    }


@pytest.mark.parametrize("measured", [["TestAdd"], ["TestAdd/one_item", "TestAdd/no_item"]])
def test_go_subtests_and_their_parent_count_once(imports, measured):
    entries = ("TestAdd/one_item", FAILED), ("TestAdd", FAILED), ("TestAdd/no_item", "")
    xml = suite("shop", *(case(name, inside, "example.com/shop") for name, inside in entries))

    done = imports.lcov("".join(section(name, [1]) for name in measured), xml)

    assert set(imports.tests) == {f"example.com/shop::{name}" for name in measured}
    assert done.err == ""


@pytest.mark.parametrize("placeholder", ["GCOVR_report", "shop", "adds"])
def test_a_placeholder_gives_way_to_the_name_of_the_file(imports, placeholder):
    files = {"cov/adds.info": section(placeholder, [1]), "cov/other.info": section(placeholder, [2])}
    files["report.xml"] = suite("shop", case("adds", FAILED, "CartTest"), case("other", "", "CartTest"))

    imports(files, "lcov", "cov", "--junit=report.xml")

    assert lines(imports) == {"CartTest::adds": ("failed", 1), "CartTest::other": ("passed", 2)}


@pytest.mark.parametrize("folder", ["packages/{}/coverage", "coverage/{}"])
def test_packages_with_the_same_paths_and_titles(imports, folder):
    files = {}
    for package, inside in (("a", FAILED), ("b", "")):
        files[f"packages/{package}/lib/index.js"] = CODE
        files[f"{folder.format(package)}/lcov.info"] = section("adds up", [1], "lib/index.js")
        files[f"{folder.format(package)}/junit.xml"] = suite("cart", case("adds up", inside, "cart"))
    folders = folder.format("a"), folder.format("b")

    done = imports(files, "lcov", *folders, "--junit", *folders)

    assert list(imports.tests.values()) == [
        ("failed", {"packages/a/lib/index.js": {1}}),
        ("passed", {"packages/b/lib/index.js": {1}}),
    ]
    assert done.err == ""


@pytest.mark.parametrize("path", ["src/cart.js", "/app/src/cart.js"])
def test_a_package_comes_before_the_root(imports, path):
    files = {"web/src/cart.js": CODE, "web/out/a.info": section("adds", [1], path)}

    imports(files | {"r.xml": suite("shop", case("adds"))}, "lcov", "web/out", "--junit=r.xml")

    assert list(imports.trace.files) == ["web/src/cart.js"]


@pytest.mark.parametrize(
    "noise", [b"\x1b[31m", b"&#27;[31m", b"&#x1B;[31m", b"\0", b"&#0;", b"&#xD83D;", b"\xff"]
)
def test_characters_that_xml_forbids(imports, noise):
    xml = b'\n<?xml version="1.0"?><a><testcase name="@adds"><failure>@</failure></testcase></a>'

    imports.lcov(section("\x1b[31madds", [1]), xml.replace(b"@", noise))

    assert lines(imports) == {"adds": ("failed", 1)}


@pytest.mark.parametrize(
    ("name", "file", "expected"),
    [
        ("pytest", "", "pytest"),
        ("tests.test_cart.Cart-20250101120000", "tests/test_cart.py", "unittest"),
        ("nose2-junit", "", "unknown"),
    ],
)
def test_the_runner_is_named_only_when_evident(imports, name, file, expected):
    entry = f'<testcase classname="tests.test_cart.Cart" name="test_add" file="{file}"/>'

    imports.lcov(section("test_add", [1]), suite(name, entry))

    assert json.loads(imports.text)["runner"] == expected
    assert list(imports.tests) == ["tests/test_cart.py::Cart::test_add"]


def test_unittest_subtests_get_the_coverage_of_their_method(imports):
    entries = [case(name, FAILED, "tests.test_cart.Cart") for name in ("test_add (i=1)", "test_add [two]")]
    coverage = section("tests.test_cart.Cart.test_add", [1]) + section("tests of the runner", [])

    done = imports.lcov(coverage, suite("all", *entries))

    assert lines(imports) == {"tests/test_cart.py::Cart::test_add": ("failed", 1)}
    assert "left out" not in done.err


def test_no_name_leaks_a_secret_that_is_only_in_reports_and_settings(imports):
    files = {".env": "KEY=hunter2", "keys.json": '["hunter2"]', ".gitignore": "key.js", "key.js": "'hunter2'"}
    imports.repo.write(files)
    xml = suites(
        suite("hunter2", case("adds up hunter2", '<failure type="hunter2Error"/>', "")),
        suite(
            "a", case("hunter2", '<failure type="hunter2.KeyError"/>', "hunter2"), case("x hunter2", FAILED)
        ),
    )
    coverage = section("adds up hunter2", [1], extra="FN:1,hunter2\n") + section("stray hunter2", [2])

    done = imports.lcov(coverage, xml)

    assert "hunter2" not in imports.text + done.err + done.out
    assert {test.id: test.exception for test in imports.trace.tests} == {
        "adds up*[0]": "",
        "*[0]": "KeyError",
        "Cart::*[0]": "",
    }
    assert "does not have the name of 1 test" in done.err
    assert [test.get("measured") for test in json.loads(imports.text)["tests"]] == [None, False, False]
