from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.planner import troubleshoot

from plain_traces import trace_of

# The fault is in d.py.
COVERAGE = {"red": "abcd", "everything": "abcd", "elsewhere": "e", "one": "a", "half": "ab", "other": "cd"}
COVERAGE |= {"last": "ad"}


def lines(id):
    return {f"{letter}.py": [1] for letter in COVERAGE[id]}


def search(known=COVERAGE, missing=(), **options):
    def run_first(ids):
        found = [id for id in ids if id not in missing][:1]
        return trace_of({id: ("failed" if "d" in COVERAGE[id] else "passed", lines(id)) for id in found})

    start = trace_of({id: ("failed" if id == "red" else "unrun", lines(id)) for id in known})
    found = troubleshoot(start, diagnose, run_first, **{"max_tests": 10} | options)
    return found.stop, [step.id for step in found.steps], found.diagnosis


def test_a_test_that_runs_every_suspect_or_none_is_never_next():
    stop, steps, diagnosis = search(max_tests=0)

    assert (stop, steps) == ("limit", [])
    assert diagnosis.next_tests == ("half", "last", "other", "one")


def test_it_runs_tests_until_one_diagnosis_is_likely_enough():
    stop, steps, diagnosis = search()

    assert (stop, steps) == ("confident", ["half", "last"])
    assert diagnosis.explanations[0].files == ("d.py",)
    assert diagnosis.explanations[0].probability > 0.7


def test_it_stops_when_no_test_tells_the_suspects_apart():
    assert search(["red", "everything", "elsewhere", "other"])[:2] == ("no_telling_test", ["other"])


def test_tests_that_cannot_be_run_are_passed_over():
    assert search(missing=["half"])[:2] == ("confident", ["last", "one"])
    assert search(missing=COVERAGE)[:2] == ("cannot_run", [])


def test_without_a_failure_nothing_is_run():
    assert search(["half", "other"])[:2] == ("no_suspect", [])
