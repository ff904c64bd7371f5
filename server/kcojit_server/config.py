"""The App's settings, credentials and port."""

import os
import re
import shlex
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kcojit.errors import KcojitError
from kcojit.files import write_atomically
from kcojit.github.api import Json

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
        if missing := [name for name in (APP_ID, KEY_FILE, SECRET) if not read_variable(name)]:
            raise KcojitError(
                f"the environment lacks {', '.join(missing)}. 'kcojit app create' saves what is needed."
            )
        if not re.fullmatch(r"[\w.]+", read_variable(APP_ID), re.ASCII):
            raise KcojitError(f"{APP_ID} is not an App's id. Give its number alone, without quotes.")
        return cls(
            read_variable(APP_ID),
            _read_key(Path(read_variable(KEY_FILE))),
            os.fsencode(read_variable(SECRET)),
        )


def read_variable(name: str) -> str:
    """Without the line break that a file of secrets leaves on a value."""
    return os.environ.get(name, "").strip()


def api_url() -> str:
    url = read_variable(API_URL).rstrip("/") or "https://api.github.com"
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise KcojitError(f"{API_URL} is not an API's address. Give one such as https://HOST/api/v3.")
    return url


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


class CredentialFiles:
    """Makes sure of its folder at once, while there is nothing to lose."""

    def __init__(self, folder: Path, api_url: str) -> None:
        self._api_url = api_url
        self.key, self.variables = folder.absolute() / "key.pem", folder.absolute() / "env"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            is_taken = any(path.name != ".gitignore" for path in folder.iterdir())
        except OSError as error:
            raise KcojitError(f"cannot use {folder}: {error.strerror}. Give another --output.") from error
        if is_taken:
            raise KcojitError(f"{folder} is not empty. Move it away, or give another --output.")
        if not (ignore := folder / ".gitignore").exists():
            write_atomically(ignore, b"*\n")

    def save(self, app: Json) -> None:
        values = {
            APP_ID: app["id"],
            KEY_FILE: self.key,
            SECRET: app["webhook_secret"] or "",
            API_URL: self._api_url,
        }
        lines = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
        write_atomically(self.key, app["pem"].encode(), mode=0o600)
        write_atomically(self.variables, lines.encode(errors="surrogateescape"), mode=0o600)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "there is no such address"
        raise KcojitError(f"cannot listen on {host}, port {port}: {reason}. Choose another.") from error


def listener_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
