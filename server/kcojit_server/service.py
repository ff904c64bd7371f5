"""`kcojit serve`: all the parts, in one process, until a signal stops it."""

import logging
import os
import signal
from datetime import UTC, datetime

from waitress.server import create_server

from kcojit.github import MAX_EVENT_BYTES
from kcojit_server.answering import HEAVY_MODULES
from kcojit_server.chores import Chore
from kcojit_server.config import Credentials, api_url
from kcojit_server.database import database_url
from kcojit_server.engine import Engine
from kcojit_server.github_app import GitHubApp
from kcojit_server.listening import address_of, listen
from kcojit_server.logs import start_logging
from kcojit_server.redelivery import Redelivery
from kcojit_server.store import Store
from kcojit_server.turns import Turns
from kcojit_server.web import create_app
from kcojit_server.workers import Workers

_GRACE = 5  # Docker kills after ten seconds.
_log = logging.getLogger(__name__)


def serve(host: str, port: int, worker_count: int) -> None:
    credentials, url = Credentials.from_environment(), database_url()
    app, listener = GitHubApp(api_url(), credentials), listen(host, port)
    os.umask(0o077)  # A SQLite file names private repositories and their branches.
    store, workers = Store(url), Workers(HEAVY_MODULES)
    engine = Engine(url, store)

    def check_workers() -> None:
        workers.run(os.getpid, deadline=30)
        engine.check()

    vital = [Chore("database", engine.keep_watch, 1), Chore("workers", check_workers, 10)]
    chores = [
        *vital,
        Chore("redelivery", Redelivery(app).ask, 5 * 60),
        Chore("pruning", lambda: store.prune(datetime.now(UTC)), 3600),
    ]
    routes = create_app(credentials.secret, store, lambda: {chore.name: chore.is_well for chore in vital})
    server = create_server(
        routes, sockets=[listener], max_request_body_size=MAX_EVENT_BYTES + 1, channel_timeout=30, ident=""
    )
    start_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        workers.start()
        engine.start(Turns(app, workers).take, worker_count)
        for chore in chores:
            chore.start()
        _log.info("listening on %s", address_of(listener))
        server.run()
    finally:
        listener.close()
        for chore in chores:
            chore.stop()
        engine.stop(_GRACE if workers.is_busy else 0)
        workers.stop()
    _log.info("stopped.")
