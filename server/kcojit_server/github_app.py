"""Calling GitHub as the App and as its installations. Tokens live in memory only."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import takewhile

import jwt

from kcojit.github.api import Json
from kcojit.github.client import Client, GitHubError
from kcojit_server.config import API_URL, APP_ID, KEY_FILE, Credentials
from kcojit_server.job import Access, job_client

_MIN_TOKEN_SECONDS = 15 * 60  # A token with less time left is renewed.
_HINTS = {
    401: f"GitHub does not accept the App's login. Check {APP_ID}, {KEY_FILE}, {API_URL} and the clock.",
    403: "the installation is suspended, or blocks this IP address. Fix that on GitHub, then retry the job.",
    404: "the installation has been removed.",
}

_DELIVERIES = "/app/hook/deliveries"
_MAX_DELIVERY_AGE = timedelta(days=7)  # Enterprise Server keeps them this long, and github.com three days.
_OVERLAP = timedelta(minutes=10)  # A delivery may be listed late.
_RETRY_BUDGET = 600
_PERMANENT_STATUSES = (400, 413)  # The same body would get the same answer.

_log = logging.getLogger(__name__)


class GitHubApp:
    def __init__(self, api_url: str, credentials: Credentials) -> None:
        self.api_url = api_url
        self._credentials = credentials
        self._accesses: dict[int, Access] = {}

    def sign(self) -> str:
        """Return the App's JWT. Its times leave a margin on both sides for a clock that is wrong."""
        now = int(time.time())
        claims = {"iss": self._credentials.app_id, "iat": now - 60, "exp": now + 8 * 60}
        return jwt.encode(claims, self._credentials.key, "RS256")

    def access(self, installation: int) -> Access:
        access = self._accesses.get(installation)
        if access is None or access.expires - time.time() < _MIN_TOKEN_SECONDS:
            access = self._request_access(installation)
            self._accesses[installation] = access
        return access

    def forget(self, installation: int) -> bool:
        """Drop an installation's cached token, and return whether there was one."""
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
        with _translate_login_errors(), self._connect() as client:
            return f"{client.get('/app')['slug']}[bot]"

    def _connect(self) -> closing[Client]:
        return closing(job_client(self.api_url, self.sign))


class Redelivery:
    """Asks GitHub to send again the webhook deliveries that failed."""

    def __init__(self, app: GitHubApp) -> None:
        self._app = app
        self._since = datetime.now(UTC) - _MAX_DELIVERY_AGE

    def run(self) -> None:
        started = datetime.now(UTC)
        client = Client(self._app.api_url, self._app.sign, retry_budget=_RETRY_BUDGET)
        with _translate_login_errors(), closing(client):
            recent = takewhile(self._is_recent, client.pages(_DELIVERIES))
            for delivery in _missed(recent):
                try:
                    client.retry(partial(client.send, "POST", f"{_DELIVERIES}/{delivery['id']}/attempts"))
                    _log.info("delivery=%s was missed, and is asked for again.", delivery["guid"])
                except GitHubError as error:
                    _log.warning("delivery=%s cannot be sent again: %s", delivery["guid"], error)
        # A redelivery that fails is listed as a new delivery, so older ones need no second look.
        self._since = started - _OVERLAP

    def _is_recent(self, delivery: Json) -> bool:
        return datetime.fromisoformat(delivery["delivered_at"]) >= self._since


def _missed(newest_first: Iterable[Json]) -> list[Json]:
    """Return the newest attempt of each delivery that never arrived."""
    missed: dict[str, Json] = {}
    arrived = set()
    for delivery in newest_first:
        guid, status = delivery["guid"], delivery["status_code"]
        if (delivery["event"], delivery["action"]) != ("workflow_run", "completed"):
            continue
        if 200 <= status < 300 or status in _PERMANENT_STATUSES:
            missed.pop(guid, None)
            if delivery["redelivery"]:  # Nothing comes before a first delivery.
                arrived.add(guid)
        elif guid not in arrived:
            missed.setdefault(guid, delivery)
    return list(missed.values())


@contextmanager
def _translate_login_errors() -> Iterator[None]:
    """Report a rejected request as a wrong login. GitHub answers an unknown App with 404, not 401."""
    try:
        yield
    except GitHubError as error:
        if error.status in (400, 422):  # The request itself is invalid.
            raise
        raise GitHubError(_HINTS[401], 401) from error
