import socket
import traceback

import pytest

from kcojit.github import client as client_module
from kcojit.github.client import Client, GitHubError, TooLargeError, TransientError
from kcojit.github.transport import RequestsTransport, UrllibTransport

from fake_github import Fault, Reply


@pytest.fixture(autouse=True, params=[RequestsTransport, UrllibTransport])
def _each_transport(request, monkeypatch):
    monkeypatch.setattr("kcojit.github.client.RequestsTransport", request.param)


def test_every_page_is_read(github, project, pull, connect):
    for number in range(250):
        project.comment(pull, str(number), "dev1")

    assert [comment.body for comment in connect().api.comments(1)] == [str(n) for n in range(250)]
    assert github.count("GET .*/comments") == 3
    assert {request.headers["X-GitHub-Api-Version"] for request in github.requests} == {"2022-11-28"}


@pytest.mark.parametrize(
    ("reply", "waits"),
    [
        (Reply.error(502, "Bad Gateway"), [1, 2]),
        (None, [1, 2]),
        (Reply(200, b"<html>a proxy's page"), [1, 2]),
        (Reply(200, b"{", {"Content-Length": 99}), [1, 2]),
        (Reply.error(429, "Slow down", {"Retry-After": "90"}), [90, 120]),
        (Reply.error(403, "Slow down", {"Retry-After": "7"}), [7, 14]),
        (Reply.error(403, "You have exceeded a secondary rate limit"), [60, 120]),
    ],
)
def test_a_read_is_retried_after_transient_errors(github, pull, connect, sleeps, reply, waits):
    github.faults.append(Fault("GET", reply, times=2))

    assert connect().api.pull(1).number == 1
    assert sleeps == waits


def test_an_exhausted_rate_limit_is_waited_out_until_it_resets(github, pull, connect, sleeps, monkeypatch):
    monkeypatch.setattr(client_module.time, "time", lambda: 1000)
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": 1500}
    github.faults.append(Fault("GET", Reply.error(403, "API rate limit exceeded", headers)))

    connect().api.pull(1)

    assert sleeps == [501]


def test_without_a_retry_budget_the_caller_is_told_how_long_to_wait(github, pull, connect, sleeps):
    github.faults.append(Fault("GET", Reply.error(429, "Slow down", {"Retry-After": "33"})))

    with pytest.raises(TransientError) as raised:
        connect(retry_budget=0).api.pull(1)

    assert (raised.value.retry_after, raised.value.is_rate_limit, sleeps) == (33, True, [])


def test_a_lasting_outage_ends_the_attempts(github, pull, connect):
    github.faults.append(Fault("GET", Reply.error(503, "Unavailable"), times=99))

    with pytest.raises(TransientError, match="503"):
        connect().api.pull(1)

    assert github.count("GET") == 5


def test_silence_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"http://127.0.0.1:{silent.getsockname()[1]}", None, timeout=0.05)

        with pytest.raises(TransientError, match="Timeout"):
            client.get("/app")


def test_a_connection_that_cannot_be_trusted_gets_a_hint(github):
    with pytest.raises(TransientError, match="REQUESTS_CA_BUNDLE"):
        Client(github.api_url.replace("http:", "https:"), None).get("/app")


@pytest.mark.parametrize("status", [401, 403, 404, 410, 422])
def test_a_refusal_is_not_retried(github, pull, connect, status):
    github.faults.append(Fault("GET", Reply.error(status, "No", {"X-RateLimit-Remaining": "999"})))

    with pytest.raises(GitHubError) as raised:
        connect().api.pull(1)

    assert (raised.value.status, github.count("GET")) == (status, 1)


def test_the_token_is_asked_for_anew_and_no_error_quotes_it(github, pull):
    tokens = iter(["actions-token", "secret\nbroken"])
    client = Client(github.api_url + "/", lambda: next(tokens))
    assert client.get("/repos/team/shop/pulls/1")["number"] == 1

    with pytest.raises(TransientError) as raised:
        client.get("/repos/team/shop/pulls/1")

    assert "secret" not in "".join(traceback.format_exception(raised.value))


def test_storage_gets_no_credentials_of_any_kind(github, project, connect, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password something")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    artifact = project.upload(project.finish_run(), "any", b"content")

    assert connect().api.download_artifact(artifact["id"], 7) == b"content"
    with pytest.raises(TooLargeError):
        connect().api.download_artifact(artifact["id"], 6)


def test_a_link_that_leaves_the_api_gets_no_token(github, pull, connect):
    github.storage["/more"] = b"[]"
    github.faults.append(Fault("GET", Reply(200, [], {"Link": f'<{github.storage_url}/more>; rel="next"'})))

    assert list(connect().api.comments(1)) == []  # Storage refuses any request with credentials.


def test_a_renamed_repository_is_followed(github, pull, connect):
    moved = Reply(301, headers={"Location": f"{github.api_url}/repos/team/shop/pulls/1"})
    github.faults.append(Fault("/team/old/", moved))

    assert connect().api.client.get("/repos/team/old/pulls/1")["number"] == 1
