"""The policies that take too long to watch in a running service."""

import re
import resource
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kcojit.errors import KcojitError
from kcojit_server.config import Credentials
from kcojit_server.engine import JobFailed, JobRunner
from kcojit_server.github_app import GitHubApp, Redelivery
from kcojit_server.job import Job
from kcojit_server.service import PeriodicTask
from kcojit_server.workers import HEAVY_MODULES, MAX_BYTES, WorkerLost, Workers

from fake_github import Fault, Reply
from fake_github.app import timestamp
from fake_github.service import environment, until


@pytest.fixture
def app(shared_world, monkeypatch):
    for name, value in environment(shared_world.app, shared_world.folder).items():
        monkeypatch.setenv(name, value)
    return GitHubApp(shared_world.github.api_url, Credentials.from_environment())


@pytest.fixture
def job(team):
    return Job.from_event("delivery", team.app.event(team.project, team.red_run()))


def in_this_process(app):
    return JobRunner(app, SimpleNamespace(run=lambda work, deadline: work()))


def pauses_until_failure(runner, job):
    pauses = []
    while len(pauses) < 100:
        try:
            later = runner.run(job)
        except JobFailed:
            break
        job = later.job
        pauses.append(later.seconds)
    return pauses


def test_an_outage_is_waited_out_for_about_a_day(shared_world, app, job):
    shared_world.github.faults.append(Fault(f"/{job.installation}/access_tokens", Reply(500), times=100))

    pauses = pauses_until_failure(in_this_process(app), job)

    assert pauses[0] < 2 < pauses[5] < pauses[10] < pauses[20]
    assert 20 < sum(pauses) / 3600 < 28


def test_a_job_that_kills_its_workers_gets_three(app, job):
    def die(work, deadline):
        raise WorkerLost("it died")

    assert len(pauses_until_failure(JobRunner(app, SimpleNamespace(run=die)), job)) == 2


def test_a_diff_that_never_comes_is_done_without(shared_world, app, team, job):
    shared_world.github.faults.append(
        Fault(f"{team.name}/pulls/1/files", Reply(500, headers={"retry-after": "2"}), 2)
    )
    runner = in_this_process(app)

    assert runner.run(job)
    assert team.comments == []
    assert runner.run(replace(job, errors=10)) is None
    assert "The diff could not be read" in team.comments[0]


@pytest.mark.parametrize("reply", [Reply.error(401, "Bad JWT"), Reply.error(404, "Integration not found")])
def test_a_wrong_login_is_named_and_loses_no_job(shared_world, app, job, caplog, reply):
    shared_world.github.faults.append(Fault("GET /app", reply, times=2))

    assert in_this_process(app).run(job)
    assert "Check KCOJIT_APP_ID" in caplog.text
    with pytest.raises(KcojitError, match="Check KCOJIT_APP_ID"):
        Redelivery(app).run()


def test_a_repository_granted_after_the_token_was_made_gets_its_comment(shared_world, app, job):
    app.access(job.installation)
    added = shared_world.team()
    added.app.install(added.project, job.installation)
    run = added.red_run()

    assert in_this_process(app).run(Job.from_event("later", added.app.event(added.project, run))) is None
    assert len(added.comments) == 1


def test_a_merge_queues_run_shares_a_partition_with_its_pull_requests_runs(app, team, job):
    run = team.red_run(event="merge_group", head_branch=f"gh-readonly-queue/main/pr-1-{'a' * 40}")
    runner = in_this_process(app)

    later = runner.run(Job.from_event("queued", team.app.event(team.project, run)))

    assert (later.job.partition_key, later.job.times_queued, team.comments) == (job.partition_key, 2, [])
    assert runner.run(Job.decode(later.job.encode())) is None
    assert "in the merge queue" in team.comments[0]


def test_an_internal_error_is_named_by_its_place_and_quotes_nothing(shared_world, app, team, job, caplog):
    shared_world.github.faults.append(Fault(f"{team.name}/pulls$", Reply(200, [{}]), times=3))

    assert len(pauses_until_failure(in_this_process(app), job)) == 2
    assert re.search(r"failed: KeyError at \S+api.py:\d+\. Please", caplog.text)


def test_a_token_is_renewed_before_it_can_expire_in_a_job(shared_world, app, job, monkeypatch):
    monkeypatch.setattr(shared_world.app, "token_life", 600)

    assert app.access(job.installation).token != app.access(job.installation).token


