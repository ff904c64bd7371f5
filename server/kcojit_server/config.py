"""The App's settings, read once from the environment."""

import os
import re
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
        if missing := [name for name in (APP_ID, KEY_FILE, SECRET) if not variable(name)]:
            raise KcojitError(
                f"the environment lacks {', '.join(missing)}. 'kcojit app create' saves what is needed."
            )
        if not re.fullmatch(r"[\w.]+", variable(APP_ID), re.ASCII):
            raise KcojitError(f"{APP_ID} is not an App's id. Give its number alone, without quotes.")
        return cls(variable(APP_ID), _read_key(Path(variable(KEY_FILE))), os.fsencode(variable(SECRET)))


def variable(name: str) -> str:
    """Without the line break that a file of secrets leaves on a value."""
    return os.environ.get(name, "").strip()


def api_url() -> str:
    url = variable(API_URL).rstrip("/") or "https://api.github.com"
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise KcojitError(f"{API_URL} is not an API's address. Give one such as https://HOST/api/v3.")
    return url


def _read_key(path: Path) -> RSAPrivateKey:
    # No message quotes the variable, which may hold the key itself by mistake.
    cure = "Set it to the path of the App's .pem file."
    try:
        with path.expanduser().open("rb") as file:
            key = load_pem_private_key(file.read(_MAX_KEY_BYTES), password=None)
    except OSError as error:
        raise KcojitError(f"cannot read {KEY_FILE}: {error.strerror}. {cure}") from error
    except (ValueError, TypeError, RuntimeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise KcojitError(f"{KEY_FILE} names no unencrypted RSA key in PEM form. {cure}")
    return key
