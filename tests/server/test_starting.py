import shlex
import socket
import sys

import pytest

from kcojit_server.config import Credentials

from fake_github.service import environment


@pytest.fixture
def serve(shared_world, tmp_path, kcojit, monkeypatch):
    """The line with which `kcojit serve` refuses some variables."""

    def refusal(*options, **variables):
        for name, value in (environment(shared_world.app, tmp_path) | variables).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("os.umask", lambda mask: 0)
        monkeypatch.setenv("PYTHONSAFEPATH", "")
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", "")
        return kcojit(tmp_path, "serve", "--port", "0", *options).refusal

    return refusal


def test_what_is_missing_is_named(serve, tmp_path):
    line = serve(KCOJIT_WEBHOOK_SECRET=" ", KCOJIT_PRIVATE_KEY_FILE="")

    assert "lacks KCOJIT_PRIVATE_KEY_FILE, KCOJIT_WEBHOOK_SECRET." in line
    assert not list(tmp_path.glob("*.sqlite"))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("KCOJIT_PRIVATE_KEY_FILE", "-----BEGIN hunter2", "No such file"),
        ("KCOJIT_PRIVATE_KEY_FILE", __file__, "no unencrypted RSA key"),
        ("KCOJIT_PRIVATE_KEY_FILE", "~hunter2/key.pem", "no unencrypted RSA key"),
        ("KCOJIT_APP_ID", '"77"', "without quotes"),
        ("KCOJIT_DATABASE_URL", "postgresql://me:my@127.0.0.1:1/hunter2@127.0.0.1/jobs", "%40"),
        ("KCOJIT_GITHUB_API_URL", "127.0.0.1/api/v3", "not an API's address"),
        ("KCOJIT_DATABASE_URL", "mysql://me:hunter2@127.0.0.1/jobs", "not a persistent database"),
        ("KCOJIT_DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:port/jobs", "not a persistent database"),
        ("KCOJIT_DATABASE_URL", "sqlite://", "not a persistent database"),
        ("KCOJIT_DATABASE_URL", "sqlite:///missing/jobs.sqlite", "unable to open"),
        ("KCOJIT_DATABASE_URL", "sqlite:///key.pem", "not a database"),
    ],
)
def test_a_wrong_setting_is_named_but_not_quoted(serve, name, value, cause):
    line = serve(**{name: value})

    assert name in line
    assert cause in line
    assert "hunter2" not in line


def test_a_port_in_use(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in serve("--port", taken.getsockname()[1])
    assert "no such address" in serve("--port", 70_000)


def test_credentials_as_windows_saves_them(shared_world, tmp_path, monkeypatch):
    for name, value in environment(shared_world.app, tmp_path).items():
        monkeypatch.setenv(name, value + "\r")
    (tmp_path / "key.pem").write_bytes(b"\xef\xbb\xbf" + shared_world.app.pem.replace(b"\n", b"\r\n"))

    credentials = Credentials.from_environment()

    assert credentials.secret == shared_world.app.secret.encode()
    assert shared_world.app.secret not in repr(credentials)


@pytest.mark.parametrize("command", [["serve"], ["jobs"], ["app", "create", "--url", "https://a.invalid"]])
def test_without_the_extra_the_message_says_what_to_install(tmp_path, kcojit, monkeypatch, command):
    for name in [name for name in sys.modules if name.startswith("kcojit_server.")]:
        monkeypatch.delitem(sys.modules, name)
    for name in ("sqlalchemy", "waitress.server", "cryptography.exceptions"):
        monkeypatch.setitem(sys.modules, name, None)

    hint = kcojit(tmp_path, *command).refusal.partition("Run: ")[2]

    assert shlex.split(hint) == [sys.executable, "-m", "pip", "install", "kcojit[server]"]


def test_listing_jobs_makes_no_database(tmp_path, kcojit):
    assert "Run this where 'kcojit serve' runs" in kcojit(tmp_path, "jobs").refusal
    assert "name the jobs" in kcojit(tmp_path, "jobs", "retry").refusal
    assert not list(tmp_path.iterdir())
