"""Registering the App with GitHub's manifest flow.

A page on loopback posts the manifest to GitHub. GitHub redirects back with a code, which we exchange for the
App's credentials.
"""

import json
import logging
import queue
import re
import secrets
import shlex
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from flask import Flask, abort, make_response, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.serving import make_server

from kcojit.errors import KcojitError
from kcojit.files import write_atomically
from kcojit.github.api import Json
from kcojit.github.client import Client
from kcojit_server.config import API_URL, APP_ID, KEY_FILE, SECRET, listen, listener_url

# docs/app.md says what each permission is for.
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
        """The page on GitHub that receives the manifest."""
        if self.api_url.endswith("/api/v3"):
            site = self.api_url.removesuffix("/api/v3")
        else:
            site = re.sub(r"(?<=//)api\.", "", self.api_url)
        if self.organisation:
            site += f"/organizations/{quote(self.organisation, safe='')}"
        return f"{site}/settings/apps/new"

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


class CredentialFiles:
    """Saves a new App's credentials. The folder is checked first, since GitHub sends them only once."""

    def __init__(self, folder: Path, api_url: str) -> None:
        self._api_url = api_url
        self.key = folder.absolute() / "key.pem"
        self.variables = folder.absolute() / "env"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            is_taken = any(path.name != ".gitignore" for path in folder.iterdir())
        except OSError as error:
            raise KcojitError(f"cannot use {folder}: {error.strerror}. Give another --output.") from error
        if is_taken:
            raise KcojitError(f"{folder} is not empty. Move it away, or give another --output.")
        ignore = folder / ".gitignore"
        if not ignore.exists():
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


def register(
    application: AppManifest, port: int, show: Callable[[str], None], save: Callable[[Json], None]
) -> str:
    """Register the App, and return the URL that installs it.

    `show` is called with the address of the local page, and `save` with the new App.
    """
    finished = queue.SimpleQueue[str]()
    state = secrets.token_urlsafe()  # Other local users cannot open the form or send a code.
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
