"""List the App's failed jobs, or queue them again.

Run it in the folder of 'kcojit serve', or with the same KCOJIT_DATABASE_URL.

examples:
  kcojit jobs
  kcojit jobs retry 1296269-30433642-1
  kcojit jobs retry --all
"""

import argparse
from contextlib import closing
from typing import TYPE_CHECKING

from kcojit.cli.options import add_format_option, print_as
from kcojit.errors import KcojitError
from kcojit.report.markdown import code, table
from kcojit.terminal import printable
from kcojit.wording import count
from kcojit_server import server_extra_required

if TYPE_CHECKING:
    from kcojit_server.store import FailedJob

_COLUMNS = ("job", "time", "repository", "run", "delivery", "reason")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "retry"), default="list")
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a job to retry")
    parser.add_argument("--all", action="store_true", help="retry every failed job")
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    with server_extra_required():
        from kcojit_server.store import JobStore, existing_database_url

    if (arguments.action == "retry") != bool(arguments.jobs or arguments.all):
        raise KcojitError("to retry, name the jobs: 'kcojit jobs retry JOB...' or 'kcojit jobs retry --all'.")
    with closing(JobStore(existing_database_url())) as store:
        failures = store.failures()
        if arguments.action == "list":
            _print_failures(arguments.format, failures, store.count_unfinished())
            return 0

        failed = {failure.job.id for failure in failures}
        unknown = sorted(set(arguments.jobs) - failed)
        if unknown:
            raise KcojitError(f"{unknown[0]} is not a failed job. 'kcojit jobs' lists those.")
        job_ids = failed if arguments.all else arguments.jobs
        retried = sum(store.retry(job_id) for job_id in job_ids)
    print(f"Queued {count(retried, 'job')} again.")
    return 0


def _print_failures(format: str, failures: list["FailedJob"], unfinished: int) -> None:
    summary = f"{count(len(failures), 'job')} failed, {unfinished:,} waiting or running."
    lines = []
    rows = []
    records = []
    for failure in failures:
        job = failure.job
        cells = (job.id, failure.time.isoformat(), job.repository, job.run.id, job.delivery, failure.reason)
        lines.append(printable(f"{failure.time:%Y-%m-%dT%H:%M:%SZ} {job}: {failure.reason}"))
        rows.append([code(str(cell)) for cell in cells])
        records.append(dict(zip(_COLUMNS, cells, strict=True)))

    print_as(
        format,
        text=lambda: "\n".join([*lines, summary]),
        markdown=lambda: f"{summary}\n\n{table(_COLUMNS, rows)}" if rows else summary,
        json=lambda: {"failed": records, "unfinished": unfinished},
    )
