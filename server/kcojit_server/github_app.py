"""Speaking as the App, and as each of its installations. Tokens live in memory only."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import jwt

from kcojit.github.faults import Refusal
from kcojit_server.client import BriskClient
from kcojit_server.config import API_URL, APP_ID, KEY_FILE, Credentials

_TOKEN_MARGIN = 15 * 60  # The seconds that a token has left, at least, when it is handed out.
_CURES = {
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
        except Refusal as refusal:
            raise Refusal(_CURES.get(refusal.status, str(refusal)), refusal.status) from refusal
        expires = datetime.fromisoformat(grant["expires_at"]).timestamp()
        return Access(self.api_url, login, grant["token"], expires)

    @cached_property
    def _login(self) -> str:
        with logging_in(), self._connect() as client:
            return f"{client.get('/app')['slug']}[bot]"

    def _connect(self) -> closing[BriskClient]:
        return closing(BriskClient(self.api_url, self.sign))


@contextmanager
def logging_in() -> Iterator[None]:
    """For what every App may ask. GitHub answers an unknown App with 404, as a wrong address does."""
    try:
        yield
    except Refusal as refusal:
        if refusal.status in (400, 422):  # The request is at fault.
            raise
        raise Refusal(_CURES[401], 401) from refusal
