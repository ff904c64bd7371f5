"""Where the jobs are kept."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from dbos import error as dbos_error

from kcojit.errors import KcojitError
from kcojit_server.config import DATABASE_URL, variable

_DEFAULT = "sqlite:///kcojit-jobs.sqlite"
_CONNECT_TIMEOUT = "5"


class DatabaseFault(KcojitError):
    """The database is out of reach, or refuses."""


def database_url() -> str:
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(variable(DATABASE_URL) or _DEFAULT)
        kind, name = url.get_backend_name(), url.database
        if kind == "sqlite" and name and name != ":memory:":
            return f"sqlite:///{Path(name).absolute()}"
        if kind in ("postgres", "postgresql") and name:
            if "@" in f"{url.host}{name}":  # The rest of a password, which an error would quote.
                raise KcojitError(f"{DATABASE_URL} has an @ in its password. Write that one as %40.")
            query = {"connect_timeout": _CONNECT_TIMEOUT, **url.query}
            return url.set(drivername="postgresql+psycopg", query=query).render_as_string(hide_password=False)
    # The value is not quoted, since it may hold a password.
    raise KcojitError(
        f"{DATABASE_URL} names no lasting database. Give postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE."
    )


def existing_database_url() -> str:
    url = database_url()
    if (file := sqlite_file(url)) and not file.exists():
        raise KcojitError(f"there is no {file}. Run this where 'kcojit serve' runs, or set {DATABASE_URL}.")
    return url


def sqlite_file(url: str) -> Path | None:
    return Path(url.removeprefix("sqlite:///")) if url.startswith("sqlite") else None


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, dbos_error.DBOSException) as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise DatabaseFault(f"cannot use the job database: {reason}. Check {DATABASE_URL}.") from error
