import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from kcojit.action import history
from kcojit.action.clone import Clone
from kcojit.git.repository import GitError, Repository
from kcojit.risk.model_file import decode
from kcojit.risk.store import publish

from fake_github import Fault, Reply
from support import source

REF = "refs/kcojit/model"


def published(project):
    return decode(project.read(REF, "model.npz"))


def test_the_action_and_a_hooked_clone_agree_after_the_nightly_run(
    github, trained, runner, kcojit, tmp_path, monkeypatch
):
    project = github.host(trained)
    laptop = project.remote.clone(tmp_path / "laptop")
    shutil.copytree(trained.path / ".git/kcojit", laptop.path / ".git/kcojit")  # Or `install` would train.
    assert kcojit(laptop, "install").code == 0
    workspace = project.remote.clone(tmp_path / "workspace", "--depth=1")
    workspace.git("remote", "set-url", "origin", project.json["html_url"])

    night = runner.step(project, "schedule", workspace=workspace)

    assert (night.code, night.annotations) == (0, [])
    assert "500 commits" in night.summary
    assert "<svg" in Path(night.outputs["artifact-path"], "report.html").read_text()
    laptop.git("fetch", "--quiet")
    laptop.git("switch", "--quiet", "--create", "feature", "HEAD~12")
    for size in (3, 80):
        laptop.commit("Extend", {"app/module1.py": source(size)})
    trained.git("fetch", "--quiet", str(laptop.path), "feature")
    pull = project.propose(laptop.git("rev-parse", "HEAD"))
    local = kcojit(laptop, "score", "main..feature", "--format", "json").json
    assert local["model"]["source"] == "published"

    depths, fetch = [], Clone.fetch
    monkeypatch.setattr(
        Clone, "fetch", lambda *args, depth=None: (depths.append(depth), fetch(*args, depth=depth))
    )
    for first_depth, expected in ((50, [50, None]), (2, [2, None, 1000])):
        monkeypatch.setattr(history, "_FIRST_DEPTH", first_depth)
        depths.clear()
        step = runner.step(project, "pull_request", {"pull_request": pull}, workspace=workspace)

        assert (step.annotations, depths[: len(expected)]) == ([], expected)
        assert depths[len(expected) :] in ([], [2])  # Older fixes come with their parents.
        assert "Published model, trained" in step.summary
        assert "AUC" in step.summary
        commits = json.loads(Path(step.outputs["result"]).read_text())["commits"]
        assert {c["id"]: c["probability"] for c in commits} == {
            c["id"]: c["probability"] for c in local["commits"]
        }


@pytest.mark.parametrize(("reported_after", "defects"), [(1, 1), (-1, 0)])
def test_a_closed_bug_is_a_fix_and_its_date_rules_out_later_causes(
    github, project, repo, runner, sleeps, reported_after, defects
):
    repo.commit("Add rates", {"rates.py": "rate = 1\n"})
    for number in range(100, 250):
        project.close_issue(number, "question")
    project.close_issue(7, "bug", created=repo.clock + reported_after)
    repo.commit("Raise the rate\n\nCloses #7", {"rates.py": "rate = 2\n"})
    project.push("main")
    github.faults.append(Fault("/issues", Reply.error(429, "Slow down", {"Retry-After": "1800"})))

    step = runner.step(project, "workflow_dispatch")

    assert (published(project).info.defects, sleeps) == (defects, [1800])
    assert "1 closed bug" in step.summary


def test_without_issues_training_goes_on_and_says_so(github, project, runner):
    project.json["has_issues"] = False
    github.faults.append(Fault("/issues", Reply.error(403, "Resource not accessible by integration")))

    step = runner.step(project, "schedule")

    assert published(project).info.commits == 1
    assert "issues are turned off" in step.annotations[0]
    assert "from commit messages alone" in step.annotations[1]
    assert "from commit messages alone" in step.summary


def test_a_failed_run_leaves_the_published_model(project, repo, runner):
    runner.step(project, "schedule")
    before = project.remote.git("rev-parse", REF)

    denied = runner.step(project, "schedule", token="read-only-token")
    repo.commit("Misconfigure", {".kcojit.yml": "sampler: smote\n"})
    project.push("main")
    invalid = runner.step(project, "schedule")

    assert (denied.code, invalid.code, project.remote.git("rev-parse", REF)) == (1, 1, before)
    assert "contents: write" in denied.annotations[-1]


def test_two_runs_at_once_leave_one_whole_model(project, repo, runner, tmp_path):
    runner.step(project, "schedule")
    model = published(project)
    clones = [Repository.discover(project.remote.clone(tmp_path / name).path) for name in "ab"]
    project.remote.git("update-ref", "-d", REF)

    def race(clone):
        with suppress(GitError):  # The loser may find the ref locked.
            publish(clone, model, "origin", REF)

    with ThreadPoolExecutor() as pool:
        list(pool.map(race, clones))

    assert published(project).info == model.info


def test_a_damaged_published_model_is_a_warning(project, pull, score):
    project.push(f"main:{REF}")

    step = score(pull)

    assert (step.code, "Built-in model" in step.summary) == (0, True)
    assert "has no model.npz" in step.annotations[0]
