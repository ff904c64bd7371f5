"""The example workflows and `action.yml`, run by act against the fake GitHub. `.ci/workflows` runs this.

GitHub's actions have stand-ins: act copies a prepared depth-1 clone in place of checkout, setup-python names
a prepared Python, upload-artifact copies its folder to where this story picks it up, and cache keeps its
archives in a folder.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kcojit.files import write_atomically

from fake_github import shop, zipped
from fake_github.composite import CACHE_SCRIPT
from support import source

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/workflows"
STAND_INS = {
    "actions/setup-python": ("python-version", "update-environment"),
    "actions/upload-artifact": ("name", "path", "retention-days", "if-no-files-found"),
    "actions/cache/restore": ("key", "path"),
    "actions/cache/save": ("key", "path"),
}
SCRIPTS = {
    "actions/setup-python": 'echo "python-path=$SET_UP_PYTHON" >>"$GITHUB_OUTPUT"',
    "actions/upload-artifact": 'cp -r "${{ inputs.path }}" "$UPLOADS/${{ inputs.name }}"',
    "actions/cache/restore": f"bash {CACHE_SCRIPT} restore " + '"${{ inputs.key }}" "${{ inputs.path }}"',
    "actions/cache/save": f"bash {CACHE_SCRIPT} save " + '"${{ inputs.key }}" "${{ inputs.path }}"',
}
OUTPUTS = ("python-path", "cache-hit")


@pytest.fixture
def actions(tmp_path):
    """act's options for finding every action on this machine."""
    ours = tmp_path / "actions/kcojit"
    shutil.copytree(ROOT / "kcojit", ours / "kcojit", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "locks", ours / "locks")
    shutil.copy(ROOT / "action.yml", ours)
    options = [f"--local-repository=kcojit/kcojit@main={ours}"]
    users = (ROOT / "action.yml").read_text() + (EXAMPLES / "ci.yml").read_text()
    for name, inputs in STAND_INS.items():
        folder = tmp_path / name
        folder.mkdir(parents=True)
        runs = {"using": "composite", "steps": [{"id": "it", "shell": "bash", "run": SCRIPTS[name]}]}
        definition = {
            "name": name,
            "inputs": {input: {"description": input} for input in inputs},
            "outputs": {output: {"value": f"${{{{ steps.it.outputs.{output} }}}}"} for output in OUTPUTS},
            "runs": runs,
        }
        (folder / "action.yml").write_text(json.dumps(definition))
        repository = "/".join(name.split("/")[:2])
        for version in set(re.findall(rf"{name}@(\w+)", users)):
            options.append(f"--local-repository={repository}@{version}={tmp_path / repository}")
    return options


