"""The probability that is left for other changed files, and for "not this change"."""

import pytest
from diff_builder import diff_of, files_of

from kcojit.diagnosis.diagnose import diagnose
from kcojit.git.diffs import CommitDiff

from plain_traces import trace_of

FUNCTIONS = [
    ("cart.py", "total", 1, 3),
    ("tax.py", "rate", 1, 3),
    ("tests/conftest.py", "basket", 1, 2),
    ("tests/test_a.py", "test_a", 1, 2),
]
RAN = {"cart.py": [2], "tests/conftest.py": [2], "tests/test_a.py": [2]}
TRACE = trace_of({"tests/test_a.py::test_a": ("failed", RAN)}, functions=FUNCTIONS)


def test_the_causes_add_up_to_one():
    found = diagnose(TRACE, diff_of({"cart.py": {2}, "README.md": {1}, "tests/prices.csv": {7}}))

    files = {file.path: file for file in found.files}
    assert sum(file.probability for file in found.files) + found.not_this_change == pytest.approx(1)
    assert (
        files["cart.py"].probability > files["tests/prices.csv"].probability > files["README.md"].probability
    )
    assert (files["tests/prices.csv"].changed, files["tests/prices.csv"].lines) == (True, (7,))
    assert [each.files for each in found.explanations] == [(path,) for path in files]


def test_a_change_that_no_failing_test_ran_is_probably_not_the_cause():
    related = diagnose(TRACE, diff_of({"cart.py": {2}}))
    unrelated = diagnose(TRACE, diff_of({"tax.py": {2}}))

    assert related.not_this_change < 0.15 < 0.3 < unrelated.not_this_change
    assert (unrelated.functions[0].name, unrelated.is_flat) == ("total", False)
    assert unrelated.functions[0].probability < 0.7


def test_without_a_diff_there_is_no_change_to_clear():
    assert diagnose(TRACE).not_this_change is None


def test_a_changed_fixture_leads_when_no_changed_source_ran_and_its_commit_too():
    changes = [{"tests/conftest.py": {2}}, {"tax.py": {2}}]
    commits = [CommitDiff(id, "", files_of(each)) for id, each in zip("ab", changes, strict=True)]

    found = diagnose(TRACE, diff_of(changes[0] | changes[1], commits=commits))

    assert (found.files[0].path, found.suspect_commits[0].id) == ("tests/conftest.py", "a")


def test_many_files_of_one_kind_get_no_more_than_one():
    one = diagnose(TRACE, diff_of({"cart.py": {2}, "0.json": {1}}))
    many = diagnose(TRACE, diff_of({"cart.py": {2}} | {f"{number}.json": {1} for number in range(200)}))

    assert many.functions[0].probability == pytest.approx(one.functions[0].probability)


def test_a_changed_file_is_listed_although_the_failure_ran_no_source():
    trace = trace_of({"tests/test_a.py::test_a": ("failed", {"tests/test_a.py": [2]})}, functions=FUNCTIONS)

    found = diagnose(trace, diff_of({"tests/prices.csv": {1}}))

    assert ([file.path for file in found.files], found.functions) == (["tests/prices.csv"], ())
