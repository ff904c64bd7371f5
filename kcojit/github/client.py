"""GitHub's REST API over HTTP: credentials, redirects, paging, errors and retries."""

import io
import itertools
import json
import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

from kcojit import __version__
from kcojit.errors import KcojitError
from kcojit.github.transport import Request, RequestsTransport, Response, Transport
from kcojit.retry import RetryPolicy
from kcojit.wording import shorten

MAX_ATTEMPTS = 5
PAGE_SIZE = 100

_MAX_JSON_BYTES = 64 * 2**20
_MAX_FIRST_DELAY = 60
_MAX_REDIRECTS = 5
_RATE_LIMIT_DELAY = 60.0  # GitHub's docs ask for this delay if a reply gives none.
_REDIRECTS = (301, 302, 303, 307, 308)
_NEXT_PAGE = re.compile(r'<([^>]*)>[^<]*\brel="?next\b')
_JSON = "application/vnd.github+json"
_HEADERS = {"User-Agent": f"kcojit/{__version__}", "X-GitHub-Api-Version": "2022-11-28"}
_BROKEN_REPLY = (OSError, HTTPException, ValueError, RecursionError)
_HINTS = {
    401: "Check that the token is valid.",
    403: "Grant the permissions that docs/action.md or docs/app.md lists.",
}

Result = TypeVar("Result")