@pytest.fixture
def act(github, actions, tmp_path, monkeypatch):
    monkeypatch.setenv("ACT_DISABLE_VERSION_CHECK", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "cache-service").mkdir()

    def run_workflow(project, file, event_name, event=None, *, ref="refs/heads/main", token="actions-token"):
        """Whether it passed, its log, and what it uploaded."""
        home = tmp_path / f"run{next(github.ids)}"
        (uploads := home / "uploads").mkdir(parents=True)
        (home / "event.json").write_text(json.dumps({"repository": project.json} | (event or {})))
        workspace = project.remote.clone(home / "workspace", "--depth=1")
        workspace.git("fetch", "--quiet", "--depth=1", "origin", ref)
        workspace.git("switch", "--quiet", "--detach", "FETCH_HEAD")
        workspace.git("remote", "set-url", "origin", project.json["html_url"])
        variables = {
            "GITHUB_SERVER_URL": github.url,
            "GITHUB_API_URL": github.api_url,
            "GITHUB_GRAPHQL_URL": f"{github.url}/api/graphql",
            "GITHUB_REPOSITORY": project.full_name,
            "GITHUB_REF": ref,
            "UPLOADS": uploads,
            "FAKE_CACHE": tmp_path / "cache-service",
        }
        done = subprocess.run(
            [
                *("act", event_name, f"--workflows={EXAMPLES / file}", f"--eventpath={home / 'event.json'}"),
                *("--platform=ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server"),
                *(
                    f"--action-cache-path={home / 'cache'}",
                    f"--github-instance={github.url.partition('//')[2]}",
                ),
                f"--secret=GITHUB_TOKEN={token}",
                *(f"--env={name}={value}" for name, value in variables.items()),
                *actions,
            ],
            cwd=workspace.path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        print(done.stdout)
        files = {
            folder.name: {path.name: path.read_bytes() for path in folder.glob("[!.]*")}
            for folder in uploads.iterdir()
        }
        return done.returncode == 0, done.stdout, files

    return run_workflow


def test_a_night_a_pull_request_a_red_run_and_the_fix(github, trained, act):
    repo = trained
    repo.commit(
        "Add a cart",
        shop.FILES | {"requirements.txt": "pytest\n", "pytest.ini": "[pytest]\npythonpath = .\n"},
    )
    project = github.host(repo)
    project.close_issue(7, "bug")

    def check(file, name, pull, token):
        """A workflow's run on the pull request's merge commit, and then the run that answers it."""
        repo.git("switch", "--quiet", "--detach", "main")
        project.push(f"{repo.merge('feature')}:refs/pull/1/merge")
        repo.git("switch", "--quiet", "feature")
        event = {"action": "synchronize", "number": 1, "pull_request": pull}
        passed, log, uploads = act(project, file, "pull_request", event, ref="refs/pull/1/merge", token=token)
        assert "scikit" not in log
        if uploads:  # The training has filled the cache.
            assert "cache-hit=true" in log
        run = project.finish_run(pull, "success" if passed else "failure", name=name, workflow=len(name))
        for artifact, files in uploads.items():
            project.upload(run, artifact, zipped(files))
        event = {"action": "completed", "workflow_run": run}
        has_answered, log, _ = act(project, "diagnose.yml", "workflow_run", event)
        assert (has_answered, "Download kcojit's dependencies" in log) == (True, False)
        return passed, sorted(uploads)

    passed, log, _ = act(project, "train.yml", "schedule")
    assert passed
    assert "1 closed bug" in log

    repo.git("switch", "--quiet", "--create", "feature")
    repo.commit("Add tax rates", {"app/tax.py": source(120)})
    pull = project.propose(repo.commit("Rework discounts", {"cart.py": shop.BROKEN_CART}), fork="stranger")
    passed, uploads = check("risk.yml", "Risk", pull, "read-only-token")
    assert (passed, len(uploads)) == (True, 1)
    assert "fork's own run" in project.bodies(pull)[0]
    assert "Published model" in project.bodies(pull)[0]

    passed, uploads = check("ci.yml", "CI", pull, "read-only-token")
    assert not passed
    assert [name.partition("-attempt1")[0] for name in uploads] == [
        f"kcojit-trace-tests-{v}" for v in ("3.10", "3.13")
    ]
    comment = project.bodies(pull)[1]
    print(comment)
    assert "fork's own run: **Undoing the change to `discounted` makes 1 of 1 failing test pass.**" in comment
    merge = project.remote.git("rev-parse", "refs/pull/1/merge")
    for line in ("cart.py#L7", "tests/test_cart.py#L9"):
        assert f"\n\n{project.json['html_url']}/blob/{merge}/{line}\n\n" in comment
    assert f"by experiment: [`{pull['head']['sha'][:7]}`]" in comment

    project.advance(pull, repo.commit("Subtract the saving", {"cart.py": shop.CART}))
    assert check("ci.yml", "CI", pull, "read-only-token")[0]
    assert "Resolved" in project.bodies(pull)[1]

    assert act(project, "risk.yml", "pull_request", {"action": "synchronize", "pull_request": pull})[0]
    risk, _ = project.bodies(pull)
    assert pull["head"]["sha"] in risk
    assert "fork's own run" not in risk


def test_a_runner_whose_python_is_too_old_gets_one_that_the_tests_never_see(
    project, pull, act, tmp_path, monkeypatch
):
    tools = tmp_path / "tools"
    scripts = {
        "old/python3": "exit 1",
        "old/python": "exit 1",
        "old/pip": "exit 0",
        "old/pytest": 'echo "libraries: [$LD_LIBRARY_PATH]"; exit 1',
        # As the real one does outside GitHub's own runners, it starts only if told where its library is.
        "new/bin/python": f'[ "$LD_LIBRARY_PATH" = {tools}/new/lib:/own ] && exec {sys.executable} "$@"',
    }
    for name, script in scripts.items():
        write_atomically(tools / name, f"#!/bin/sh\n{script}\n".encode(), mode=0o777)
    monkeypatch.setenv("PATH", str(tools / "old"), prepend=os.pathsep)
    monkeypatch.setenv("SET_UP_PYTHON", str(tools / "new/bin/python"))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/own")

    passed, log, _ = act(project, "ci.yml", "pull_request", {"pull_request": pull})

    assert not passed
    assert set(re.findall(r"\| \| libraries: (.*)", log)) == {"[/own]"}  # Quoted from the recorded run.
