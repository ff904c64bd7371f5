import json

from kcojit.github import MAX_EVENT_BYTES


def refusal(step):
    """The one line with which the step failed."""
    (line,) = step.log.splitlines()
    assert (step.code, line.startswith("::error")) == (1, True)
    return line


def test_a_bad_input_gets_one_line_and_runs_nothing(pull, score):
    for inputs, named in [
        ({"command": "scor"}, "'command'"),
        ({"command": "trace"}, "'run'"),
        ({"command": "diagnose"}, "workflow_run"),
        ({"fail_above": "80%"}, "'fail-above'"),
        ({"fail_above": "80"}, "'fail-above'"),
        ({"fail_above": "nan"}, "'fail-above'"),
        ({"comment": "yes"}, "'comment'"),
        ({"upload": "yes"}, "'upload'"),
        ({"run": "echo ran", "command": "score"}, "'run'"),
        ({"run": "echo ran", "record": "sometimes"}, "'record'"),
        ({"run": "echo ran", "working_directory": "nowhere"}, "'working-directory'"),
        ({"run": "echo ran", "matrix": "3.12"}, "'matrix'"),
        ({"run": "echo ran", "matrix": "[" * 100_000}, "'matrix'"),
    ]:
        assert named in refusal(score(pull, **inputs))


def test_a_token_of_ones_own_needs_its_login(pull, score):
    step = score(pull, login="")

    assert (step.code, "'login'" in step.annotations[0]) == (1, True)


def test_an_event_that_implies_no_command_is_named(project, runner):
    assert "'release' implies no command" in refusal(runner.step(project, "release"))


def test_an_event_file_written_by_hand(project, pull, runner, tmp_path):
    path = tmp_path / "event.json"

    def step():
        return runner.step(project, "pull_request", variables={"GITHUB_EVENT_PATH": path})

    assert "No such file" in refusal(step())
    for content, cause in [
        ('{"pull_request": {"head": {"ref": "a"}, "base": {"ref": "b"}}}', "lacks the field 'sha'"),
        ('{\n"pull_request": 1,\n,', "line 3"),
        ("[]", "not a JSON object"),
        ("[" * 100_000, "too deep"),
        (" " * MAX_EVENT_BYTES + "{}", "over 25 MiB"),
    ]:
        path.write_text(content)
        assert cause in refusal(step())

    path.write_text(json.dumps({"pull_request": pull}), encoding="utf-16")  # As PowerShell's > saves it.
    assert step().outputs["level"] == "low"
