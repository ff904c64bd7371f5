"""Learn from this repository's history, and keep the model under the git directory.

examples:
  kcojit train              learn from the default branch
  kcojit train v2.0         learn from v2.0, knowing nothing later
  kcojit train --publish    also share the model with everyone who has the hook
"""

import argparse
from pathlib import Path

from kcojit.cli.options import add_format_option, add_revision_argument, print_as
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.report import model as views
from kcojit.risk.store import publish, publishing_remote
from kcojit.risk.training import retrain
from kcojit.settings import load_settings
from kcojit.terminal import busy, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_revision_argument(parser)
    parser.add_argument("--publish", action="store_true", help="push the model to the remote's model ref")
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    settings = load_settings(repository.root)
    remote = publishing_remote(repository) if arguments.publish else None
    history = mine(repository, arguments.revision, settings)
    with busy("Learning"):
        stored = retrain(repository, history, settings)
    if remote and stored.model:
        publish(repository, stored.model, remote, settings.model_ref)
        warn(f"published to {settings.model_ref} on {remote}.")
    summary = views.describe(stored)
    print_as(
        arguments.format,
        text=lambda: summary,
        markdown=lambda: summary,
        json=lambda: {"model": views.as_json(stored)},
    )
    return 0
