"""Asking for the deliveries that never reached us. GitHub does not send them again by itself."""

import logging
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import takewhile

from kcojit.github.client import Client
from kcojit.github.faults import Refusal
from kcojit.github.records import Json
from kcojit_server.github_app import GitHubApp, logging_in

_DELIVERIES = "/app/hook/deliveries"
_KEPT_BY_GITHUB = timedelta(days=7)  # On Enterprise Server. GitHub.com keeps three.
_OVERLAP = timedelta(minutes=10)  # A delivery may be listed late.
_PATIENCE = 600
_HOPELESS = (400, 413)  # The same body would get the same answer.
_log = logging.getLogger(__name__)


class Redelivery:
    def __init__(self, app: GitHubApp) -> None:
        self._app = app
        self._since = datetime.now(UTC) - _KEPT_BY_GITHUB

    def ask(self) -> None:
        """One that fails again is listed as a new delivery, so the next round need not look back."""
        began = datetime.now(UTC)
        with logging_in(), closing(Client(self._app.api_url, self._app.sign, patience=_PATIENCE)) as client:
            for delivery in _missed(takewhile(self._is_recent, client.pages(_DELIVERIES))):
                try:
                    client.persist(partial(client.send, "POST", f"{_DELIVERIES}/{delivery['id']}/attempts"))
                    _log.info("delivery=%s was missed, and is asked for again.", delivery["guid"])
                except Refusal as refusal:
                    _log.warning("delivery=%s cannot be sent again: %s", delivery["guid"], refusal)
        self._since = began - _OVERLAP

    def _is_recent(self, delivery: Json) -> bool:
        return datetime.fromisoformat(delivery["delivered_at"]) >= self._since


def _missed(newest_first: Iterable[Json]) -> list[Json]:
    missed: dict[str, Json] = {}
    settled = set()
    for delivery in newest_first:
        guid, status = delivery["guid"], delivery["status_code"]
        if (delivery["event"], delivery["action"]) != ("workflow_run", "completed"):
            continue
        if 200 <= status < 300 or status in _HOPELESS:
            missed.pop(guid, None)
            if delivery["redelivery"]:  # Nothing comes before a first delivery.
                settled.add(guid)
        elif guid not in settled:
            missed.setdefault(guid, delivery)
    return list(missed.values())
