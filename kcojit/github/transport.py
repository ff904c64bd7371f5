"""Sending one HTTP request. The client decides on credentials, redirects, paging and retries."""

import os
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, Protocol

_CHUNK_BYTES = 2**16


class Request(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None


class Response(NamedTuple):
    status: int
    reason: str
    headers: Mapping[str, str]  # By their names in lower case.
    chunks: Iterator[bytes]


class Transport(Protocol):
    def send(self, request: Request, timeout: float) -> AbstractContextManager[Response]:
        """Send a request, and follow no redirect. Raises `OSError`, `ValueError` or `HTTPException`."""

    def close(self) -> None:
        """Close the connections that are still open."""


class RequestsTransport:
    """The usual transport. It reuses its connections."""

    def __init__(self) -> None:
        import requests  # The Action imports this module before it installs any package.

        self._session = requests.Session()

    @contextmanager
    def send(self, request: Request, timeout: float) -> Iterator[Response]:
        from requests.exceptions import SSLError

        try:
            response = self._session.request(
                request.method,
                request.url,
                data=request.body,
                headers=dict(request.headers),
                auth=lambda prepared: prepared,  # Or requests would take credentials from ~/.netrc.
                timeout=timeout,
                allow_redirects=False,
                stream=True,
            )
        except SSLError as error:
            raise ssl.SSLError from error
        with response:
            headers = dict(response.headers.lower_items())
            yield Response(
                response.status_code, response.reason, headers, response.iter_content(_CHUNK_BYTES)
            )

    def close(self) -> None:
        self._session.close()


class UrllibTransport:
    """A transport that needs only the standard library."""

    def __init__(self) -> None:
        context = ssl.create_default_context(cafile=os.environ.get("REQUESTS_CA_BUNDLE") or None)
        # urllib's default opener would follow a redirect, and send the token along.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler(context=context))
        self._opener.add_handler(urllib.request.UnknownHandler())

    @contextmanager
    def send(self, request: Request, timeout: float) -> Iterator[Response]:
        prepared = urllib.request.Request(
            request.url, request.body, dict(request.headers), method=request.method
        )
        try:
            response = self._opener.open(prepared, timeout=timeout)
        except urllib.error.URLError as error:
            if isinstance(error.reason, OSError):  # Such as a TLS error or a time-out.
                raise error.reason from None
            raise
        with response:
            headers = {name.lower(): value for name, value in response.headers.items()}
            chunks = iter(lambda: response.read(_CHUNK_BYTES), b"")
            yield Response(response.status, response.reason, headers, chunks)

    def close(self) -> None:
        self._opener.close()
