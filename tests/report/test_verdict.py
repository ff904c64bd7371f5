import re
from dataclasses import replace
from typing import get_args

import pytest
from diff_builder import diff_of
from markdown_it import MarkdownIt

from kcojit.diagnosis.diagnose import diagnose
from kcojit.experiments import conclusion
from kcojit.experiments.conclusion import Conclusion, Place, Reason
from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.git.diffs import Edit
from kcojit.report import verdict
from kcojit.report.diagnosis_comment import RunView
from kcojit.traces.reruns import Mutation, Note, NoteKind

from plain_traces import trace_of

TOTAL = Place("cart.py", "Cart.total", 2, 2)
CONFIRMED = conclusion.TestVerdict("confirmed", "undone", (TOTAL,))
URL = "https://example.invalid"


def checked(*results, **fields):
    """A run with one failing test for each of `results`."""
    verdicts = {f"t.py::test_{number}": result for number, result in enumerate(results)}
    tests = dict.fromkeys(verdicts, ("failed", {"cart.py": [2]})) | {"t.py::test_green": ("passed", {})}
    trace = trace_of(tests, functions=[("cart.py", "Cart.total", 1, 2)])
    found = diagnose(trace, diff_of({"cart.py": {2}}))
    return CheckedDiagnosis(found, Conclusion(verdicts, **{"runs": 9, "base_name": "main"} | fields))


def as_text(result, **options):
    return verdict.as_text(result, here=".", colour=False, **options)


def as_comment(result, **options):
    return RunView("CI", f"{URL}/run", URL, "a" * 40, "a" * 40, "main", **options).failed(result, [])


VIEWS = pytest.mark.parametrize("view", [as_text, verdict.as_markdown, as_comment])


@VIEWS
def test_each_kind_of_failure_is_shown_and_the_confirmed_one_leads(view):
    old = conclusion.TestVerdict("already_failing", "fails_on_base")

    text = view(checked(old, old, CONFIRMED._replace(in_context=True), first_bad_commit="c" * 40))

    assert "Undoing the change to `Cart.total` makes 1 of 3 failing tests pass." in text.splitlines()[0]
    assert "2 of 3 failing tests failed on `main` too" in text
    for words in ("out of date", "only after other tests", "ccccccc", "by the ranking"):
        assert words in text
    assert "Likeliest:" not in text
    assert text.index("ccccccc") < text.index("failed on `main` too")


@VIEWS
def test_every_reason_and_note_has_words_of_its_own(view):
    reasons = [checked(conclusion.TestVerdict("suspected", reason)) for reason in get_args(Reason)]
    notes = [checked(CONFIRMED, notes=(Note(kind, ("a.lock",)),)) for kind in get_args(NoteKind)]

    assert len({view(each).splitlines()[0] for each in reasons}) == len(reasons)
    assert len({view(each) for each in notes}) == len(notes)


@VIEWS
@pytest.mark.parametrize(("rule", "words"), [("equal", "changing `==` to `!=`"), ("later", "a small edit")])
def test_a_working_mutation_is_named_beside_the_ranking(view, rule, words):
    mutation = Mutation("cart.py", "Cart.total", 2, 0, rule)

    text = view(checked(conclusion.TestVerdict("suspected", "new_test"), mutation=mutation))

    assert f"{words} at `cart.py:2`" in text
    assert "Likeliest" in text


@VIEWS
def test_without_experiments_the_first_line_says_that_it_is_a_ranking(view):
    text = view(checked(conclusion.TestVerdict("suspected", "undecided"), runs=0, notes=(Note("budget"),)))

    assert re.search("ranking", text.splitlines()[0])
    assert ("`Cart.total`" in text.splitlines()[0], "ran out" in text) == (True, True)


@pytest.mark.parametrize("view", [as_text, verdict.as_markdown])
def test_a_run_without_failures_gets_one_line(view):
    assert len(view(checked()).splitlines()) == 1
    assert "The command failed, but no test did." in view(checked(), exit_code=2)


@pytest.mark.parametrize("view", [as_text, verdict.as_markdown])
def test_a_failed_command_without_recorded_tests_is_not_said_to_have_passed_them(view):
    unrecorded = CheckedDiagnosis(diagnose(trace_of({})), Conclusion({}))

    assert "no test result was recorded" in view(unrecorded, exit_code=1)


def with_compile_error(result):
    """The first failure becomes a file that does not compile."""
    first, *others = result.diagnosis.failures
    error = replace(first, exception="CompileError", place=("use.go", 7), ran_change=False)
    return replace(result, diagnosis=replace(result.diagnosis, failures=(error, *others)))


@VIEWS
@pytest.mark.parametrize("reason", get_args(Reason))
def test_a_compile_error_is_not_worded_as_a_failed_test(view, reason):
    text = view(with_compile_error(checked(CONFIRMED._replace(reason=reason))))

    assert "`use.go:7` does not compile." in text.splitlines()[0]
    assert "1 file did not compile" in text
    assert not re.search("test failed|failing test|failing line|out of date|ran no changed", text)


@VIEWS
def test_compile_errors_and_failed_tests_are_counted_apart(view):
    text = view(with_compile_error(checked(CONFIRMED, CONFIRMED)))

    assert "`use.go:7` does not compile. Undoing the change to `Cart.total` fixes that." in text
    assert "makes 1 of 1 failing test pass" in text
    assert "1 test failed, 1 file did not compile" in text


def test_the_hunk_is_bounded_and_stays_text():
    added = [b"```\n", b"\x1b[2J\r::error::##[group]\xff\n", b"x" * 5000 + b"\n", *[b"pass\n"] * 500]
    hunks = {TOTAL: [Edit(1, [b"old\r\n"], 1, added)]}

    text = as_text(checked(CONFIRMED), hunks=hunks)
    tokens = MarkdownIt().parse(verdict.as_markdown(checked(CONFIRMED), hunks=hunks))

    assert "  cart.py:2\n  - old\n  + ```\n" in text
    assert (len(text) < 1500, re.search(r"[\x1b\r]|##\[|^\s*::", text, re.MULTILINE)) == (True, None)
    (diff,) = [token.content for token in tokens if token.info == "diff"]
    assert diff.endswith("+ pass\nand 493 more\n")


def test_a_permalink_is_one_address_and_only_for_a_file_that_exists():
    places = [Place(path, "<module>", 2, 4) for path in ("a b#.md", "gone.py", "../out.py")]

    text = as_comment(checked(CONFIRMED._replace(places=tuple(places))), deleted={"gone.py"})

    links = [part for part in text.split("\n\n") if part.startswith(URL)]
    assert links == [f"{URL}/blob/{'a' * 40}/a%20b%23.md?plain=1#L2-L4"]
    assert "The change deletes `gone.py`." in text
