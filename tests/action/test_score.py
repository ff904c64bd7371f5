import json
import os
import subprocess
from pathlib import Path

import pytest

from fake_github import Fault, Reply
from support import Repo, source


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_risky_pull_request_gets_a_verdict_files_commits_and_outputs(project, risky_pull, score):
    pull = risky_pull()

    step = score(pull)

    (body,) = project.bodies(pull)
    assert (step.code, step.annotations, step.outputs["level"]) == (0, [], "high")
    assert body.startswith("<!-- kcojit:risk -->\n🔴 **High risk**")
    assert (
        body.index("`tax.py`") < body.index("`cart.py`") < body.index("<details>") < body.index("`Add tax`")
    )
    assert "Built-in model" in body.splitlines()[-1]
    assert step.summary.strip() == body.partition("\n")[2]
    result = json.loads(Path(step.outputs["result"]).read_text())
    assert result["change"]["probability"] == float(step.outputs["probability"])
    assert "artifact-name" not in step.outputs
    assert "actions-token" not in step.log


def test_the_comment_is_updated_in_place_and_shrinks_with_the_risk(project, repo, risky_pull, score):
    pull = risky_pull()
    score(pull, comment="risky")
    stale = json.loads(json.dumps(pull))
    project.advance(pull, repo.commit("Take it back", {"tax.py": None, "stock.py": None}))

    step = score(pull, comment="risky")
    score(stale)  # A re-run of the older commit's job.

    (body,) = project.bodies(pull)
    assert "Low risk" in body
    assert len(body.splitlines()) == 2
    assert "`Add tax`" in step.summary


@pytest.mark.parametrize(
    ("policy", "fields", "comments"),
    [
        ("", {}, 0),
        ("always", {}, 1),
        ("", {"draft": True}, 0),
        ("", {"author": "dependabot[bot]"}, 0),
        ("Always ", {"draft": True}, 1),
        ("always", {"state": "closed"}, 0),
        ("risky", {}, 0),
        ("never", {}, 0),
    ],
)
def test_when_a_low_risk_gets_a_comment(project, pull, score, policy, fields, comments):
    pull = project.propose(pull["head"]["sha"], **fields)

    step = score(pull, comment=policy)

    assert (len(project.bodies(pull)), "Low risk" in step.summary) == (comments, True)


def test_settings_come_from_the_base_branch(project, repo, score):
    repo.commit("Hush", {".kcojit.yml": "risk_comment: never\n"})
    project.push("main")
    pull = project.propose(repo.commit("Speak", {".kcojit.yml": "risk_comment: always\n"}))

    assert score(pull).code == 0
    assert project.bodies(pull) == []


def test_broken_settings_do_not_fail_the_pull_request_that_fixes_them(project, repo, score):
    repo.commit("Break", {".kcojit.yml": "risk_coment: never\n"})
    project.push("main")

    step = score(project.propose(repo.commit("Mend", {".kcojit.yml": None})))

    assert step.code == 0
    assert "Did you mean 'risk_comment'" in step.annotations[0]


def test_a_threshold_fails_the_step_after_all_is_reported(project, risky_pull, score):
    pull = risky_pull()

    step = score(pull, fail_above="0.1")

    assert (step.code, step.outputs["level"], len(project.bodies(pull))) == (1, "high", 1)
    assert "fail-above" in step.annotations[0]
    assert score(pull, fail_above="0.999").code == 0


def test_a_read_only_token_gives_a_summary_one_notice_and_an_artifact(github, project, risky_pull, score):
    step = score(risky_pull(fork="stranger"), token="read-only-token")

    assert (step.code, github.count("POST"), "High risk" in step.summary) == (0, 1, True)
    assert [line.split()[0] for line in step.annotations] == ["::notice"]
    assert step.outputs["artifact-name"].startswith("kcojit-risk")


def test_an_outage_of_the_api_does_not_fail_the_job(github, pull, score):
    github.faults.append(Fault("/repos/", Reply.error(503, "Unavailable"), times=99))

    step = score(pull)

    assert (step.code, step.outputs["level"]) == (0, "low")
    assert step.annotations[0].startswith("::warning")


