"""What moves a line's prior, and what the result says about the diff."""

from dataclasses import replace

import numpy as np
import pytest
from diff_builder import diff_of, files_of

from kcojit.diagnosis.barinel import fit_alone, passes_that_fit
from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.priors import UNIFORM
from kcojit.git.diffs import CommitDiff, Diff, Edit, FileDiff
from kcojit.report.diagnosis_markdown import as_markdown
from kcojit.report.diagnosis_text import as_text

from plain_traces import trace_of

BOTH = {"cart.py": [2], "tax.py": [2]}
FUNCTIONS = [("cart.py", "total", 1, 2), ("tax.py", "roundUpRates", 1, 2)]


def best(trace, changes=None, **options):
    found = diagnose(trace, diff_of(changes) if changes else None, **options)
    return None if found.is_flat else (found.functions[0].path, found.functions[0].name)


@pytest.mark.parametrize("id", ["tests/test_all.py::test_rounds_up[0]", "com.shop.TaxTest#works"])
def test_a_function_named_like_the_failing_test_comes_first(id):
    trace = trace_of({id: ("failed", BOTH)}, functions=FUNCTIONS)

    assert best(trace) == ("tax.py", "roundUpRates")
    assert best(trace, weights=UNIFORM) is None


def test_a_word_that_every_test_has_says_nothing():
    tests = {"test_tax.py::test_a": ("failed", BOTH), "test_tax.py::test_b": ("passed", BOTH)}

    assert best(trace_of(tests, functions=FUNCTIONS)) is None


def test_history_breaks_a_tie_but_not_the_evidence():
    priors = {"cart.py": 0.05, "tax.py": 0.9}
    passes = {f"green{number}": ("passed", {"tax.py": [2]}) for number in range(5)}

    assert best(trace_of({"red": ("failed", BOTH)}), file_priors=priors)[0] == "tax.py"
    assert best(trace_of({"red": ("failed", BOTH), **passes}), file_priors=priors)[0] == "cart.py"


def test_a_riskier_commit_takes_more_of_the_blame():
    changes = {"cart.py": {2}, "tax.py": {2}}
    commits = [
        CommitDiff("a", "", files_of({"cart.py": {2}}), 0.05),
        CommitDiff("b", "", files_of({"tax.py": {2}}), 0.5),
    ]

    found = diagnose(trace_of({"red": ("failed", BOTH)}), diff_of(changes, commits=commits))

    assert (found.files[0].path, found.suspect_commit.id) == ("tax.py", "b")
    assert found.suspect_commit.probability == pytest.approx(found.files[0].probability)


def test_a_deletion_between_comments_points_at_the_lines_around_them():
    tests = {"red": ("failed", {"a.py": [2, 3, 6, 9]}), "green": ("passed", {"a.py": [2, 3, 6]})}
    trace = trace_of(tests, functions=[("a.py", "f", 1, 6), ("a.py", "g", 8, 9)])

    found = diagnose(trace, diff_of({"a.py": {4, 5}}))

    assert (found.functions[0].name, found.functions[0].lines) == ("f", (3, 6))
    assert found.failures[0].ran_change


def test_a_change_inside_a_long_constant_points_at_its_first_line():
    trace = trace_of({"red": ("failed", {"a.py": [3]})}, imported={"page.py": [1, 2, 30]})

    found = diagnose(trace, diff_of({"page.py": {17}}))

    assert (found.functions[0].path, found.functions[0].lines) == ("page.py", (2,))


def test_a_class_attribute_is_credited_to_the_tests_of_its_class():
    functions = [("a.py", "Rule.run", 3, 4), ("a.py", "Other.run", 8, 9)]
    tests = {"red": ("failed", {"a.py": [4, 9]}), "green": ("passed", {"a.py": [9]})}

    found = diagnose(trace_of(tests, functions=functions, imported={"a.py": [2, 7]}))

    (module,) = (each for each in found.functions if each.name == "<module>")
    assert (module.lines, module.line_evidence) == ((2,), (1, 0))
    assert 0 < module.probability < found.functions[0].probability


