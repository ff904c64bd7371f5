import pytest
from diff_builder import diff_of

from kcojit.diagnosis.diagnose import diagnose
from kcojit.experiments.conclusion import Conclusion
from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.report.diagnosis_comment import RunView
from kcojit.report.diagnosis_json import as_json
from kcojit.report.diagnosis_markdown import as_markdown
from kcojit.report.diagnosis_text import as_text

from plain_traces import trace_of

NEW_LOGGING = diff_of({"log.py": {2}})


def run(*, passes):
    """Only the failing tests run `parse`, and all run `log`."""
    tests = {f"red {number}": ("failed", {"log.py": [2], "parse.py": [2, 3]}) for number in range(2)}
    tests |= {f"green {number}": ("passed", {"log.py": [2]}) for number in range(passes)}
    return trace_of(tests, functions=[("log.py", "log", 1, 2), ("parse.py", "parse", 1, 5)])


def as_comment(found):
    view = RunView("CI", "https://example.invalid/run", "https://example.invalid", "a" * 40, "a" * 40, "main")
    return view.failed(CheckedDiagnosis(found, Conclusion()), [])


def test_unchanged_code_that_fits_the_tests_far_better_is_named_beside_the_change():
    found = diagnose(run(passes=30), NEW_LOGGING)

    assert found.functions[0].name == "log"
    assert found.alternative == found.functions[1]
    assert 0.15 < found.alternative.probability < found.functions[0].probability < 0.9
    assert (as_json(found)["rival"]["name"], as_json(found)["rival"]["lines"]) == ("parse", [2, 3])


@pytest.mark.parametrize(
    ("passes", "diff"),
    [
        pytest.param(30, diff_of({"parse.py": {2}}), id="the tests agree with the diff"),
        pytest.param(30, diff_of({"other.py": {2}}), id="the diff plays no part"),
        pytest.param(30, None, id="there is no diff"),
    ],
)
def test_there_is_no_alternative_where(passes, diff):
    found = diagnose(run(passes=passes), diff)

    assert as_json(found)["rival"] is None
    assert "at fault" not in as_text(found)


@pytest.mark.parametrize("view", [as_text, as_markdown, as_comment])
def test_each_view_says_on_what_either_suspect_depends(view):
    lines = view(diagnose(run(passes=30), NEW_LOGGING)).replace("<br>", "\n").splitlines()

    (first,) = (line for line in lines if "if the change is at fault" in line)
    (second,) = (line for line in lines if "If the change only exposed an older fault" in line)
    assert ("log" in first, "parse" in second, "%" in second) == (True, True, False)


def test_unchanged_code_that_is_one_of_many_is_not_named():
    lines = {f"{letter}.py": [1] for letter in "abcdefghij"}

    assert diagnose(trace_of({"red": ("failed", lines)}), diff_of({"a.py": {1}})).alternative is None
