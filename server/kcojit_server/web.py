"""The App's HTTP routes: the webhook and the health check."""

import hmac
import json
import logging
from collections.abc import Callable, Mapping

from flask import Flask, request
from flask.typing import ResponseReturnValue

from kcojit.wording import shorten
from kcojit_server.job import Job
from kcojit_server.store import DatabaseError, JobStore

_log = logging.getLogger(__name__)


def create_app(secret: bytes, store: JobStore, health: Callable[[], Mapping[str, bool]]) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.post("/webhook")
    def webhook() -> ResponseReturnValue:
        delivery = shorten(request.headers.get("X-GitHub-Delivery", "none"), 64)
        body = request.get_data()
        if not _is_signed(body, request.headers.get("X-Hub-Signature-256", ""), secret):
            return _reject(delivery, 401, "the signature does not match. Check the webhook's secret.")
        if request.headers.get("X-GitHub-Event") != "workflow_run":
            return {"result": "ignored"}

        try:
            job = _parse_job(delivery, body)
        except (ValueError, RecursionError):
            return _reject(delivery, 400, "the body is not an App's workflow_run event in JSON.")
        if job is None:
            return {"result": "ignored"}

        try:
            result = _queue(store, job)
        except DatabaseError as error:
            _log.error("%s not stored: %s", job, error)
            return {"error": "the job could not be stored."}, 503
        _log.info("%s %s.", job, result)
        return {"result": result, "job": job.id}, 202

    @app.get("/healthz")
    def healthz() -> ResponseReturnValue:
        parts = health()
        return dict(parts), 200 if all(parts.values()) else 503

    return app


def _is_signed(body: bytes, signature: str, secret: bytes) -> bool:
    expected = "sha256=" + hmac.digest(secret, body, "sha256").hex()
    return hmac.compare_digest(signature.encode(), expected.encode())


def _parse_job(delivery: str, body: bytes) -> Job | None:
    """Return the job for a `workflow_run` event, or None if the event needs no work."""
    event = json.loads(body)
    if not isinstance(event, dict) or "action" not in event:
        raise ValueError("there is no action")
    if event["action"] != "completed":
        return None
    job = Job.from_event(delivery, event)
    if event["repository"].get("has_pull_requests") is False:  # GitHub would refuse to list them.
        return None
    # A pull request's run may have uploaded a fork's scores, even if it was cancelled.
    if job.run.has_result or job.run.event == "pull_request":
        return job
    return None


def _queue(store: JobStore, job: Job) -> str:
    if store.add(job):
        return "queued"
    if store.retry(job.id):
        return "revived"
    return "known"


def _reject(delivery: str, status: int, reason: str) -> ResponseReturnValue:
    _log.warning("delivery=%s refused: %s", delivery, reason)
    return {"error": reason}, status
