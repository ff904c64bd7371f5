import json

import pytest

from kcojit.action import score as score_command
from kcojit.action import trace
from kcojit.action.inputs import Inputs
from kcojit.errors import KcojitError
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
        ({"run": "echo ran", "timeout": "soon"}, "'timeout'"),
        ({"run": "echo ran", "shell": "bash -el"}, "'shell'"),
        ({"run": "echo ran", "shell": "perl"}, "'shell'"),
        ({"run": "echo ran", "shell": "no-such-shell {0}"}, "'shell'"),
        ({"run": "echo ran", "shell": 'bash "{0}'}, "'shell'"),
        ({"run": "echo ran", "matrix": "3.12"}, "'matrix'"),
        ({"run": "echo ran", "matrix": "[" * 100_000}, "'matrix'"),
    ]:
        assert named in refusal(score(pull, **inputs))


def test_a_token_of_ones_own_needs_its_login(pull, score):
    step = score(pull, login="")

    assert (step.code, "'login'" in step.annotations[0]) == (1, True)


def test_an_event_that_implies_no_command_is_named(project, runner):
    assert "'release' has no default command" in refusal(runner.step(project, "release"))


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


def test_a_timeout_is_minutes_unless_it_has_a_unit():
    given = ["10", "1.5", "90s", "10m", "2 H"]

    assert [Inputs(timeout=text).timeout_seconds for text in given] == [600, 90, 90, 600, 7200]


@pytest.mark.parametrize("text", ["0", "0s", "-1", "nan", "inf", "1e9", "10ms", "1,5", "m", "9" * 400])
def test_a_timeout_that_is_no_time_is_refused(text):
    with pytest.raises(KcojitError, match="'timeout'"):
        _ = Inputs(timeout=text).timeout_seconds


@pytest.mark.parametrize(
    ("name", "event", "field"),
    [
        ("pull_request", {"pull_request": "1"}, "$.pull_request"),
        ("pull_request", {"pull_request": {"base": []}}, "$.pull_request.base"),
        ("pull_request", {"pull_request": {"base": {"repo": None}}}, "$.pull_request.base.repo"),
        ("pull_request", {"pull_request": {"head": {"sha": "--all"}}}, "$.pull_request.head.sha"),
        ("pull_request", {"pull_request": {"title": "\ud800"}}, "$.pull_request.title"),
        ("pull_request", {"pull_request": {"user": "me"}}, "$.pull_request.user"),
        ("merge_group", {"merge_group": {"head_sha": 7}}, "$.merge_group.head_sha"),
        ("push", {"ref": 1}, "$.ref"),
        ("push", {"before": None}, "$.before"),
        ("schedule", {"repository": None}, "$.repository"),
        ("schedule", {"repository": {"default_branch": "a\0"}}, "$.repository.default_branch"),
        ("workflow_run", {"workflow_run": [1]}, "$.workflow_run"),
        ("workflow_run", {"workflow_run": {"head_repository": {"owner": 1}}}, ".head_repository.owner"),
    ],
)
def test_a_field_of_the_wrong_type_is_named(project, runner, name, event, field):
    assert field in refusal(runner.step(project, name, event, variables={"GITHUB_SHA": "a" * 40}))


def exhaust_memory(*_arguments, **_options):
    return bytearray(2**62)


def test_too_little_memory_gets_one_line(pull, score, monkeypatch):
    monkeypatch.setattr(score_command.Reviewer, "review", exhaust_memory)

    assert "out of memory" in refusal(score(pull))


def test_a_bug_gets_an_annotation_besides_its_traceback(pull, score, monkeypatch, capfd):
    monkeypatch.setattr(score_command.Reviewer, "review", None)

    with pytest.raises(TypeError):
        score(pull)

    assert capfd.readouterr().out.startswith("::error title=kcojit::internal error (TypeError)")


def test_too_little_memory_for_the_second_run_keeps_the_exit_code(project, runner, monkeypatch):
    monkeypatch.setattr(trace, "record", exhaust_memory)

    step = runner.step(project, "push", variables={"KCOJIT_INPUT_RUN": "exit 9"})

    assert (step.code, len(step.annotations), "out of memory" in step.annotations[0]) == (9, 1, True)
