"""GitHub's REST API over HTTP: credentials, redirects, paging, errors and retries."""

import io
import itertools
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

import requests

from kcojit import __version__
from kcojit.errors import KcojitError
from kcojit.retry import RetryPolicy
from kcojit.wording import shorten

_RATE_LIMIT_PAUSE = 60.0  # What GitHub asks for when it names no time.
_HINTS = {
    401: "Check that the token is valid.",
    403: "Grant the permissions that docs/action.md or docs/app.md lists.",
}


class GitHubError(KcojitError):
    """GitHub said no, and would say so again."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TransientError(KcojitError):
    """An outage, a time-out or a rate limit. A write that ends so may still have happened."""

    def __init__(self, message: str, retry_after: float = 1, *, is_rate_limit: bool = False) -> None:
        super().__init__(f"{message}. Try again later.")
        self.retry_after = retry_after  # In seconds.
        self.is_rate_limit = is_rate_limit


class TooLargeError(KcojitError):
    """A reply is past the size that its reader allows."""


@contextmanager
def ignore_not_found() -> Iterator[None]:
    """Go on after the block if what it asks for does not exist."""
    try:
        yield
    except GitHubError as error:
        if error.status != 404:
            raise


def _parse_error(response: requests.Response, request: str) -> GitHubError | TransientError:
    """What an unsuccessful reply to `request` means."""
    status, reason = response.status_code, _reason(response)
    message = f"GitHub answered {request} with {status} ({reason})"
    wait = _advised_wait(response)
    if status == 429 or (status == 403 and (wait is not None or "rate limit" in reason.lower())):
        return TransientError(message, _RATE_LIMIT_PAUSE if wait is None else wait, is_rate_limit=True)
    if status >= 500 or status == 408:
        return TransientError(message, wait or 1)
    return GitHubError(
        f"{message}. {_HINTS.get(status, 'Check that it exists and the token may use it.')}", status
    )


def _advised_wait(response: requests.Response) -> float | None:
    headers = response.headers
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return int(seconds)
    if (
        headers.get("x-ratelimit-remaining") == "0"
        and (reset := headers.get("x-ratelimit-reset", "")).isdecimal()
    ):
        return max(int(reset) - time.time(), 0) + 1
    return None


def _reason(response: requests.Response) -> str:
    try:
        return shorten(str(response.json()["message"]), 200)
    except (ValueError, LookupError, TypeError, requests.RequestException):
        return response.reason or "no reason given"


MAX_ATTEMPTS = 5
PAGE_SIZE = 100
_MAX_JSON_BYTES = 64 * 2**20
_MAX_FIRST_DELAY = 60
_MAX_REDIRECTS = 5
_JSON = "application/vnd.github+json"

Result = TypeVar("Result")


class _Reply(NamedTuple):
    value: Any
    next_page: str | None


class Client:
    """Failures are a `GitHubError` or a `TransientError`. One thread at a time may use a client.

    `token`, if any, is asked before each request. `retry_budget` is the seconds that it may sleep in all
    its life; with none, it raises the first passing error, for a job queue to schedule.
    """

    def __init__(
        self, api_url: str, token: Callable[[], str] | None, *, retry_budget: float = 0, timeout: float = 30
    ) -> None:
        self._api_url = api_url.rstrip("/")
        self._token = token
        self._retry_budget = retry_budget
        self._timeout = timeout
        self._session = requests.Session()
        self._session.headers.update(
            {"User-Agent": f"kcojit/{__version__}", "X-GitHub-Api-Version": "2022-11-28"}
        )

    def close(self) -> None:
        self._session.close()

    def get(self, path: str, **query: str | int) -> Any:
        return self._read(self._url(path, query)).value

    def pages(self, path: str, key: str | None = None, /, **query: str | int) -> Iterator[Any]:
        """The items of a listing, fetched as they are needed. Some listings keep them under a `key`."""
        url: str | None = self._url(path, {"per_page": PAGE_SIZE, **query})
        while url:
            page, url = self._read(url)
            yield from page[key] if key else page

    def download(self, path: str, limit: int, /, accept: str = _JSON, **query: str | int) -> bytes:
        """A file or an archive of at most `limit` bytes."""
        url = self._url(path, query)
        content: bytes = self.retry(lambda: self._exchange("GET", url, accept=accept, raw_limit=limit)).value
        return content

    def send(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        """A write. It is tried once: only the caller can find out whether a failed one took effect."""
        return self._exchange(method, self._url(path, {}), body=body).value

    def retry(self, request: Callable[[], Result]) -> Result:
        """Repeat a harmless `request` through passing faults."""
        attempts = itertools.count(1)
        while True:
            try:
                return request()
            except TransientError as error:
                self.back_off(error, next(attempts))

    def back_off(self, error: TransientError, attempt: int) -> None:
        """Sleep until another attempt is due, or raise `error` if none is. Attempts count from 1."""
        # GitHub asks for growing waits if a rate limit persists, so they start from the one that it named.
        first_delay = min(max(error.retry_after, 1), _MAX_FIRST_DELAY)
        policy = RetryPolicy(first_delay, max_attempts=MAX_ATTEMPTS)
        seconds = policy.delay(attempt, error.retry_after)
        if not policy.allows_retry(attempt) or seconds > self._retry_budget:
            raise error
        self._retry_budget -= seconds
        time.sleep(seconds)

    def _url(self, path: str, query: Mapping[str, str | int]) -> str:
        return f"{self._api_url}{path}?{urlencode(query)}".removesuffix("?")

    def _read(self, url: str) -> _Reply:
        return self.retry(lambda: self._exchange("GET", url))

    def _exchange(
        self, method: str, url: str, *, body: object = None, accept: str = _JSON, raw_limit: int | None = None
    ) -> _Reply:
        # Messages name the path alone: a redirect's address is signed, and a library's error may quote it.
        request = f"{method} {urlsplit(url).path}"
        try:
            with self._follow(method, url, body, accept) as response:
                if response.status_code >= 300:
                    raise _parse_error(response, request)
                content = _content(response, _MAX_JSON_BYTES if raw_limit is None else raw_limit, request)
                value = json.loads(content or b"null") if raw_limit is None else content
                return _Reply(value, response.links.get("next", {}).get("url"))
        except requests.exceptions.SSLError:
            hint = "If a private authority signs its certificate, name that in REQUESTS_CA_BUNDLE"
            raise TransientError(f"{request} got no trusted connection. {hint}") from None
        except (requests.RequestException, ValueError, RecursionError) as error:
            raise TransientError(f"{request} got no whole answer ({type(error).__name__})") from None

    def _follow(self, method: str, url: str, body: object, accept: str) -> requests.Response:
        """The token goes to the API alone. A 301 or 307 is a renamed repository, a 302 leads to storage."""
        is_api = True
        for _ in range(_MAX_REDIRECTS):
            is_api = is_api and url.startswith(f"{self._api_url}/")
            headers = {"Accept": accept} if is_api else {}
            if is_api and self._token:
                headers["Authorization"] = f"Bearer {self._token()}"
            response = self._session.request(
                method,
                url,
                json=body,
                headers=headers,
                auth=lambda prepared: prepared,  # Or requests would take credentials from ~/.netrc.
                timeout=self._timeout,
                allow_redirects=False,
                stream=True,
            )
            if not response.is_redirect:
                return response
            response.close()
            is_api = is_api and response.status_code != 302
            url = urljoin(url, response.headers["location"])
        raise GitHubError("GitHub redirects in a circle. Check the API's address.", response.status_code)


def _content(response: requests.Response, limit: int, request: str) -> bytes:
    content = io.BytesIO()
    for chunk in response.iter_content(2**16):
        content.write(chunk)
        if content.tell() > limit:
            raise TooLargeError(f"the answer to {request} is over the limit of {limit:,} bytes.")
    return content.getvalue()
