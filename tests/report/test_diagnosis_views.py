import html
import json
import re
import shlex

import pytest
from diff_builder import diff_of
from markdown_it import MarkdownIt

from kcojit.diagnosis.diagnose import diagnose
from kcojit.report.diagnosis_markdown import as_markdown
from kcojit.report.diagnosis_text import as_text
from kcojit.report.diagnosis_words import line_ranges, reproduce
from kcojit.traces.reading import parse_trace
from kcojit.traces.reruns import StaleUse

from plain_traces import plain, trace_of

render = MarkdownIt("commonmark").enable("table").render


def failing(*ids):
    return diagnose(trace_of(dict.fromkeys(ids, ("failed", {"a.py": [1]}))))


def test_the_text_leads_with_the_suspect_and_its_evidence():
    tests = {
        "tests/test_a.py::test_red[1]": ("failed", {"a.py": [2, 3], "b.py": [1]}, [["a.py", 3, "f"]]),
        "tests/test_a.py::test_green": ("passed", {"b.py": [1]}),
    }
    found = diagnose(trace_of(tests, functions=[("a.py", "f", 1, 3)]), diff_of({"a.py": {2, 3}}))

    assert as_text(found).splitlines() == [
        "1 test failed, 1 passed.",
        "  Weighing the diff.",
        "",
        "Likeliest: f (85%)",
        "  a.py:2-3",
        "  The likeliest of these lines was run by 1 failing and 0 passing tests.",
        "",
        "  chance  failing  passing  function",
        "     85%        1        0  f  a.py:2  (changed)",
        "      3%        1        1  <module>  b.py:1",
        "",
        "  chance  failing  passing  file",
        "     85%        1        0  a.py  (changed)",
        "      3%        1        1  b.py",
        "",
        "Failed",
        "  tests/test_a.py::test_red[1]  (at a.py:3)",
        "",
        "To reproduce",
        "  pytest tests/test_a.py::test_red",
    ]


@pytest.mark.parametrize("view", [as_text, as_markdown])
def test_both_views_say_what_weakens_a_diagnosis(view):
    tie = trace_of({"red": ("failed", {"a.py": [1], "b.py": [1]}), "hung": ("unfinished", {})})

    text = view(diagnose(tie, diff_of({})))

    for words in ("No clear suspect", "about the same", "No failing test ran a changed", "Still running"):
        assert words in text
    assert "nothing to diagnose" in view(diagnose(trace_of({"green": ("passed", {})})))
    assert "nothing is ranked" in view(diagnose(trace_of({"red": ("failed", {})})))


def test_names_stay_exact_in_markdown():
    names = ["pkg/__init__.py", "a|b.py", "a`b.py", "@team.py", "<b>x.py"]

    page = render(as_markdown(diagnose(trace_of({"t.py::t```": ("failed", {name: [1] for name in names})}))))

    assert set(names) <= set(map(html.unescape, re.findall("<td><code>(.*?)</code></td>", page)))
    assert {row.count("<td>") for row in page.split("<tr>")} == {0, 5, 6}
    assert "@" not in re.sub("<code>.*?</code>", "", page)
    assert "pytest 't.py::t```'\n</code></pre>" in page


@pytest.mark.parametrize(("failures", "length"), [(5_000, 300), (10, 30_000)])
def test_markdown_fits_a_comment_and_keeps_the_top_suspect(failures, length):
    paths = [f"{number}{'🐍' * 1_000}.py" for number in range(9)]
    lines = {path: [1] for path in paths} | {paths[3]: [1, 2]}
    tests = {f"t.py::test_{number}{'語' * length}": ("failed", lines) for number in range(failures)}

    text = as_markdown(diagnose(trace_of(tests)))

    assert len(text.encode()) <= 60_000
    assert paths[3] in text.splitlines()[0]
    assert f"- and {failures - text.count('- `t.py'):,} more" in text


