"""Registering the App by GitHub's manifest flow: a page on loopback, a visit to GitHub, and a code."""

import json
import logging
import queue
import re
import secrets
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import quote

from flask import Flask, abort, make_response, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.serving import make_server

from kcojit.errors import KcojitError
from kcojit.github.api import Json
from kcojit.github.client import Client
from kcojit_server.config import listen, listener_url

# Runs and their artifacts; the settings, the model and the diff; comments.
PERMISSIONS = {"actions": "read", "contents": "read", "metadata": "read", "pull_requests": "write"}
_LOOPBACK = "127.0.0.1"
_MAX_WAIT_SECONDS = 3600  # GitHub allows no longer.


@dataclass(frozen=True)
class AppManifest:
    api_url: str
    service_url: str
    name: str
    organisation: str | None

    @property
    def form_url(self) -> str:
        api = self.api_url
        site = api.removesuffix("/api/v3") if api.endswith("/api/v3") else re.sub(r"(?<=//)api\.", "", api)
        owner = f"/organizations/{quote(self.organisation, safe='')}" if self.organisation else ""
        return f"{site}{owner}/settings/apps/new"

    def manifest(self, redirect_url: str) -> Json:
        return {
            "name": self.name,
            "description": "When CI goes red, says where the defect is.",
            "url": self.service_url,
            "hook_attributes": {"url": f"{self.service_url}/webhook"},
            "redirect_url": redirect_url,
            "public": False,
            "default_permissions": PERMISSIONS,
            "default_events": ["workflow_run"],
        }


def register(
    application: AppManifest, port: int, show: Callable[[str], None], save: Callable[[Json], None]
) -> str:
    """`show` gets the page's address and `save` the new App. Returns where to install it."""
    finished = queue.SimpleQueue[str]()
    state = secrets.token_urlsafe()  # Only who was shown the address can see the form, or bring a code.
    with listen(_LOOPBACK, port) as listener:
        address = listener_url(listener)
        pages = _pages(application, address, state, save, finished.put)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)  # It would log the code.
        server = make_server(_LOOPBACK, port, pages, threaded=True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        show(f"{address}/?state={state}")
        return finished.get(timeout=_MAX_WAIT_SECONDS)
    except queue.Empty:
        raise KcojitError("no App was registered within an hour. Run the command again.") from None
    finally:
        server.shutdown()


def _pages(
    application: AppManifest,
    address: str,
    state: str,
    save: Callable[[Json], None],
    finish: Callable[[str], None],
) -> Flask:
    pages = Flask(__name__, static_folder=None)

    @pages.before_request
    def check_state() -> None:
        if not secrets.compare_digest(request.args.get("state", "").encode(), state.encode()):
            abort(403, "Open the address that 'kcojit app create' printed.")

    @pages.get("/")
    def form() -> ResponseReturnValue:
        manifest = application.manifest(f"{address}/created")
        action = f"{application.form_url}?state={state}"
        return render_template("form.html", action=action, manifest=manifest, text=json.dumps(manifest))

    @pages.get("/created")
    def created() -> ResponseReturnValue:
        code = quote(request.args["code"], safe="")
        try:
            with closing(Client(application.api_url, token=None)) as client:
                app = client.send("POST", f"/app-manifests/{code}/conversions")
            save(app)
        except KcojitError as error:
            return render_template("failed.html", reason=error), 502
        install_url = f"{app['html_url']}/installations/new"
        response = make_response(render_template("created.html", name=app["name"], install_url=install_url))
        response.call_on_close(lambda: finish(install_url))
        return response

    return pages
