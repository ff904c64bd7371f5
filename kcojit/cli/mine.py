"""Write a CSV row for each commit that is not a merge: its time, fourteen metrics and label.

examples:
  kcojit mine --output commits.csv
  kcojit mine v2.0 --output -      to standard output, using no commit after v2.0
"""

import argparse
import csv
import io
from pathlib import Path

from kcojit.cli.options import STANDARD_OUTPUT, add_output_option, add_revision_argument, write_output
from kcojit.git.repository import Repository
from kcojit.history.metrics import CLASSIC_METRICS
from kcojit.history.mining import History, mine
from kcojit.settings import load_settings
from kcojit.terminal import warn
from kcojit.wording import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_revision_argument(parser)
    add_output_option(parser, "CSV")


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    history = mine(repository, arguments.revision, load_settings(repository.root), classic_only=True)
    write_output(arguments.output, _as_csv(history))
    if arguments.output not in STANDARD_OUTPUT:
        commits = count(len(history.rows), "commit")
        buggy = sum(row.fixed_at is not None for row in history.rows)
        warn(f"wrote {commits}, {buggy:,} labelled buggy, to {arguments.output}.")
    return 0


def _as_csv(history: History) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["commit", "time", *CLASSIC_METRICS, "buggy"])
    for row in history.rows:
        is_buggy = row.fixed_at is not None
        writer.writerow([row.id, row.time, *row.metrics.classic().values(), int(is_buggy)])
    return text.getvalue()
