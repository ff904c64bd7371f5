import pytest
from diff_builder import diff_of
from hypothesis import given
from hypothesis import strategies as st

from kcojit.diagnosis import spectrum
from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.line_index import LineIndex
from kcojit.diagnosis.suite import mark_test_code
from kcojit.traces.trace import Function, TestResult

from plain_traces import trace_of


def chances(suspects):
    return {suspect.name or suspect.path: suspect.probability for suspect in suspects}


def test_the_papers_example_through_a_trace():
    rows = {"t1": ("failed", "ab"), "t2": ("failed", "bc"), "t3": ("failed", "a"), "t4": ("passed", "ac")}

    found = diagnose(
        trace_of({id: (outcome, {file: [1] for file in ran}) for id, (outcome, ran) in rows.items()})
    )

    assert dict(found.explanations) == pytest.approx({("a", "b"): 0.871, ("a", "c"): 0.129}, abs=1e-3)
    assert chances(found.files) == pytest.approx({"a": 1, "b": 0.871, "c": 0.129}, abs=1e-3)
    assert (found.faults, found.is_flat) == (2, False)


def test_lines_sum_into_the_innermost_function_with_its_evidence():
    tests = {"red": ("failed", {"a.py": [1, 3, 5, 6, 8]}), "green": ("passed", {"a.py": [1, 3, 7, 8]})}
    functions = [("a.py", "outer", 2, 9), ("a.py", "outer.<locals>.inner", 4, 7)]

    found = diagnose(trace_of(tests, functions=functions))

    # A line that only the failure ran has a likelihood of 1, and the others of 1/4.
    assert chances(found.functions) == pytest.approx(
        {"outer.<locals>.inner": 8 / 11, "outer": 2 / 11, "<module>": 1 / 11}
    )
    best = found.functions[0]
    assert (best.line, best.lines, best.evidence, best.line_evidence) == (4, (5, 6), (1, 1), (1, 0))


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 12), st.integers(0, 6)), max_size=6))
def test_a_line_lies_in_its_function_however_functions_overlap(spans):
    functions = [(path, f"f{first}", first, first + length) for path, first, length in spans]
    line_index = LineIndex(trace_of({"t": ("failed", {"a": [1], "b": [1]})}, functions=functions))

    for path in "ab":
        for line, number in enumerate(line_index.function_of(line_index.ids_of({path: range(20)}))):
            owner = line_index.functions[number]
            assert (owner.path, owner.first <= line <= owner.last) == (path, True)


def test_two_faults_in_one_file_make_it_certain_and_no_more():
    tests = {"one": ("failed", {"a.py": [2]}), "two": ("failed", {"a.py": [5]})}

    found = diagnose(trace_of(tests, functions=[("a.py", "f", 1, 2), ("a.py", "g", 4, 5)]))

    assert chances(found.files) | chances(found.functions) == {"a.py": 1, "f": 1, "g": 1}
    assert found.explanations == ((("a.py",), 1),)


def test_a_diff_breaks_a_tie_but_is_only_a_prior():
    trace = trace_of({"red": ("failed", {"a.py": [1], "b.py": [1]}), "green": ("passed", {"c.py": [1]})})

    assert diagnose(trace).is_flat
    assert diagnose(trace, diff_of({"c.py": {1}, "absent.py": {1}})).is_flat
    first, second = diagnose(trace, diff_of({"b.py": {1}})).files
    assert (first.path, first.changed, second.changed) == ("b.py", True, False)
    assert 0 < second.probability < first.probability / 5


def test_a_changed_constant_is_suspected_though_no_test_runs_it():
    tests = {"red": ("failed", {"a.py": [3]}), "green": ("passed", {"a.py": [3]})}
    trace = trace_of(tests, imported={"a.py": [2], "limits.py": [1, 2]})

    best, other = diagnose(trace, diff_of({"limits.py": {2}})).functions

    assert (best.path, best.name, best.lines, best.at_import) == ("limits.py", "<module>", (2,), True)
    assert other.path == "a.py"


def test_a_failure_that_ran_no_source_is_set_apart():
    tests = {
        "tests/test_a.py::test_alone": ("failed", {"tests/test_a.py": [2]}),
        "empty": ("failed", {}),
        "real": ("failed", {"a.py": [1]}),
    }

    found = diagnose(trace_of(tests))

    assert [failure.id for failure in found.unexplained] == ["tests/test_a.py::test_alone", "empty"]
    assert chances(found.files) == {"a.py": 1}


