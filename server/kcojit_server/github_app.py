"""Calling GitHub as the App and as its installations. Tokens live in memory only."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import takewhile

import jwt

from kcojit.github.api import Json
from kcojit.github.client import Client, GitHubError, TransientError
from kcojit.retry import RetryPolicy
from kcojit_server.config import API_URL, APP_ID, KEY_FILE, Credentials

_TIMEOUT = 15  # GitHub itself gives up on a request after ten seconds.
_RETRY = RetryPolicy(first_delay=0.1, max_attempts=3, growth=5)


class QueueClient(Client):
    """Repeats a failed request twice, since a new turn must repeat all the requests before it too."""

    def __init__(self, api_url: str, token: Callable[[], str]) -> None:
        super().__init__(api_url, token, timeout=_TIMEOUT)

    def back_off(self, fault: TransientError, attempt: int) -> None:
        if fault.is_rate_limit or fault.retry_after > 1 or not _RETRY.allows_retry(attempt):
            raise fault
        time.sleep(_RETRY.delay(attempt))


_TOKEN_MARGIN = 15 * 60  # The seconds that a token has left, at least, when it is handed out.
_HINTS = {
    401: f"GitHub does not accept the App's login. Check {APP_ID}, {KEY_FILE}, {API_URL} and the clock.",
    403: "the installation is suspended, or bars this IP address. Lift that on GitHub, then retry the job.",
    404: "the installation has been removed.",
}


@dataclass(frozen=True)
class Access:
    """All that a worker gets: the way to one installation."""

    api_url: str
    login: str
    token: str = field(repr=False)
    expires: float


class GitHubApp:
    def __init__(self, api_url: str, credentials: Credentials) -> None:
        self.api_url, self._credentials = api_url, credentials
        self._accesses: dict[int, Access] = {}

    def sign(self) -> str:
        """Backdated, and short of GitHub's ten minutes, so that clocks may differ either way."""
        now = int(time.time())
        claims = {"iss": self._credentials.app_id, "iat": now - 60, "exp": now + 8 * 60}
        return jwt.encode(claims, self._credentials.key, "RS256")

    def access(self, installation: int) -> Access:
        access = self._accesses.get(installation)
        if access is None or access.expires - time.time() < _TOKEN_MARGIN:
            access = self._accesses[installation] = self._request_access(installation)
        return access

    def forget(self, installation: int) -> bool:
        """Whether there was a token to forget."""
        return self._accesses.pop(installation, None) is not None

    def _request_access(self, installation: int) -> Access:
        login = self._login
        try:
            with self._connect() as client:
                grant = client.send("POST", f"/app/installations/{installation}/access_tokens")
        except GitHubError as error:
            raise GitHubError(_HINTS.get(error.status, str(error)), error.status) from error
        expires = datetime.fromisoformat(grant["expires_at"]).timestamp()
        return Access(self.api_url, login, grant["token"], expires)

    @cached_property
    def _login(self) -> str:
        with translate_login_errors(), self._connect() as client:
            return f"{client.get('/app')['slug']}[bot]"

    def _connect(self) -> closing[QueueClient]:
        return closing(QueueClient(self.api_url, self.sign))


@contextmanager
def translate_login_errors() -> Iterator[None]:
    """For what every App may ask. GitHub answers an unknown App with 404, as a wrong address does."""
    try:
        yield
    except GitHubError as error:
        if error.status in (400, 422):  # The request is at fault.
            raise
        raise GitHubError(_HINTS[401], 401) from error


_DELIVERIES = "/app/hook/deliveries"
_KEPT_BY_GITHUB = timedelta(days=7)  # On Enterprise Server. GitHub.com keeps three.
_OVERLAP = timedelta(minutes=10)  # A delivery may be listed late.
_RETRY_BUDGET = 600
_PERMANENT_STATUSES = (400, 413)  # The same body would get the same answer.
_log = logging.getLogger(__name__)


class Redelivery:
    def __init__(self, app: GitHubApp) -> None:
        self._app = app
        self._since = datetime.now(UTC) - _KEPT_BY_GITHUB

    def run(self) -> None:
        """One that fails again is listed as a new delivery, so the next round need not look back."""
        began = datetime.now(UTC)
        with (
            translate_login_errors(),
            closing(Client(self._app.api_url, self._app.sign, retry_budget=_RETRY_BUDGET)) as client,
        ):
            for delivery in _missed(takewhile(self._is_recent, client.pages(_DELIVERIES))):
                try:
                    client.retry(partial(client.send, "POST", f"{_DELIVERIES}/{delivery['id']}/attempts"))
                    _log.info("delivery=%s was missed, and is asked for again.", delivery["guid"])
                except GitHubError as error:
                    _log.warning("delivery=%s cannot be sent again: %s", delivery["guid"], error)
        self._since = began - _OVERLAP

    def _is_recent(self, delivery: Json) -> bool:
        return datetime.fromisoformat(delivery["delivered_at"]) >= self._since


def _missed(newest_first: Iterable[Json]) -> list[Json]:
    missed: dict[str, Json] = {}
    settled = set()
    for delivery in newest_first:
        guid, status = delivery["guid"], delivery["status_code"]
        if (delivery["event"], delivery["action"]) != ("workflow_run", "completed"):
            continue
        if 200 <= status < 300 or status in _PERMANENT_STATUSES:
            missed.pop(guid, None)
            if delivery["redelivery"]:  # Nothing comes before a first delivery.
                settled.add(guid)
        elif guid not in settled:
            missed.setdefault(guid, delivery)
    return list(missed.values())