class GitHubError(KcojitError):
    """GitHub rejected the request, and a retry would not help."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TransientError(KcojitError):
    """An outage, a time-out or a rate limit. A write may have succeeded despite it."""

    def __init__(self, message: str, retry_after: float = 1, *, is_rate_limit: bool = False) -> None:
        super().__init__(f"{message}. Try again later.")
        self.retry_after = retry_after  # In seconds.
        self.is_rate_limit = is_rate_limit


class TooLargeError(KcojitError):
    """A reply is larger than its reader allows."""


@contextmanager
def ignore_not_found() -> Iterator[None]:
    """Leave the block without an error if GitHub answers 404."""
    try:
        yield
    except GitHubError as error:
        if error.status != 404:
            raise


class _Reply(NamedTuple):
    value: Any
    next_page: str | None


class Client:
    """A client for one thread. Its methods raise `GitHubError` or `TransientError`.

    `token` is called before each request. `retry_budget` is the total number of seconds that the client may
    wait between retries. A job queue gives `quick_retry` instead, and schedules any longer wait itself.
    """

    def __init__(
        self,
        api_url: str,
        token: Callable[[], str] | None,
        *,
        retry_budget: float = 0,
        quick_retry: RetryPolicy | None = None,
        timeout: float = 30,
        transport: Transport | None = None,
    ) -> None:
        self._api_url = api_url.rstrip("/")
        self._token = token
        self._retry_budget = retry_budget
        self._quick_retry = quick_retry
        self._timeout = timeout
        self._transport = transport or RequestsTransport()

    def close(self) -> None:
        self._transport.close()

    def get(self, path: str, **query: str | int) -> Any:
        return self._read(self._url(path, query)).value

    def pages(self, path: str, key: str | None = None, /, **query: str | int) -> Iterator[Any]:
        """Yield the items of a listing, page by page. Some listings keep them under a `key`."""
        url: str | None = self._url(path, {"per_page": PAGE_SIZE, **query})
        while url:
            page, url = self._read(url)
            yield from page[key] if key else page

    def download(self, path: str, limit: int, /, accept: str = _JSON, **query: str | int) -> bytes:
        """Download a file or an archive of at most `limit` bytes."""
        url = self._url(path, query)
        content: bytes = self.retry(lambda: self._request("GET", url, accept=accept, raw_limit=limit)).value
        return content

    def send(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        """Send a write, without retries: only the caller can find out whether a failed one took effect."""
        return self._request(method, self._url(path, {}), body=body).value

    def retry(self, request: Callable[[], Result]) -> Result:
        """Call `request`, which must be safe to repeat, and retry it after transient errors."""
        attempts = itertools.count(1)
        while True:
            try:
                return request()
            except TransientError as error:
                self.back_off(error, next(attempts))

    def back_off(self, error: TransientError, attempt: int) -> None:
        """Sleep before the next attempt, or raise `error` if there is none. Attempts count from 1."""
        if self._quick_retry:
            needs_long_wait = error.is_rate_limit or error.retry_after > 1
            if needs_long_wait or not self._quick_retry.allows_retry(attempt):
                raise error
            time.sleep(self._quick_retry.delay(attempt))
            return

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
        return self.retry(lambda: self._request("GET", url))

    def _request(
        self, method: str, url: str, *, body: object = None, accept: str = _JSON, raw_limit: int | None = None
    ) -> _Reply:
        # Messages name the path alone: a redirect's address is signed, and a library's error may quote it.
        request = f"{method} {urlsplit(url).path}"
        try:
            with self._follow_redirects(method, url, body, accept) as response:
                if response.status >= 300:
                    raise _parse_error(response, request)
                if raw_limit is None:
                    value = json.loads(_read_body(response, _MAX_JSON_BYTES, request) or b"null")
                else:
                    value = _read_body(response, raw_limit, request)
                return _Reply(value, _next_page(response))
        except ssl.SSLError:
            hint = "If a private authority signs the certificate, set REQUESTS_CA_BUNDLE"
            raise TransientError(f"{request} failed with a TLS error. {hint}") from None
        except _BROKEN_REPLY as error:
            raise TransientError(f"{request} got no complete response ({type(error).__name__})") from None

    @contextmanager
    def _follow_redirects(self, method: str, url: str, body: object, accept: str) -> Iterator[Response]:
        """Send a request and follow its redirects. Only the API itself gets the token."""
        content = None if body is None else json.dumps(body).encode()
        is_api = True
        for _ in range(_MAX_REDIRECTS):
            is_api = is_api and url.startswith(f"{self._api_url}/")
            headers = dict(_HEADERS)
            if content:
                headers["Content-Type"] = "application/json"
            if is_api:
                headers["Accept"] = accept
            if is_api and self._token:
                headers["Authorization"] = f"Bearer {self._token()}"

            with self._transport.send(Request(method, url, headers, content), self._timeout) as response:
                if response.status not in _REDIRECTS or "location" not in response.headers:
                    yield response
                    return
            # A 301 or 307 means a renamed repository. A 302 leads to file storage.
            is_api = is_api and response.status != 302
            url = urljoin(url, response.headers["location"])
        raise GitHubError("too many redirects. Check the API's address.", response.status)


def _next_page(response: Response) -> str | None:
    link = _NEXT_PAGE.search(response.headers.get("link", ""))
    return link[1] if link else None


def _read_body(response: Response, limit: int, request: str) -> bytes:
    content = io.BytesIO()
    for chunk in response.chunks:
        content.write(chunk)
        if content.tell() > limit:
            raise TooLargeError(f"the answer to {request} is over the limit of {limit:,} bytes.")
    return content.getvalue()


def _parse_error(response: Response, request: str) -> GitHubError | TransientError:
    """Return the error for an unsuccessful reply to `request`."""
    status = response.status
    reason = _reason(response, request)
    retry_after = _retry_after(response)
    message = f"GitHub answered {request} with {status} ({reason})"

    looks_rate_limited = retry_after is not None or "rate limit" in reason.lower()
    if status == 429 or (status == 403 and looks_rate_limited):
        if retry_after is None:
            retry_after = _RATE_LIMIT_DELAY
        return TransientError(message, retry_after, is_rate_limit=True)
    if status >= 500 or status == 408:
        return TransientError(message, retry_after or 1)
    hint = _HINTS.get(status, "Check that it exists and the token may use it.")
    return GitHubError(f"{message}. {hint}", status)


def _retry_after(response: Response) -> float | None:
    """Return the number of seconds that the reply asks us to wait, if it gives one."""
    seconds = response.headers.get("retry-after", "")
    if seconds.isdecimal():
        return int(seconds)

    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return None


def _reason(response: Response, request: str) -> str:
    try:
        error = json.loads(_read_body(response, _MAX_JSON_BYTES, request))
        return shorten(str(error["message"]), 200)
    except (*_BROKEN_REPLY, LookupError, TypeError, TooLargeError):
        return response.reason or "no reason given"
