"""Run by .ci/app, which starts the server."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from fake_github import Fault
from fake_github.service import until

SERVER = sa.make_url(os.environ["TEST_POSTGRES_URL"]).set(drivername="postgresql+psycopg")


@pytest.fixture
def pair(world):
    """Two instances, started at the same moment on a database that does not exist yet."""
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        yield list(pool.map(stack.enter_context, [world.service(), world.service()]))


def test_two_instances_take_turns_on_a_pull_request(world, pair):
    team = world.team()
    runs = [team.red_run(workflow=number) for number in range(1, 9)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(team.announce, runs * 2))

    until(lambda: sum(each.log.count(" done: ") for each in pair) == 8)
    assert sum(each.log.count(" queued.") for each in pair) == 8
    (comment,) = team.comments
    assert comment.count("kcojit:section failed") == 8
    assert (world.github.count("POST .*/comments"), world.github.count("PATCH")) == (1, 7)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_jobs_of_an_instance_that_never_comes_back_are_taken_over(world, number):
    team, hang = world.team(), Fault("POST .*/comments", after_effect=True, delay=30)
    world.github.faults.append(hang)
    with world.service() as lost:
        run = team.announce()
        until(lambda: not hang.times)
        with world.service() as lasting:
            assert lost.stop(number) == (0 if number == signal.SIGTERM else -number)

            lasting.await_line(run, "done")

    assert "taking over 1 job " in lasting.log
    assert "ERROR" not in lost.log
    assert len(team.comments) == 1


def test_while_the_database_is_down_nothing_is_accepted_and_health_says_so(world):
    team, name = world.team(), sa.make_url(world.database_url).database
    with (
        world.service() as service,
        sa.create_engine(SERVER, isolation_level="AUTOCOMMIT").connect() as admin,
    ):
        until(lambda: service.health().ok)
        admin.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.exec_driver_sql(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        )

        until(lambda: service.health().status_code == 503)
        assert service.health().json()["database"] is False
        run = team.announce()
        assert team.delivery["status_code"] == 503

        admin.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        until(lambda: service.health().ok)
        world.app.deliver(team.delivery["guid"])
        service.await_line(run, "done")
    assert SERVER.password not in service.log


def test_health_says_when_no_worker_can_start(world):
    with world.service() as service:
        until(lambda: service.health().ok)
        fork_server = service.processes()[2]
        os.kill(fork_server, signal.SIGSTOP)
        try:
            until(lambda: service.health().json() == {"database": True, "workers": False})
        finally:
            os.kill(fork_server, signal.SIGCONT)
        until(lambda: service.health().ok)


def test_a_wrong_password_gets_one_line(world):
    world.database_url = SERVER.set(password="hunter2").render_as_string(hide_password=False)
    service = world.service()

    with pytest.raises(AssertionError, match="password authentication failed"):
        service.start()
    assert len(service.log.splitlines()) == 1
    assert "hunter2" not in service.log
