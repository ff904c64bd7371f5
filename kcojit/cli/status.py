"""Show the hook and the model, and each problem with its fix.

Scores a commit as the hook would, to check that it can. Exits with 1 if something is broken.

examples:
  kcojit status
  kcojit status --format json
"""

import argparse
import sys
from pathlib import Path

from kcojit.cli.options import add_format_option, print_as
from kcojit.git.repository import Repository
from kcojit.hook.status import read_status
from kcojit.report import status as views
from kcojit.terminal import wants_colour


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    status = read_status(Repository.discover(Path.cwd()))
    print_as(
        arguments.format,
        text=lambda: views.as_text(status, colour=wants_colour(sys.stdout)),
        markdown=lambda: views.as_markdown(status),
        json=lambda: views.as_json(status),
    )
    return 1 if status.problems else 0
