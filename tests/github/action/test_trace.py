import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from kcojit.traces.reading import load_traces

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider -p no:hypothesispytest"


@pytest.fixture
def trace(runner, project, repo):
    return lambda run, **options: runner.step(project, "pull_request", workspace=repo, run=run, **options)


def outcomes(step):
    tests = load_traces([Path(step.outputs["artifact-path"])], pytest.fail).tests
    return [test.outcome for test in tests]


def test_from_a_red_run_to_its_diagnosis_and_its_resolution(project, repo, pull, runner, trace):
    def diagnose(run):
        return runner.step(project, "workflow_run", {"workflow_run": run})

    red = trace(
        f"echo first\n{PYTEST}",
        matrix=json.dumps({"python": "3.12", "os": "a/b:c"}),
        variables={"GITHUB_RUN_ATTEMPT": 2},
    )
    assert (red.code, outcomes(red), repo.git("status", "--porcelain")) == (1, ["failed", "passed"], "")
    assert re.fullmatch(r"kcojit-trace-tests-3\.12-a-b-c-attempt2-\w+", red.outputs["artifact-name"])
    run = project.finish_run(pull)
    red.upload(project, run)

    step = diagnose(run)

    assert (step.code, step.annotations) == (0, [])
    assert "[`discounted` in `cart.py`, line 7]" in step.summary
    assert step.summary.strip() in project.bodies(pull)[0]

    project.advance(pull, repo.commit("Mend"))
    diagnose(project.finish_run(pull, "success"))
    assert "Resolved" in project.bodies(pull)[0]


def test_the_command_keeps_its_exit_code_and_environment_but_gets_no_token(trace):
    step = trace(
        "pwd; env; exit 7",
        working_directory="tests",
        variables={"OWN": "kept", "INPUT_TOKEN": "actions-token"},
    )

    assert step.code == 7
    assert step.log.splitlines()[0].endswith("/repo/tests")
    assert "OWN=kept" in step.log
    assert "actions-token" not in step.log
    assert "nothing was recorded" in step.annotations[0]


def test_a_failure_in_a_pipe_stops_the_script_as_in_any_step(trace):
    step = trace("false | cat\necho went on")

    assert (step.code, "went on" in step.log) == (1, False)


def test_a_passing_shard_is_uploaded_too_and_from_no_hidden_path(trace, tmp_path):
    step = trace(PYTEST)

    files = [path.relative_to(tmp_path) for path in Path(step.outputs["artifact-path"]).iterdir()]
    assert not any(part.startswith(".") for file in files for part in file.parts)
    assert (step.code, outcomes(step), step.annotations) == (0, ["passed", "passed"], [])


def test_after_failure_runs_a_green_suite_once_and_unrecorded(trace):
    step = trace('echo "ran with [$PYTHONPATH]"', record="after-failure", variables={"PYTHONPATH": ""})

    assert (step.code, step.log, outcomes(step)) == (0, "ran with []\n", [])


def test_after_failure_records_a_second_run_and_keeps_the_first_exit_code(pull, trace):
    step = trace(f"test -e once || {{ touch once; exit 5; }}\n{PYTEST}", record="after-failure")

    assert (step.code, outcomes(step)) == (5, ["failed", "passed"])


def test_two_steps_of_one_job_are_kept_apart(trace, tmp_path):
    steps = [trace("true", record="after-failure", variables={"RUNNER_TEMP": tmp_path}) for _ in range(2)]

    jobs = [
        json.loads(Path(step.outputs["artifact-path"], "passed.json").read_text())["job"] for step in steps
    ]
    assert jobs == ["tests", "tests step 2"]