@pytest.mark.parametrize("options", [[], ["--depth=1"], ["--depth=1", "--filter=blob:none", "--sparse"]])
def test_any_checkout_gives_the_same_scores_and_is_left_as_it_was(
    project, risky_pull, score, tmp_path, options
):
    pull = risky_pull()
    workspace = project.remote.clone(tmp_path / "workspace", *options)
    workspace.git("remote", "set-url", "origin", project.json["html_url"])  # Without credentials.
    before = snapshot(workspace.path)

    step = score(pull, workspace=workspace)

    assert (step.code, step.annotations, step.summary) == (0, [], score(pull).summary)
    assert snapshot(workspace.path) == before


def test_a_failed_fetch_is_made_again(github, pull, score):
    github.faults.append(fault := Fault("GIT", Reply(502)))

    assert (score(pull).code, fault.times) == (0, 0)


def test_a_checkout_from_a_mirror_is_followed(project, pull, score, tmp_path):
    workspace = project.remote.clone(tmp_path / "workspace", "--depth=1")

    step = score(pull, workspace=workspace, token="", comment="never")

    assert (step.code, step.annotations) == (0, [])


def test_a_header_in_the_runners_configuration_does_not_double_ours(github, pull, score):
    header = {
        "GIT_CONFIG_KEY_0": f"http.{github.url}/.extraheader",
        "GIT_CONFIG_VALUE_0": "Authorization: x y",
    }

    assert score(pull, variables={"GIT_CONFIG_COUNT": 1, **header}).code == 0


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a folder away")
def test_a_workspace_of_another_user_is_scored(project, pull, score, tmp_path):
    workspace = project.remote.clone(tmp_path / "workspace")
    workspace.git("remote", "set-url", "origin", project.json["html_url"])
    subprocess.run(["chown", "-R", "12345", workspace.path], check=True)
    config = Path(os.environ["GIT_CONFIG_GLOBAL"])
    before = config.read_bytes()
    assert "dubious ownership" in workspace.run("status").stderr

    step = score(pull, workspace=workspace)

    assert (step.code, step.annotations, config.read_bytes()) == (0, [], before)


def test_attributes_count_as_in_a_checkout(project, repo, score):
    files = {".gitattributes": "api.py linguist-generated\n", "api.py": source(2000)}

    assert "no source code" in score(project.propose(repo.commit("Generate", files))).summary


def test_a_sha256_repository_is_scored(github, runner, tmp_path):
    repo = Repo.init(tmp_path / "long", "--object-format=sha256")
    repo.commit("Start", {"a.py": source(3)})
    project = github.host(repo, "team/long")
    head = repo.commit("Go on", {"a.py": source(5)})

    step = runner.step(
        project, "pull_request", {"pull_request": project.propose(head)}, variables={"GITHUB_SHA": head}
    )

    assert (step.code, step.outputs["level"]) == (0, "low")


def test_pushes_and_merge_groups_get_a_summary_and_no_comment(github, project, repo, risky_pull, runner):
    pull = risky_pull()
    base, head, middle = pull["base"]["sha"], pull["head"]["sha"], repo.git("rev-parse", "HEAD~")

    def commits(name, event, head=head):
        step = runner.step(project, name, event, variables={"GITHUB_SHA": head})
        assert (step.code, step.annotations, bool(step.summary)) == (0, [], True)
        return (
            "result" in step.outputs and json.loads(Path(step.outputs["result"]).read_text())["commit_count"]
        )

    assert commits("merge_group", {"merge_group": {"base_sha": base, "head_sha": head}}) == 2
    assert commits("push", {"before": middle}) == 1
    assert commits("push", {"before": "0" * 40}) == 2
    assert commits("push", {"before": middle, "forced": True}) == 2
    assert commits("push", {"before": "1" * 40}) == 2
    assert not commits("push", {"before": head, "deleted": True})
    assert not commits("push", {"before": "0" * 40}, head=base)
    assert github.requests == []
