"""`command: explain`, and the experiments of `trace`, from `action.yml` in a private repository."""

import base64
import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from kcojit.action.base import read_revisions
from kcojit.action.inputs import Inputs
from kcojit.action.job import ActionJob
from kcojit.action.recorded_run import RecordedRun, load_recorded_run
from kcojit.files import write_atomically
from kcojit.runners.javascript.rerun import NodeInvocation
from kcojit.runners.protocol import Invocation, SeenTest
from kcojit.traces.reading import load_traces

from fake_github import Fault, Reply, shop

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"
CONFIRMED = "Undoing the change to `discounted` makes 1 of 1 failing test pass."
# It notes the variables and arguments of itself and of every process above it.
WITNESS = """\
import os

with open(os.environ["SEEN"], "ab") as seen:
    process = os.getpid()
    while process != int(os.environ["RUNNER_ID"]) and os.path.exists("/proc/self"):
        for name in ("environ", "cmdline"):
            seen.write(open(f"/proc/{process}/{name}", "rb").read())
        process = int(open(f"/proc/{process}/stat").read().rpartition(")")[2].split()[1])
with open(os.environ["GITHUB_STEP_SUMMARY"], "a") as summary:
    summary.write("From the tests")
"""


@pytest.fixture(autouse=True)
def _quick_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def check_out(project, tmp_path):
    """Make a clone as actions/checkout does, with one commit and no credentials."""

    def clone(ref):
        workspace = project.remote.clone(tmp_path / "workspace", "--depth=1")
        workspace.git("fetch", "--quiet", "--depth=1", "origin", ref)
        workspace.git("switch", "--quiet", "--detach", "FETCH_HEAD")
        workspace.git("remote", "set-url", "origin", project.json["html_url"])
        return workspace

    return clone


@pytest.fixture
def explain(runner, project):
    def step(workspace, event_name, event, *, variables=None, **inputs):
        variables = {"GITHUB_SHA": workspace.git("rev-parse", "HEAD")} | (variables or {})
        inputs = {"command": "explain", "run": PYTEST} | inputs
        return runner.step(project, event_name, event, workspace=workspace, variables=variables, **inputs)

    return step


def uploaded(step):
    (upload,) = step.uploads
    return load_traces([Path(upload["path"])], pytest.fail)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {path: path.read_bytes() for path in files}


def test_a_forks_merge_is_explained_without_the_token_and_then_commented_on(
    project, repo, runner, check_out, explain, tmp_path
):
    repo.git("switch", "--quiet", "--create", "feature")
    guilty = repo.commit("Rework discounts", {"cart.py": shop.BROKEN_CART})
    pull = project.propose(repo.commit("Add notes", {"notes.txt": "Hello\n"}), fork="stranger")
    repo.git("switch", "--quiet", "main")
    repo.commit("Move on", {"cart.py": "# A cart.\n" + shop.CART, "conftest.py": WITNESS})
    project.push("main")
    merge = repo.merge("feature")
    project.push(f"{merge}:refs/pull/1/merge")
    workspace = check_out("refs/pull/1/merge")
    workspace.write({"report.xml": "The first run's"})
    before = contents(workspace.path)
    variables = {"SEEN": tmp_path / "seen", "RUNNER_ID": os.getpid(), "OWN": "own-secret"}

    step = explain(
        workspace,
        "pull_request",
        {"pull_request": pull},
        run=f"{PYTEST} --junitxml=report.xml",
        token="read-only-token",
        variables=variables,
    )

    assert step.code == 0
    assert step.summary.startswith(f"**{CONFIRMED}**")
    assert "+     return total(prices) + saving" in step.summary
    assert "From the tests" not in step.summary
    (annotation,) = step.annotations  # It has the head's line number.
    assert annotation.startswith(f"::error file=cart.py,line=7,endLine=7,title=kcojit::{CONFIRMED}")
    assert contents(workspace.path) == before
    left = b"".join(contents(tmp_path / "runner").values())
    seen = (tmp_path / "seen").read_bytes()
    assert (b"own-secret" in seen, b"own-secret" in left) == (True, False)
    for token in (b"read-only-token", base64.b64encode(b"x-access-token:read-only-token")):
        assert token not in seen + left + step.log.encode()

    run = project.finish_run(pull)
    step.upload(project, run)
    runner.step(project, "workflow_run", {"workflow_run": run})

    (body,) = project.bodies(pull)
    assert f"Reported by the fork's own run: **{CONFIRMED}**" in body.splitlines()[2]
    for line in ("cart.py#L8", "tests/test_cart.py#L9"):
        assert f"\n\n{project.json['html_url']}/blob/{merge}/{line}\n\n" in body
    assert f"First failing commit, by experiment: [`{guilty[:7]}`]" in body
    assert "saving" not in body


def test_the_wrapper_explains_an_old_head_in_a_container(project, repo, pull, check_out, explain):
    fork = repo.git("rev-parse", "main")
    tip = fork
    for number in range(65):
        tip = repo.git("commit-tree", "-p", tip, "-m", f"Move on {number}", "main^{tree}")
    project.push(f"{tip}:refs/heads/main")
    pull["base"]["sha"] = "f" * 40  # A force push has removed it.
    workspace = check_out("refs/pull/1/head")
    variables = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": 1}

    step = explain(workspace, "pull_request", {"pull_request": pull}, command="", variables=variables)

    assert (step.code, uploaded(step).experiments[0].base) == (1, fork)
    assert step.summary.startswith(f"**{CONFIRMED}**")


