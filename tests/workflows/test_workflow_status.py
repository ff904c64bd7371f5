"""What `kcojit status` says about the workflows."""

import json

import pytest

CI = "name: C++\non: pull_request\njobs:\n  test:\n    steps:\n      - run: pytest\n"


@pytest.fixture
def status(workflows, kcojit):
    """Set up the workflows, and return a function that gives the exit code and the JSON of `status`."""
    workflows.write("ci.yml", CI)
    workflows.init()

    def run():
        outcome = kcojit(workflows.repo, "status", "--format", "json")
        return outcome.code, json.loads(outcome.out)

    return run


def test_fresh_workflows_have_no_problem(status):
    code, result = status()

    assert (code, result["problems"]) == (0, [])
    assert ".github" not in " ".join(result["advice"])
    assert result["workflows"] == {"explain": 1, "score": 1, "train": 1, "diagnose": 1}


@pytest.mark.parametrize(
    ("name", "old", "new", "problem"),
    [
        ("ci.yml", "name: C++", "name: Tests", r"named 'C\+\+', but there is none"),
        ("ci.yml", "name: C++", "name: Tests", "does not list 'Tests'"),
        ("kcojit-diagnose.yml", r"C\+\+", "C++", "does not list 'C++'"),
        ("kcojit-diagnose.yml", r"C\+\+", "C++", r"Add 'C\+\+' to the list"),
        ("ci.yml", "        id: tests\n", "", "no earlier step has 'id: tests'"),
        ("kcojit-risk.yml", "pull-requests: write", "pull-requests: read", "Add 'pull-requests: write'"),
        ("kcojit-train.yml", "contents: write", "contents: read", "Add 'contents: write'"),
        ("kcojit-diagnose.yml", "actions: read", "", "Add 'actions: read'"),
        ("kcojit-train.yml", "name: kcojit\n        uses: acme/tools@v1", "run: ls", "no longer runs"),
        ("kcojit-train.yml", "jobs:", "jobs: [", "cannot be checked"),
    ],
)
def test_a_broken_workflow_is_a_problem(workflows, status, name, old, new, problem):
    workflows.replace(name, old, new)

    code, result = status()

    assert code == 1
    assert problem in "\n".join(result["problems"])


def test_a_removed_explain_step_is_a_problem_that_init_fixes(workflows, status):
    workflows.write("ci.yml", CI)

    code, result = status()

    assert code == 1
    assert "'pytest' in job 'test' has no explain step" in result["problems"][0]
    workflows.init()
    assert status()[0] == 0


def test_a_changed_test_command_gets_advice(workflows, status):
    workflows.replace("ci.yml", "- run: pytest", "- run: pytest -x")

    code, result = status()

    assert code == 0
    assert "differs from 'pytest -x' in job 'test' in 'run'" in "\n".join(result["advice"])


def test_workflows_that_do_not_use_kcojit_are_not_judged(workflows, kcojit):
    workflows.write("ci.yml", CI)
    workflows.write("bad.yml", "[")

    outcome = kcojit(workflows.repo, "status")

    assert outcome.code == 0
    assert "'kcojit init' sets them up" in outcome.out
