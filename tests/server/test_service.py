"""One running service, for all that needs no restart."""

import http.client
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import requests

from kcojit.github.api import RepoApi, WorkflowRun
from kcojit.github.client import Client
from kcojit.github.comments import Commenter
from kcojit.github.workflow_run import handle_workflow_run
from kcojit_server.store import JobStore

from fake_github import Fault, Reply, zipped
from fake_github.runner import Runner
from fake_github.service import until
from fake_github.shop import trace_artifact


@pytest.fixture
def github(shared_world):
    return shared_world.github


@pytest.fixture
def jobs(service, kcojit, monkeypatch):
    monkeypatch.setenv("KCOJIT_DATABASE_URL", service.database_url)
    return lambda *words: kcojit(service.folder, "jobs", *words)


def post(service, body, event="workflow_run", signature=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    signature = service.app.signature(body) if signature is None else signature
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": signature}
    return requests.post(f"{service.url}/webhook", body, headers=headers, timeout=10)


def test_from_a_failing_pytest_run_to_the_comment(shared_world, service, team, kcojit):
    repo = shared_world.repo
    assert kcojit(repo, "trace", "--", sys.executable, "-m", "pytest", "-q").code == 1
    files = {path.name: path.read_bytes() for path in (repo.path / "kcojit-traces").iterdir()}

    run = team.announce(team.red_run(zipped(files)))

    service.await_line(run, "done")
    assert team.delivery["status_code"] == 202
    (comment,) = team.project.comments[1]
    assert comment["user"]["login"] == "kcojit-app[bot]"
    assert "`discounted` in `cart.py`, line 7" in comment["body"]
    assert f"delivery={team.delivery['guid']} repository={team.name} run={run['id']} done" in service.log

    service.await_line(team.announce(team.project.finish_run(team.pull, "success")), "done")
    assert "**Resolved.**" in team.comments[0]


def test_duplicate_concurrent_and_late_deliveries_leave_one_comment(service, team):
    older, newest = team.red_run(trace_artifact(path="old.py")), team.red_run()
    queue = {"event": "merge_group", "head_branch": f"gh-readonly-queue/main/pr-1-{'a' * 40}"}
    other_workflows = [team.red_run(workflow=2), team.red_run(workflow=3, **queue)]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(team.announce, [newest, *other_workflows] * 2))
    team.announce(older)

    for run in (older, newest, *other_workflows):
        service.await_line(run, "done")
        assert service.log.count(f"run={run['id']} done") == 1
    (comment,) = team.comments
    assert all(f"run={run['id']}.1" in comment for run in (newest, *other_workflows))
    assert "old.py" not in comment


def test_transient_errors_are_retried(github, service, team):
    faults = [
        Fault(f"POST /app/installations/{team.project.installation}/", Reply(502)),
        Fault(f"GET /repos/{team.name}/pulls$", Reply(503), times=2),
        Fault(f"POST /repos/{team.name}/issues", after_effect=True),
    ]
    github.faults += faults

    run = team.announce()

    assert "502" in service.await_line(run, "waits")
    service.await_line(run, "done")
    assert [fault.times for fault in faults] == [0, 0, 0]
    assert len(team.comments) == 1


def test_a_rate_limited_installation_holds_up_no_other(shared_world, github, service, team):
    limit = Reply.error(403, "API rate limit exceeded", {"retry-after": "3000"})
    github.faults.append(Fault(f"/repos/{team.name}/", limit, times=99))
    assert "waits 3000 s" in service.await_line(team.announce(), "waits")
    pulls = [team.project.propose(shared_world.head, branch=f"branch{number}") for number in range(3)]
    held = [team.announce(team.red_run(pull=pull)) for pull in pulls]

    other = shared_world.team()
    service.await_line(other.announce(), "done")

    assert len(other.comments) == 1
    assert all("rate limit" in service.await_line(run, "waits") for run in held)
    assert github.count(f"/repos/{team.name}/") == 1