def test_a_job_opens_in_an_earlier_release_unless_its_format_is_later(job):
    assert Job.decode({**job.encode(), "new_field": 1}) == job
    with pytest.raises(KcojitError, match="Upgrade"):
        Job.decode({**job.encode(), "format": 2})


def test_a_job_keeps_its_stored_field_names(job):
    stored = {**job.encode(), "turn": 4, "faults": 3, "crashes": 2, "joined_lane": "1-2-main"}

    job = Job.decode(stored)

    assert (job.times_queued, job.errors, job.crashes, job.partition_key) == (4, 3, 2, "1-2-main")
    assert job.encode() == stored


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("installation", "id", "1"),
        ("repository", "full_name", "team/.."),
        ("repository", "full_name", "team/shop\n"),
        ("repository", "full_name", "team/sh\u00f6p"),
        ("workflow_run", "id", 1.5),
        ("workflow_run", "head_sha", None),
        ("workflow_run", "head_branch", "\ud800"),
    ],
)
def test_an_event_with_an_invalid_field_makes_no_job(team, part, field, value):
    event = team.app.event(team.project, team.red_run())
    event[part] = {**event[part], field: value}

    with pytest.raises(ValueError, match=r"invalid|surrogate"):
        Job.from_event("delivery", event)


def test_a_worker_loads_no_library_that_only_the_main_process_or_training_needs():
    script = f"import sys, {', '.join(HEAVY_MODULES)}; print(*sys.modules)"

    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert "scipy" in loaded
    assert not loaded & {"dbos", "flask", "jwt", "matplotlib", "pandas", "sklearn", "sqlalchemy"}


def test_a_worker_has_a_deadline(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    workers = Workers([])

    with pytest.raises(WorkerLost, match="had not finished"):
        workers.run(partial(time.sleep, 60), deadline=0.05)
    assert not workers.is_busy


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_worker_cannot_take_all_memory(monkeypatch):
    monkeypatch.setattr("os.environ", {})

    allowed, _ = Workers([]).run(partial(resource.getrlimit, resource.RLIMIT_DATA), deadline=60)

    assert 0 < allowed <= MAX_BYTES
    with pytest.raises(WorkerLost, match="memory"):
        Workers([]).run(partial(eval, f"len(bytes({MAX_BYTES}))"), deadline=60)


def test_a_periodic_task_is_unhealthy_until_it_succeeds():
    states = []

    def act():
        states.append(task.is_healthy)
        if len(states) == 2:
            raise KcojitError("it is down")

    task = PeriodicTask("task", act, interval=0.01)
    task.start()
    until(lambda: len(states) >= 4)
    task.stop()

    assert states[:4] == [False, True, False, True]


def test_a_periodic_task_that_a_stop_cuts_short_raises_no_alarm(caplog):
    def act():
        task.stop()
        raise KcojitError("it is down")

    task = PeriodicTask("task", act, interval=1)
    task.run()

    assert caplog.text == ""


def test_only_deliveries_that_never_arrived_are_asked_for_again(shared_world, app):
    github, now = shared_world.github, datetime.now(UTC)

    def record(guid, status, *, age=timedelta(hours=1), **fields):
        delivery = {
            "id": next(github.ids),
            "guid": guid,
            "status_code": status,
            "delivered_at": timestamp((now - age).timestamp()),
            "event": "workflow_run",
            "action": "completed",
            "redelivery": False,
        }
        shared_world.app.deliveries.append(delivery | fields)
        return delivery["id"]

    def asked():
        return {int(each.path.split("/")[-2]) for each in github.requests if each.path.endswith("/attempts")}

    record("too old", 0, age=timedelta(days=8))
    wanted = {record("refused by GitHub", 0), record("wrong secret", 401)}
    (
        record("redelivered", 502),
        record("twice", 503),
        record("malformed", 400),
        record("early", 0, action="requested"),
    )
    for number in range(100):
        record(f"fine {number}", 202)
    record("redelivered", 202, redelivery=True)
    wanted.add(record("twice", 0, redelivery=True))
    github.faults += [
        Fault("/attempts", Reply.error(422, "Too old")),
        Fault("/attempts", Reply(202), times=99),
    ]
    redelivery = Redelivery(app)

    redelivery.run()
    assert asked() == wanted

    github.requests.clear()
    latest = record("since", 0, age=timedelta(0))
    redelivery.run()
    assert asked() == {latest}
    assert github.count("GET /app/hook/deliveries") == 1
