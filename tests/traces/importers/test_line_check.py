import pytest

from tests.traces.importers.test_lcov import case, report, section

PRICE = """\
/*
  Prices with tax.
*/
export function gross (net: number) {
  // The rate is fixed.

  const help = `
    // This is text.
  `
  return net * 1.2
}
"""


def run(imports, lines, path="price.ts", source=PRICE):
    imports.repo.write({path: source, "ok.js": "test('adds')"})
    return imports.lcov(section("adds", lines, path) + section("adds", [1], "ok.js"), report(case("adds")))


@pytest.mark.parametrize(
    ("lines", "kept", "warning"),
    [
        ([4, 5, 6, 7, 8, 9, 10], {4, 7, 8, 9, 10}, "comments and blank lines in 1 file: 'price.ts'"),
        ([2, 10], {10}, "comments and blank lines in 1 file"),
        ([10, 12], {10}, "past the end of 1 file: 'price.ts'"),
        ([2, 5, 10], None, "transpiler"),
        ([10, 14, 15], None, "transpiler"),
    ],
)
def test_lines_that_cannot_be_code_are_left_out(imports, lines, kept, warning):
    done = run(imports, lines)

    assert imports.trace.tests[0].lines.by_path().get("price.ts") == kept
    assert warning in done.err


def test_a_template_with_a_line_past_its_end_is_left_out(imports):
    run(imports, [1, 9], "bill.j2", "Due: {{ due }}\n")

    assert list(imports.trace.files) == ["ok.js"]


def test_preprocessor_lines_are_code(imports):
    assert run(imports, [1, 2], "a.c", "#define TWICE(x) \\\n  (x + x)\n").err == ""


def test_coverage_with_only_wrong_lines_is_refused_with_the_cause(imports):
    imports.repo.write({"price.ts": PRICE})

    assert "source maps" in imports.lcov(section("adds", [2], "price.ts"), report(case("adds"))).refusal