def test_a_token_is_reused_then_renewed_and_never_written_down(shared_world, github, service, team):
    app, minting = service.app, f"installations/{team.project.installation}/access_tokens"
    for _ in range(2):
        service.await_line(team.announce(), "done")
    assert github.count(minting) == 1

    app.expire_tokens(team.project.installation)
    service.await_line(team.announce(), "done")

    assert github.count(minting) == 2
    files = [*shared_world.folder.glob("jobs.sqlite*")]
    written = service.log.encode() + b"".join(path.read_bytes() for path in files)
    for secret in (
        *app.tokens,
        app.secret,
        app.pem.decode().splitlines()[1],
        "eyJhbGci",
        "sig=",
        "py_pickle",
    ):
        assert secret.encode() not in written
    assert all(path.stat().st_mode & 0o077 == 0 for path in files)


def test_an_installation_reaches_only_its_own_repositories(shared_world, service, team):
    other = shared_world.team()
    service.await_line(other.announce(), "done")
    other.project.installation = team.project.installation

    assert "404" in service.await_line(other.announce(), "failed")


def test_what_cannot_be_diagnosed_ends_with_its_reason(service, team):
    project, pull = team.project, team.pull
    expired = project.finish_run(pull, workflow=2)
    project.upload(expired, "kcojit-trace-tests", b"", expired=True)
    invalid = team.red_run(zipped({"trace.json": '{"files": ["a"], "tests": [1]}'}), workflow=3)
    closed = team.red_run(pull=project.propose(pull["head"]["sha"], branch="gone", state="closed"))

    for run, reason in [
        (project.finish_run(pull), "no usable trace"),
        (expired, "has expired"),
        (invalid, "a file of the artifact"),
        (closed, "no open pull request"),
    ]:
        assert reason in service.await_line(team.announce(run), "done")
    assert not any(project.comments.values())


def test_a_failed_job_is_listed_and_comes_back_by_command_or_redelivery(service, team, jobs):
    service.app.uninstall(team.project)
    first, second = (team.announce(team.red_run(workflow=number)) for number in (1, 2))
    assert "the installation has been removed" in service.await_line(second, "failed")

    def failed():
        return [each for each in jobs("--format", "json").json["failed"] if each["repository"] == team.name]

    until(lambda: len(failed()) == 2)
    id = failed()[0]["job"]
    assert f"job={id} " in jobs().out
    assert "`the installation has been removed.`" in jobs("--format", "markdown").out
    assert "is not a failed job" in jobs("retry", id, "1-2-3").refusal
    service.app.install(team.project, team.project.installation)

    assert jobs("retry", id).out == "Queued 1 job again.\n"
    service.app.deliver(team.delivery["guid"])

    for run in (first, second):
        service.await_line(run, "done")
    assert failed() == []
    assert "Traceback" not in service.log


def test_a_killed_worker_costs_only_a_retry(github, service, team):
    hang = Fault(f"GET /repos/{team.name}/pulls", delay=10)
    github.faults.append(hang)
    run = team.announce()
    until(lambda: not hang.times)

    for worker in service.processes()[3:]:  # After the service, its resource tracker and the fork server.
        os.kill(worker, signal.SIGKILL)

    assert "the worker died" in service.await_line(run, "waits")
    service.await_line(run, "done")
    assert len(team.comments) == 1


def test_whichever_of_action_and_app_comes_second_stays_quiet(github, service, team):
    action = Commenter(
        RepoApi(Client(github.api_url, lambda: "actions-token"), team.name), "github-actions[bot]"
    )
    run = team.red_run()
    handle_workflow_run(action, WorkflowRun.from_json(run))
    assert "another kcojit bot" in service.await_line(team.announce(run), "done")

    team.project.comments[1].clear()
    service.await_line(run := team.announce(), "done")
    assert "another kcojit bot" in " ".join(handle_workflow_run(action, WorkflowRun.from_json(run)).log)
    assert len(team.comments) == 1


