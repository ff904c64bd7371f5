"""Only a pull request's own changes are scored, whatever base its event names."""

import json
from pathlib import Path

import pytest

from fake_github import Fault, Reply
from support import source


def scored(step):
    """The paths and the number of commits that a step scored."""
    assert (step.code, step.annotations) == (0, [])
    result = json.loads(Path(step.outputs["result"]).read_text())
    return [file["path"] for file in result["files"]], result["commit_count"]


@pytest.fixture
def rebased(project, repo, pull):
    """The pull request, rebased onto a large change to main. `repo` is left on main."""
    repo.git("switch", "--quiet", "main")
    repo.commit("Add tax", {"tax.py": source(900)})
    project.push("main")
    repo.git("rebase", "--quiet", "main", "feature")
    project.advance(pull, repo.git("rev-parse", "feature"))
    repo.git("switch", "--quiet", "main")
    return pull


@pytest.fixture
def merge_variables(project, repo, rebased):
    """What the runner says about GitHub's test merge of the rebased pull request."""
    repo.git("switch", "--quiet", "--detach", "main")
    merge = repo.merge("feature")
    project.push(f"{merge}:refs/pull/1/merge")
    repo.git("switch", "--quiet", "main")
    return {"GITHUB_SHA": merge}


def test_after_a_rebase(rebased, score):
    assert scored(score(rebased, fail_above="0.5")) == (["cart.py"], 1)


def test_after_a_merge_of_the_base(project, repo, pull, score):
    repo.git("switch", "--quiet", "main")
    repo.commit("Add tax", {"tax.py": source(900)})
    project.push("main")
    repo.git("switch", "--quiet", "feature")
    project.advance(pull, repo.merge("main"))

    assert scored(score(pull))[0] == ["cart.py"]


def test_a_rerun_after_the_pull_request_was_merged(project, repo, rebased, score):
    repo.merge("feature")
    repo.commit("Add stock", {"stock.py": source(9)})
    project.push("main")

    assert scored(score(rebased)) == (["cart.py"], 1)


@pytest.mark.parametrize("refspec", ["feature:main", "main~:refs/heads/main", ":main"])
def test_a_rerun_after_the_base_was_fast_forwarded_reset_or_deleted(
    project, rebased, merge_variables, score, refspec
):
    project.remote.git("config", "receive.denyDeleteCurrent", "ignore")
    project.push(refspec)

    assert scored(score(rebased, variables=merge_variables)) == (["cart.py"], 1)


def test_a_base_commit_that_is_gone_is_not_needed(rebased, score):
    rebased["base"]["sha"] = "1" * 40

    assert scored(score(rebased, variables={"GITHUB_SHA": "2" * 40})) == (["cart.py"], 1)


def test_an_outage_is_not_taken_for_a_deleted_base(github, project, rebased, score, tmp_path):
    workspace = project.repo.clone(tmp_path / "workspace")  # It has the commits of the event.
    workspace.git("remote", "set-url", "origin", project.json["html_url"])
    github.faults.append(Fault("GIT", Reply(502), times=99))

    step = score(rebased, workspace=workspace)

    assert (step.code, "level" in step.outputs) == (1, False)


def test_settings_come_from_the_tip_of_the_base(project, repo, pull, score):
    repo.git("switch", "--quiet", "main")
    repo.commit("Hush", {".kcojit.yml": "risk_comment: never\n"})
    project.push("main")

    assert scored(score(pull)) == (["cart.py"], 1)
    assert project.bodies(pull) == []


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_the_entries_ahead_in_a_merge_queue_are_not_scored(project, repo, pull, runner, method):
    repo.git("switch", "--quiet", "--detach", "main")
    ahead = project.enqueue(project.propose(repo.commit("Add tax", {"tax.py": source(900)})), method)
    group = project.enqueue(pull, method, behind=ahead["head_sha"])
    events = {"merge_group": {"merge_group": group}, "push": {"ref": group["head_ref"], "before": "0" * 40}}

    for name, event in events.items():
        step = runner.step(project, name, event, variables={"GITHUB_SHA": group["head_sha"]})
        assert scored(step)[0] == ["cart.py"]
