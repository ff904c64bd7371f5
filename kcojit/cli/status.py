"""Show the hook, the model and the workflows, and each problem with its fix.

Scores a commit as the hook would, to check that it can. Exits with 1 if something is broken.

examples:
  kcojit status
  kcojit status --format json
"""

import argparse
import dataclasses
import sys
from pathlib import Path

from kcojit.cli.options import add_format_option, print_as
from kcojit.git.repository import Repository
from kcojit.hook.status import read_status
from kcojit.report import status as views
from kcojit.terminal import wants_colour
from kcojit.workflows.checks import check_workflows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    status = read_status(repository)
    workflows = check_workflows(repository)
    status = dataclasses.replace(
        status, problems=status.problems + workflows.problems, advice=status.advice + workflows.advice
    )
    print_as(
        arguments.format,
        text=lambda: views.as_text(status, workflows, colour=wants_colour(sys.stdout)),
        markdown=lambda: views.as_markdown(status, workflows),
        json=lambda: views.as_json(status, workflows),
    )
    return 1 if status.problems else 0
