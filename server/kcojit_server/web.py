"""The routes."""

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
        delivery, body = shorten(request.headers.get("X-GitHub-Delivery", "none"), 64), request.get_data()
        if not _is_signed(body, request.headers.get("X-Hub-Signature-256", ""), secret):
            return _refuse(delivery, 401, "the signature does not match. Check the webhook's secret.")
        try:
            job = _job_of(delivery, body) if request.headers.get("X-GitHub-Event") == "workflow_run" else None
        except (ValueError, RecursionError):
            return _refuse(delivery, 400, "the body is not an App's workflow_run event in JSON.")
        if job is None:
            return {"result": "ignored"}
        try:
            result = "queued" if store.add(job) else "revived" if store.retry(job.id) else "known"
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
    return hmac.compare_digest(
        signature.encode(), f"sha256={hmac.digest(secret, body, 'sha256').hex()}".encode()
    )


def _job_of(delivery: str, body: bytes) -> Job | None:
    event = json.loads(body)
    if not isinstance(event, dict) or "action" not in event:
        raise ValueError("there is no action")
    if event["action"] != "completed":
        return None
    job = Job.from_event(delivery, event)
    if event["repository"].get("has_pull_requests") is False:  # Asking for them would be refused.
        return None
    # A pull request's run may have left a fork's scores, however it ended.
    return job if job.run.has_result or job.run.event == "pull_request" else None


def _refuse(delivery: str, status: int, reason: str) -> ResponseReturnValue:
    _log.warning("delivery=%s refused: %s", delivery, reason)
    return {"error": reason}, status
