"""What moves a line's prior, and what the result says about the diff."""

import numpy as np
import pytest
from diff_builder import diff_of, files_of

from kcojit.diagnosis.barinel import fit_alone, passes_that_fit
from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.priors import UNIFORM
from kcojit.git.diffs import CommitDiff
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
