from collections.abc import Iterator

import pytest

from kcojit.recorder.safe_names import SafeNames, Source, is_source

TEXTS = [
    "class Classed:\n    def test_login(self): ...\n    def test_add(self): add(1, 2)",
    r"""describe('cart', () => describe('#total()', () => {
      it('returns items[0] when empty'); it('doesn\'t round'); it.each(rows)('adds %i to %i')
      it(`logs in with ${password}`); it('sum(a, b)')
    })) // correct, horse; battery: staple, db, prod, internal, 10, 0, 1""",
    'func TestParse(t *testing.T) { t.Run("empty input", f); t.Run("a/b", f) }',
    "module example.com/shop",
    "package com.acme;\nclass CartTest { class Empty { void adds() {} fun `is free`() {} } }",
    "Scenario: A guest pays by card",
]
PATHS = ["web/cart.test.js", "go/my-parser/parse_test.go", "coverage/hunter2.info"]


@pytest.fixture
def names() -> SafeNames:
    return SafeNames(Source(TEXTS, PATHS))


@pytest.mark.parametrize(
    "name",
    [
        "test_login",
        "returns items[0] when empty",
        "cart #total() returns items[0] when empty",
        "cart > #total() > doesn't round",
        "cart#total() doesn't round",
        "sum(a, b)",
        "TestParse/empty_input",
        "TestParse/empty_input/a/b",
        "example.com/shop/go/my-parser",
        "com.acme.CartTest$Empty",
        "adds()",
        "is free()",
        "web/cart.test.js",
        "A guest pays by card",
    ],
)
def test_a_name_from_the_source_stays_whole(names: SafeNames, name: str) -> None:
    assert names.child("", name) == name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("test_add[1-2]", "test_add[0]"),
        ("add(1, 2)", "add[0]"),
        ("adds(int, int)[3]", "adds[0]"),
        ("test_login_0_hunter2", "test_login*[0]"),
        ("test_login_0_hunter2[a]", "test_login*[0]"),
        ("Classed_0_hunter2", "Classed*[0]"),
        ("cart adds 1 to 2", "cart adds*[0]"),
        ("logs in with correct horse battery staple", "logs in with*[0]"),
        ("logs in with db.prod.internal", "logs in with*[0]"),
        ("logs in with !@#$%", "logs in with*[0]"),
        ("TestParse/10.0.0.1", "TestParse*[0]"),
        ("TestParse/db.prod.internal", "TestParse/db*[0]"),
        ('adds with data set "hunter2"', "adds*[0]"),
        ("[1] hunter2", "*[0]"),
        ("hunter2", "*[0]"),
        ("", "*[0]"),
    ],
)
def test_values_become_an_ordinal(names: SafeNames, name: str, expected: str) -> None:
    assert names.child("file", name) == f"file::{expected}"


def test_distinct_tests_stay_distinct_and_keep_their_ids(names: SafeNames) -> None:
    def ids() -> list[str]:
        return [
            names.child("", "test_login_a1"),
            names.child("", "test_login_b2"),
            names.child("", "test_login"),
            names.child("", "test_login", key=1),
            names.child("", "test_login[x]", has_parameters=True),
        ]

    expected = ["test_login*[0]", "test_login*[1]", "test_login", "test_login[1]", "test_login[2]"]
    assert ids() == expected
    assert ids() == expected


def test_an_ordinal_never_takes_the_id_of_a_literal_title() -> None:
    names = SafeNames(Source(["it('items[0]')"]))
    assert [names.child("", name) for name in ("items[0]", "items[hunter2]")] == ["items[0]", "items[1]"]


def test_files_are_read_only_until_a_plain_name_is_found() -> None:
    def texts() -> Iterator[str]:
        yield "def test_add(): ..."
        raise AssertionError("read too far")

    assert SafeNames(Source(texts())).child("", "test_add[1]", has_parameters=True) == "test_add[0]"


def test_only_code_is_source() -> None:
    code = ["a.py", "report/a.test.tsx", "go.mod", "lib/CMakeLists.txt", "pay.feature"]
    other = [".env", ".env.sh", "report.xml", "lcov.info", "run.log", "users.json", "a.yml", "a.js.snap"]
    other += ["coverage/lcov-report/sorter.js", "node_modules/a/index.js"]
    assert [path for path in code + other if is_source(path)] == code