def test_names_cannot_steer_a_terminal_or_a_runner():
    text = as_text(diagnose(trace_of({"::error::x\n::stop": ("failed", {"\x1b[2J##[a].py": [1]})})))

    assert not re.search(r"\x1b|##\[|^\s*::", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("id", "argument"),
    [
        ("t/a b.py::test_a[2]", "t/a b.py::test_a"),
        ("a.py::Case::test_login*[0]", "a.py::Case"),
        ("a.py::it's; $(true)", "a.py::it's; $(true)"),
        ("-x.py::test_a", "./-x.py::test_a"),
        ("tests/conftest.py", "tests"),
    ],
)
def test_the_command_is_safely_quoted(id, argument):
    assert shlex.split(reproduce(failing(id))) == ["pytest", argument]


@pytest.mark.parametrize("id", ["com.shop.CartTest#total", "/etc/a.py::t", "../a.py::t", "a.py::t\nls"])
def test_there_is_no_command_for_what_pytest_cannot_safely_be_asked(id):
    assert reproduce(failing(id)) is None


@pytest.mark.parametrize("runner", ["unknown", "unittest"])
def test_pytest_is_not_suggested_for_another_runners_tests(runner):
    found = diagnose(trace_of({"a.py::t": ("failed", {"b.py": [1]})}, runner=runner))

    assert "pytest" not in (reproduce(found) or "")


def test_a_failure_without_coverage_is_not_said_to_have_run_no_source():
    document = plain({"a.py::t": ("failed", {})})
    document["tests"][0]["measured"] = False

    text = as_text(diagnose(parse_trace(json.dumps(document).encode(), "t.json")))

    assert "with no coverage matched" in text
    assert "source" not in text


def test_the_command_suits_the_readers_folder():
    assert reproduce(failing("a.py::t[0]", "a.py::t[1]"), here="docs") == "cd .. && pytest a.py::t"


def test_line_ranges():
    assert line_ranges([1, 2, 3, 5]) == "1-3, 5"
    assert line_ranges(range(1, 20, 2)) == "1, 3, 5, 7 and more, to 19"


@pytest.mark.parametrize("view", [as_text, as_markdown])
def test_nothing_is_claimed_about_a_file_whose_changed_lines_are_not_known(view):
    trace = trace_of({"red": ("failed", {"a.py": [1]})})

    text = view(diagnose(trace, diff_of({}, unknown=frozenset({"a.py"}))))

    assert "changed function" not in text
    assert "| no |" not in text


def test_a_hang_is_not_called_a_failure():
    text = as_text(diagnose(trace_of({"hung": ("unfinished", {"a.py": [1]})})))

    assert text.startswith("1 test did not finish, 0 passed.")
    assert "Failed" not in text


@pytest.mark.parametrize("view", [as_text, as_markdown])
def test_a_changed_data_file_leads_if_no_changed_source_ran(view):
    trace = trace_of({"red": ("failed", {"a.py": [1], "b.py": [1], "c.py": [1]})})

    text = view(diagnose(trace, diff_of({"tests/prices.json": {4}})))

    assert re.search(r"Likeliest:\W+tests/prices\.json", text)
    assert "The diff changes this file, which is not traced source." in text


@pytest.mark.parametrize("view", [as_text, as_markdown])
def test_a_forgotten_caller_is_named(view):
    trace = trace_of({"red": ("failed", {"a.py": [1]})})
    use = StaleUse("a.py", "<module>", 1, "net", "signature")

    text = view(diagnose(trace, diff_of({"lib.py": {1}}), stale_uses=[use]))

    assert "`a.py:1` still calls `net`, whose parameters have changed." in text


def test_a_test_file_that_does_not_compile_is_reported_as_that():
    trace = plain({"a_test.go": ("failed", {"a_test.go": []}, [["a_test.go", 7, ""]])})
    trace["tests"][0]["exception"] = "CompileError"

    text = as_text(diagnose(parse_trace(json.dumps(trace).encode(), "trace.json")))

    assert "does not compile" in text
    assert "CompileError at a_test.go:7" in text