def test_passes_are_recovered_from_a_likelihood():
    failures, passes = np.array([1, 3, 2, 5]), np.array([0, 7, 900, 40])

    found = passes_that_fit(fit_alone(failures, passes), failures, at_most=np.array([9, 7, 1_000, 30]))

    assert found.tolist() == [0, 7, 900, 30]


@pytest.mark.parametrize("view", [as_text, as_markdown])
def test_each_of_two_faults_is_shown_with_its_failures(view):
    tests = {
        **{f"one{number}": ("failed", {"main.py": [1], "cart.py": [2]}) for number in range(2)},
        "two": ("failed", {"main.py": [1], "tax.py": [2]}),
        **{f"green{number}": ("passed", {"main.py": [1]}) for number in range(9)},
    }

    found = diagnose(trace_of(tests, functions=FUNCTIONS))

    assert {suspect.name: [each.id for each in failures] for suspect, failures in found.causes} == {
        "total": ["one0", "one1"],
        "roundUpRates": ["two"],
    }
    assert "explains 2 failures" in view(found)


@pytest.mark.parametrize("view", [as_text, as_markdown])
@pytest.mark.parametrize("own_lines", [{}, {"tests/test_a.py": [2]}])
def test_a_failure_that_ran_no_change_is_called_so_and_a_changed_test_too(view, own_lines):
    tests = {
        "tests/test_a.py::test_new": ("failed", {"cart.py": [2], **own_lines}),
        "tests/test_b.py::test_old": ("failed", {"cart.py": [2]}),
        "tests/test_b.py::test_tax": ("failed", {"tax.py": [2]}),
    }
    trace = trace_of(tests, functions=[*FUNCTIONS, ("tests/test_a.py", "test_new", 1, 3)])

    found = diagnose(trace, diff_of({"tax.py": {2}, "tests/test_a.py": {3}}))

    flags = {failure.id[-3:]: (failure.ran_change, failure.is_changed) for failure in found.failures}
    assert flags == {"new": (False, True), "old": (False, False), "tax": (True, False)}
    assert "2 failing tests ran no changed function." in view(found)
    assert "The diff changes 1 failing test" in view(found)


@pytest.mark.parametrize(("exception", "first"), [("AttributeError", "tax.py"), ("AssertionError", None)])
def test_the_line_that_raises_a_name_error_comes_first(exception, first):
    trace = trace_of({"red": ("failed", BOTH, [["tax.py", 2, "roundUpRates"]])}, functions=FUNCTIONS)
    trace = replace(trace, tests=[replace(trace.tests[0], exception=exception)])

    assert best(trace) == (first and (first, "roundUpRates"))


@pytest.mark.parametrize(("text", "first"), [(b"import os\n", "a.py"), (b"LIMIT = 3\n", "limits.py")])
def test_a_changed_import_is_not_suspected_like_a_changed_constant(text, first):
    trace = trace_of({"red": ("failed", {"a.py": [3]})}, imported={"limits.py": [1]})
    diff = Diff({"limits.py": FileDiff("limits.py", "limits.py", [Edit(0, [], 0, [text])])}, "the diff")

    assert diagnose(trace, diff).functions[0].path == first


def test_a_changed_function_that_ran_at_import_is_suspected_when_a_file_fails_to_load():
    frames = [["tests/test_a.py", 1, "<module>"], ["a.py", 2, "check"]]
    tests = {"tests/test_a.py": ("failed", {"a.py": [], "tests/test_a.py": []}, frames)}
    functions = [("a.py", "check", 1, 2), ("a.py", "build", 4, 5)]
    trace = trace_of(tests, functions=functions, imported={"a.py": [1, 2, 4, 5]})

    assert best(trace, {"a.py": {5}}) == ("a.py", "build")


def test_many_failures_do_not_make_a_small_difference_certain():
    tests = {f"red{number}": ("failed", BOTH) for number in range(200)}
    tests |= {f"green{number}": ("passed", {"tax.py": [2]}) for number in range(3)}

    assert 0.5 < diagnose(trace_of(tests)).files[0].probability < 0.95
    assert diagnose(trace_of(tests), weights=UNIFORM).files[0].probability > 0.999
