"""Register the GitHub App in your browser, and save its credentials.

Only you can read them. For GitHub Enterprise Server, first set
KCOJIT_GITHUB_API_URL to https://HOST/api/v3.

examples:
  kcojit app create --url https://kcojit.example.com --org my-team
  kcojit app create --url https://kcojit.example.com --no-browser --port 8123
"""

import argparse
import re
import shlex
import webbrowser
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.terminal import printable, warn
from kcojit_server import server_extra_required


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("create",))
    parser.add_argument("--url", required=True, help="where GitHub will reach 'kcojit serve'")
    parser.add_argument("--org", help="the organisation that owns the App (default: your own account)")
    parser.add_argument("--name", help="the App's name, unique on GitHub (default: kcojit-ORG)")
    parser.add_argument(
        "--output",
        metavar="DIR",
        type=Path,
        default=Path("kcojit-app"),
        help="a new folder for the credentials (default: %(default)s)",
    )
    parser.add_argument("--port", type=int, default=0, help="the page's port on loopback (default: any)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(arguments: argparse.Namespace) -> int:
    with server_extra_required():
        from kcojit_server.config import api_url
        from kcojit_server.registration import AppManifest, CredentialFiles, register

    def show(address: str) -> None:
        warn(f"to register the App, open {address}")
        if not arguments.no_browser:
            webbrowser.open(address)

    url = arguments.url.strip().rstrip("/").removesuffix("/webhook")
    if not re.fullmatch(r"https?://[^\s?#]+", url):
        raise KcojitError("--url is not a web address. Give one such as https://kcojit.example.com.")
    name = arguments.name or (f"kcojit-{arguments.org}" if arguments.org else "kcojit")
    application = AppManifest(api_url(), url, name, arguments.org)
    files = CredentialFiles(arguments.output, application.api_url)
    install_url = register(application, arguments.port, show, files.save)
    print("The App is registered. Start it:")
    print(f"  set -a; . {printable(shlex.quote(str(files.variables)))}; set +a; kcojit serve")
    print(f"Then install it: {printable(install_url)}")
    return 0
