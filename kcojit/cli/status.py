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
    health = read_status(Repository.discover(Path.cwd()))
    print_as(
        arguments.format,
        text=lambda: views.as_text(health, colour=wants_colour(sys.stdout)),
        markdown=lambda: views.as_markdown(health),
        json=lambda: views.as_json(health),
    )
    return 1 if health.faults else 0
