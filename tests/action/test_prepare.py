"""`diagnose` installs nothing for a run that leaves it nothing to do."""

import pytest

from kcojit.github.diagnosis_comment import MARKER

from fake_github import Fault, Reply, shop, zipped


@pytest.fixture
def is_done(runner, project):
    """Whether the Action's first step ends the job for a run."""

    def prepare(run, **options):
        step = runner.step(project, "workflow_run", {"workflow_run": run}, only="prepare", **options)
        assert (step.code, step.annotations) == (0, [])
        return "is-done" in step.outputs

    return prepare


@pytest.mark.parametrize("folder", [".", "enterprise"])
def test_a_green_run_ends_on_a_python_without_packages(github, project, pull, runner, tmp_path, folder):
    run = project.finish_run(pull, "success")
    project.upload(run, "the-projects-own", b"")
    project.comment(pull, MARKER, "dev1")
    options = {"action_folder": folder, "variables": {"RUNNER_TOOL_CACHE": tmp_path / "tools"}}

    step = runner.step(project, "workflow_run", {"workflow_run": run}, from_definition=True, **options)

    (line,) = step.log.splitlines()
    assert (step.code, "nothing to do" in line, len(github.requests)) == (0, True, 3)
    assert not (tmp_path / "tools").exists()
    assert not list((tmp_path / "runner").glob("job*/kcojit/*"))


def test_a_green_run_still_resolves_a_comment_on_a_later_page(project, repo, pull, runner, red_run, answer):
    for number in range(120):
        project.comment(pull, str(number), "dev1")
    answer(red_run(pull))
    project.advance(pull, repo.commit("Fix the discount", {"cart.py": shop.CART}))
    event = {"workflow_run": project.finish_run(pull, "success")}

    step = runner.step(project, "workflow_run", event, from_definition=True)

    assert (step.code, "Resolved" in project.bodies(pull)[-1]) == (0, True)


@pytest.mark.parametrize(
    ("conclusion", "artifact", "expected"),
    [
        ("failure", "kcojit-trace-tests", False),
        ("timed_out", "other", False),
        ("success", "kcojit-risk-1", False),
        ("cancelled", "kcojit-risk-1", False),
        ("success", "kcojit-coverage-1", False),
        ("success", "kcojit-trace-tests", False),
        ("success", "kcojit-report-1", True),
        ("cancelled", "kcojit-trace-tests", True),
    ],
)
def test_a_failure_scores_and_coverage_are_work(project, pull, is_done, conclusion, artifact, expected):
    run = project.finish_run(pull, conclusion)
    project.upload(run, artifact, zipped({}))

    assert is_done(run) == expected


def test_a_run_without_a_pull_request_is_no_work(project, is_done):
    assert is_done(project.finish_run(None, "failure"))


def test_only_our_own_section_of_the_same_workflow_is_work(project, pull, red_run, answer, is_done):
    answer(red_run(pull, workflow=1))

    assert not is_done(project.finish_run(pull, "success", workflow=1))
    assert is_done(project.finish_run(pull, "success", workflow=2))
    assert is_done(project.finish_run(pull, "success", workflow=1), login="other[bot]")

    project.comment(pull, project.bodies(pull)[0], "github-actions[bot]")
    assert not is_done(project.finish_run(pull, "success", workflow=2))  # The duplicate must be deleted.


@pytest.mark.parametrize("path", ["/pulls$", "/artifacts$", "/comments$"])
def test_any_error_is_left_to_the_command(github, project, pull, is_done, path):
    run = project.finish_run(pull, "success")
    replies = [
        None,
        Reply.error(403, "No"),
        Reply.error(502, "Bad Gateway"),
        Reply(200, b""),
        Reply(200, [7]),
    ]

    for reply in replies:
        github.faults.append(Fault(path, reply))
        assert not is_done(run)
    assert is_done(run)


def test_bad_input_is_left_to_the_command(project, pull, is_done):
    run = project.finish_run(pull, "success")

    for broken in (None, [1], {}, run | {"head_branch": 5}, run | {"head_sha": "--all"}):
        assert not is_done(broken)
    assert not is_done(run, login="")
    assert not is_done(run, token="expired")
