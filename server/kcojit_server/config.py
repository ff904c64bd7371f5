"""The App's settings and credentials, from the environment, and its listening socket."""

import os
import re
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kcojit.errors import KcojitError

APP_ID = "KCOJIT_APP_ID"
KEY_FILE = "KCOJIT_PRIVATE_KEY_FILE"
SECRET = "KCOJIT_WEBHOOK_SECRET"
API_URL = "KCOJIT_GITHUB_API_URL"
DATABASE_URL = "KCOJIT_DATABASE_URL"

_MAX_KEY_BYTES = 2**16


@dataclass(frozen=True)
class Credentials:
    app_id: str
    key: RSAPrivateKey = field(repr=False)
    secret: bytes = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        missing = [name for name in (APP_ID, KEY_FILE, SECRET) if not read_variable(name)]
        if missing:
            raise KcojitError(
                f"the environment lacks {', '.join(missing)}. 'kcojit app create' saves what is needed."
            )
        app_id = read_variable(APP_ID)
        if not re.fullmatch(r"[\w.]+", app_id, re.ASCII):
            raise KcojitError(f"{APP_ID} is not an App's id. Give its number alone, without quotes.")
        key = _read_key(Path(read_variable(KEY_FILE)))
        return cls(app_id, key, os.fsencode(read_variable(SECRET)))


def read_variable(name: str) -> str:
    """Return an environment variable, without the line break that a secrets file often adds."""
    return os.environ.get(name, "").strip()


def api_url() -> str:
    url = read_variable(API_URL).rstrip("/") or "https://api.github.com"
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise KcojitError(f"{API_URL} is not an API's address. Give one such as https://HOST/api/v3.")
    return url


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "there is no such address"
        raise KcojitError(f"cannot listen on {host}, port {port}: {reason}. Choose another.") from error


def listener_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _read_key(path: Path) -> RSAPrivateKey:
    # No message quotes the variable, which may hold the key itself by mistake.
    hint = "Set it to the path of the App's .pem file."
    try:
        with path.expanduser().open("rb") as file:
            key = load_pem_private_key(file.read(_MAX_KEY_BYTES), password=None)
    except OSError as error:
        raise KcojitError(f"cannot read {KEY_FILE}: {error.strerror}. {hint}") from error
    except (ValueError, TypeError, RuntimeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise KcojitError(f"{KEY_FILE} names no unencrypted RSA key in PEM form. {hint}")
    return key