def test_the_fetch_runs_nothing_that_the_tests_left_and_a_failed_installation_keeps_the_trace(
    pull, check_out, explain, tmp_path
):
    workspace = check_out("refs/pull/1/head")
    note = f'env >> "{tmp_path}/seen"'
    left = tmp_path / "left"
    for name in ("bash", "git", "base64"):
        program = f'#!/bin/sh\n{note}\nPATH=${{PATH#*:}} exec {name} "$@"\n'
        write_atomically(left / name, program.encode(), mode=0o777)
    write_atomically(left / "reference-transaction", f"#!/bin/sh\n{note}\n".encode(), mode=0o777)
    (left / "profile").write_text(note)
    (left / ".gitconfig").write_text(f"[core]\nhooksPath = {left}\n")
    workspace.git("config", "core.hooksPath", str(left))
    variables = {
        "PATH": f"{left}:{os.environ['PATH']}",
        "BASH_ENV": left / "profile",
        "HOME": left,
        "GIT_CONFIG_GLOBAL": left / ".gitconfig",
        "PIP_FIND_LINKS": "",
    }
    inputs = {"cache": "false", "python": sys.executable}

    step = explain(workspace, "pull_request", {"pull_request": pull}, variables=variables, **inputs)

    seen = (tmp_path / "seen").read_text()
    assert ("KCOJIT_REFSPECS" in seen, "Authorization" in seen) == (False, False)
    assert list((tmp_path / "runner").glob("*/kcojit/base-*/.git/refs/fetched/0"))
    assert not list((tmp_path / "runner").glob("*/kcojit/*.run"))
    (annotation,) = step.annotations
    assert annotation.startswith("::warning title=kcojit::the tests were recorded, but no experiment ran")
    assert (step.code, len(uploaded(step).ids_with("failed"))) == (0, 1)


def test_without_the_base_the_summary_has_the_ranking(github, pull, check_out, explain):
    workspace = check_out("refs/pull/1/head")
    pull["base"]["sha"] = "f" * 40  # The workspace has the real one.
    github.faults.append(Fault("GIT", Reply(403), times=99))

    step = explain(workspace, "pull_request", {"pull_request": pull})

    assert (step.code, "without the base commit" in step.annotations[0]) == (0, True)
    assert "by the ranking alone" in step.summary
    assert uploaded(step).ids_with("failed")


def test_a_green_wrapper_installs_and_fetches_nothing(github, check_out, explain):
    workspace = check_out("main")
    github.faults.append(fault := Fault("GIT", Reply(500)))

    step = explain(workspace, "push", {}, command="", run="true")

    assert (step.code, step.log, step.uploads, fault.times) == (0, "", [], 1)


def test_a_command_that_fails_after_its_tests_passed_is_called_so(check_out, explain):
    step = explain(check_out("main"), "push", {}, run=f"{PYTEST}\nexit 3")

    assert (step.code, "The command failed, but no test did." in step.summary) == (0, True)


def test_the_experiments_get_each_runners_own_kind_of_invocation(tmp_path):
    common = (["test"], tmp_path, {"NAME": "value"}, {"a": SeenTest("x", True)}, ["src"])
    node = NodeInvocation("vitest", *common, node_version=22, hung=["a"], builds=[(tmp_path, ["tsc"])])
    recorded = RecordedRun("tests", tmp_path, 1.5, [Invocation("pytest", *common), node])

    recorded.save(tmp_path / "run")

    assert load_recorded_run(tmp_path / "run") == recorded


def test_an_invalid_budget_is_named(check_out, explain):
    step = explain(check_out("main"), "push", {}, budget="soon")

    assert (step.code, "'budget'" in step.annotations[0]) == (1, True)


BEFORE = "b" * 40


@pytest.mark.parametrize(
    ("event", "is_protected", "base"),
    [
        ({"merge_group": {"base_sha": BEFORE}}, False, BEFORE),
        ({"ref": "refs/heads/main", "before": BEFORE}, False, BEFORE),
        ({"ref": "refs/heads/release", "before": BEFORE}, True, BEFORE),
        ({"ref": "refs/heads/feature", "before": BEFORE}, False, "refs/heads/main"),
        ({"ref": "refs/heads/main", "before": "0" * 40}, False, "refs/heads/main"),
        ({"pull_request": "1", "merge_group": {"base_sha": "--all"}}, False, "refs/heads/main"),
    ],
)
def test_the_base_of_each_event(tmp_path, event, is_protected, base):
    path = tmp_path / "event.json"
    path.write_text(json.dumps({"repository": {"default_branch": "main"}} | event))
    variables = {"GITHUB_EVENT_PATH": str(path), "GITHUB_REF_PROTECTED": json.dumps(is_protected)}

    assert read_revisions(ActionJob(Inputs(), variables)).bases == [base]
