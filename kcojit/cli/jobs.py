"""List the App's failed jobs, or queue them again.

Run it in the folder of 'kcojit serve', or with the same KCOJIT_DATABASE_URL.

examples:
  kcojit jobs
  kcojit jobs retry 1296269-30433642-1
  kcojit jobs retry --all
"""

import argparse
from contextlib import closing

from kcojit.cli.options import add_format_option, print_as
from kcojit.errors import KcojitError
from kcojit.wording import count
from kcojit_server import server_extra_required


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "retry"), default="list")
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a job to retry")
    parser.add_argument("--all", action="store_true", help="retry every failed job")
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    with server_extra_required():
        from kcojit_server import job_views as views
        from kcojit_server.store import JobStore, existing_database_url

    if (arguments.action == "retry") != bool(arguments.jobs or arguments.all):
        raise KcojitError("to retry, name the jobs: 'kcojit jobs retry JOB...' or 'kcojit jobs retry --all'.")
    with closing(JobStore(existing_database_url())) as store:
        failures = store.failures()
        if arguments.action == "list":
            unfinished = store.count_unfinished()
            print_as(
                arguments.format,
                text=lambda: views.as_text(failures, unfinished),
                markdown=lambda: views.as_markdown(failures, unfinished),
                json=lambda: views.as_json(failures, unfinished),
            )
            return 0
        failed = {failure.job.id for failure in failures}
        if unknown := sorted(set(arguments.jobs) - failed):
            raise KcojitError(f"{unknown[0]} is not a failed job. 'kcojit jobs' lists those.")
        retried = sum(map(store.retry, failed if arguments.all else arguments.jobs))
    print(f"Queued {count(retried, 'job')} again.")
    return 0