def test_a_forks_scores_are_posted(shared_world, service, team, tmp_path, capfd):
    project = team.project
    repo = shared_world.repo
    repo.git("switch", "--quiet", "--detach")
    head = repo.commit("Set up kcojit", {".kcojit.yml": "retrain: false\n"})  # That always gets a comment.
    repo.git("switch", "--quiet", "feature")
    pull = project.propose(head, fork="stranger")
    run = project.finish_run(pull, "success")
    step = Runner(tmp_path, capfd).step(
        project, "pull_request", {"pull_request": pull}, token="read-only-token"
    )
    step.upload(project, run)

    service.await_line(team.announce(run), "done")

    (comment,) = project.bodies(pull)
    assert comment.startswith("<!-- kcojit:risk -->")


def test_only_a_signed_body_is_read(service, team):
    body = json.dumps(service.app.event(team.project, team.red_run())).encode()
    right = service.app.signature(body)

    for signature in (
        "",
        "sha256=",
        "sha256=é",
        right.removeprefix("sha256="),
        service.app.signature(body + b" "),
    ):
        assert post(service, body, signature=signature).status_code == 401
    assert post(service, b"{", signature=right).status_code == 401
    assert team.name not in service.log


def test_a_malformed_event_is_refused(service, team):
    run = team.red_run()
    good = service.app.event(team.project, run)
    bodies = [b"", b"{", b"\xff", b"[]", b"{}", b"[" * 100_000, {"action": "completed"}]
    bodies += [
        good | {key: value} for key in ("installation", "repository", "workflow_run") for value in (None, [1])
    ]
    bodies += [good | {"repository": {"id": 1, "full_name": name}} for name in ("a/..", "a/b/c", "a/b?c", 1)]
    bodies += [
        good | {"workflow_run": run | odd} for odd in ({"id": "1/x"}, {"name": "\ud800"}, {"head_sha": None})
    ]

    assert [post(service, body).status_code for body in bodies] == [400] * len(bodies)


def test_an_oversized_body_is_refused_unread(service):
    with closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=10)) as connection:
        connection.request("POST", "/webhook", headers={"Content-Length": str(25 * 2**20 + 1)})
        assert connection.getresponse().status == 413


def test_irrelevant_events_make_no_job(service, team):
    event = service.app.event(team.project, team.project.finish_run(None, "cancelled"))
    without_pulls = service.app.event(team.project, team.project.finish_run())
    without_pulls["repository"] = team.project.json | {"has_pull_requests": False}

    replies = [post(service, body) for body in ({"action": "requested"}, event, without_pulls)]
    replies.append(post(service, {}, "ping"))

    assert [reply.json() for reply in replies] == [{"result": "ignored"}] * 4


def test_a_strangers_text_stays_on_its_line_of_the_log(service, team):
    run = team.project.finish_run(team.pull, head_branch="feature")
    team.project.upload(run, "kcojit-trace\nERROR forged\x1b[2J", b"", expired=True)

    assert r"kcojit-trace\nERROR forged\x1b[2J" in service.await_line(team.announce(run), "done")


def test_old_jobs_are_pruned_and_failed_ones_last(service, team):
    done = service.app.event(team.project, team.red_run())
    failed = service.app.event(team.project, team.red_run()) | {"installation": {"id": 1}}
    ids = [post(service, event).json()["job"] for event in (done, failed)]

    with closing(JobStore(service.database_url)) as store:
        until(lambda: store.failures(ids[1]))
        until(lambda: store.client.list_workflows(workflow_id_prefix=ids[0], status="SUCCESS"))
        kept = []
        for days in (6, 8, 31):
            store.prune(datetime.now(UTC) + timedelta(days))
            kept.append(len(store.client.list_workflows(workflow_id_prefix=ids)))

    assert kept == [2, 1, 0]


def test_it_is_healthy(service):
    until(lambda: service.health().ok)

    assert service.health().json() == {"database": True, "workers": True}
