"""A real `kcojit serve`, as the fake's App."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import requests


def until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.02)
    return value


def environment(app, folder):
    key = Path(folder) / "key.pem"
    key.write_bytes(app.pem)
    return {
        "KCOJIT_APP_ID": str(app.id),
        "KCOJIT_PRIVATE_KEY_FILE": str(key),
        "KCOJIT_WEBHOOK_SECRET": app.secret,
        "KCOJIT_GITHUB_API_URL": app.github.api_url,
    }


class Service:
    def __init__(self, app, folder, database_url, *options):
        self.app, self.folder, self.database_url, self._options = app, Path(folder), database_url, options
        self.folder.mkdir(parents=True, exist_ok=True)
        self._log = self.folder / "log"
        self._log.touch()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        variables = environment(self.app, self.folder) | {"KCOJIT_DATABASE_URL": self.database_url}
        command = [sys.executable, "-m", "kcojit", "serve", "--port", str(self.port), *self._options]
        earlier = len(self.log)
        self.app.webhook_urls.append(f"{self.url}/webhook")
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=os.environ | variables, stderr=log)

        def is_listening():
            assert self.process.poll() is None, self.log
            return f"listening on {self.url}" in self.log[earlier:]

        until(is_listening)
        return self

    def stop(self, number=signal.SIGTERM):
        """Signals the one process, and returns its exit code."""
        with suppress(ValueError):
            self.app.webhook_urls.remove(f"{self.url}/webhook")
        self.process.send_signal(number)
        return self.process.wait(60)

    def health(self):
        return requests.get(f"{self.url}/healthz", timeout=10)

    def await_line(self, run, word):
        """The log's line in which the job of `run` is said to be `word`."""
        try:
            return until(lambda: re.search(rf"run={run['id']} {word}.*", self.log))[0]
        except AssertionError:
            raise AssertionError(self.log) from None

    def processes(self):
        """The ids of the service, then of its children, then of theirs."""
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).split()
        parents = dict(zip(map(int, table[::2]), map(int, table[1::2]), strict=True))
        family = [self.process.pid]
        for member in family:
            family += [id for id, parent in parents.items() if parent == member]
        return family