def test_next_tests_are_the_unrun_ones_that_reach_a_doubt():
    tests = {
        "red": ("failed", {"a.py": [1, 2]}),
        "certain": ("failed", {"a.py": [3]}),
        "green": ("passed", {"a.py": [1]}),
        **{f"runs {line}": ("unrun", {"a.py": [line]}) for line in (1, 2, 3, 4)},
    }

    assert diagnose(trace_of(tests)).next_tests == ("runs 2", "runs 1")


def test_too_many_failures_are_sampled_and_that_is_said(monkeypatch):
    monkeypatch.setattr(spectrum, "MAX_BITS", 10)

    found = diagnose(trace_of({f"t{number}": ("failed", {"a.py": [1]}) for number in range(30)}))

    assert (found.truncated, found.files[0].evidence.failing) == (True, 30)


@pytest.mark.parametrize(
    ("test", "path", "name", "is_test_code"),
    [
        ("tests/test_a.py::test_a", "tests/test_a.py", "helper", True),
        ("pkg/tests/unit/test_a.py::test_a", "pkg/tests/helpers.py", "f", True),
        ("pkg/test_a.py::test_a", "conftest.py", "f", True),
        ("app/tests.py::Case::test_a", "app/tests.py", "f", True),
        ("calc.py::Case::test_a[0]", "calc.py", "Case.test_a.<locals>.f", True),
        ("com.shop.CartTest#total", "src/test/java/CartTest.java", "f", True),
        ("shop.CartTest::total", "CartTest.java", "f", True),
        ("cart adds", "src/cart.spec.ts", "f", True),
        ("lib/cart-test.js::adds", "lib/cart-test.js", "f", True),
        ("variants::picks B", "src/ab-test.js", "f", False),
        ("net::measures", "src/speed_test.js", "f", False),
        ("shop.CartTest::total", "src/main/java/shop/LabTest.java", "f", False),
        ("calc.py::test_a", "calc.py", "add", False),
        ("pkg/tests.py::pkg.tests.is_odd", "pkg/odd.py", "is_odd", False),
        ("tests/test_a.py::test_a", "src/pkg/tests.py", "f", False),
        ("tests/test_a.py::test_a", "pkg/test/client.py", "f", False),
        ("tests/test_a.py::test_a", "pkg/test_tools.py", "f", False),
        ("pkg/testing/tests/test_a.py::test_a", "pkg/testing/utils.py", "f", False),
        ("examples/shop/tests/test_a.py::test_a", "examples/shop/cart.py", "f", False),
    ],
)
def test_test_code_is_told_from_source(test, path, name, is_test_code):
    assert mark_test_code([Function(path, name, 1, 2)], [TestResult(test, "failed")]) == [is_test_code]


def test_a_hang_is_the_evidence_when_no_test_failed():
    tests = {"hung": ("unfinished", {"a.py": [1], "b.py": [1]}), "green": ("passed", {"b.py": [1]})}

    found = diagnose(trace_of(tests))

    assert (found.files[0].path, found.unfinished, found.is_hang) == ("a.py", ("hung",), True)


def test_a_test_that_was_stopped_after_a_failure_blames_nothing():
    tests = {"red": ("failed", {"a.py": [1]}), "stopped": ("unfinished", {"b.py": [1]})}

    assert chances(diagnose(trace_of(tests)).files) == {"a.py": 1}


def test_only_a_test_whose_own_code_changed_counts_as_changed():
    shared = {"conftest.py": [2], "a.py": [1]}
    tests = {
        "test_a.py::test_old": ("failed", shared | {"test_a.py": [2, 8]}),
        "test_a.py::test_new[0]": ("failed", shared | {"test_a.py": [5, 8]}),
    }
    functions = [
        ("conftest.py", "fixture", 1, 2),
        ("test_a.py", "test_old", 1, 2),
        ("test_a.py", "test_new", 4, 5),
        ("test_a.py", "helper", 7, 8),
    ]
    diff = diff_of({"conftest.py": {1, 2}, "test_a.py": {5, 8}})

    found = diagnose(trace_of(tests, functions=functions), diff)

    assert [failure.id for failure in found.failures if failure.is_changed] == ["test_a.py::test_new[0]"]


def test_separate_faults_with_many_failures_each_are_not_blamed_on_shared_code():
    faulty = [f"{letter}.py" for letter in "abcde"]
    tests = {f"green{number}": ("passed", {"shared.py": range(1, 1_000)}) for number in range(200)}
    for number in range(50):
        tests[f"red{number}"] = ("failed", {"shared.py": range(1, 1_000), faulty[number % 5]: [1]})

    found = diagnose(trace_of(tests))

    assert (found.faults, {file.path for file in found.files[:5]}) == (5, set(faulty))
