"""Run the GitHub App: its webhook, and the workers that handle finished runs.

It needs KCOJIT_APP_ID, KCOJIT_PRIVATE_KEY_FILE and KCOJIT_WEBHOOK_SECRET,
which 'kcojit app create' saves. Jobs are kept in kcojit-jobs.sqlite, or where
KCOJIT_DATABASE_URL says.

examples:
  set -a; . kcojit-app/env; set +a; kcojit serve
  kcojit serve --host 0.0.0.0 --port 8080 --workers 8
"""

import argparse

from kcojit.errors import KcojitError
from kcojit_server import server_extra_required


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument(
        "--port", type=int, default=8000, help="the port; 0 picks a free one (default: %(default)s)"
    )
    parser.add_argument(
        "--workers", metavar="N", type=int, default=4, help="jobs to run at once (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.workers < 1:
        raise KcojitError("without a worker, no job would run. Give --workers 1 or more.")
    with server_extra_required():
        from kcojit_server.service import serve
    serve(arguments.host, arguments.port, arguments.workers)
    return 0
