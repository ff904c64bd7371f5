"""Estimate how likely commits are to contain a defect.

examples:
  kcojit score                  the commits not pushed yet, else the last one
  kcojit score main..feature    every commit of a branch
  kcojit score HEAD~2 --format json
"""

import argparse
import sys
from pathlib import Path

from kcojit.cli.options import add_format_option, print_as
from kcojit.git.commits import resolve_commit, select_commits, unpushed_commits
from kcojit.git.repository import Repository
from kcojit.report import scores as views
from kcojit.risk.model_file import ModelError
from kcojit.risk.scoring import score_commits
from kcojit.risk.store import load_available
from kcojit.settings import load_settings
from kcojit.terminal import columns, wants_colour, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("revisions", nargs="*", metavar="REV | A..B", help="a commit, or a range of them")
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    load_settings(repository.root)  # No setting changes a score, but an invalid file should be reported.
    if arguments.revisions:
        named: list[str] = []
        for revision in arguments.revisions:
            named += select_commits(repository, revision)
        ids = list(dict.fromkeys(named))
    else:
        ids = unpushed_commits(repository) or [resolve_commit(repository, "HEAD")]
    stored = load_available(repository)
    if stored.problems and stored.model is None:
        raise ModelError(stored.problems[0])

    scores = score_commits(repository, ids, stored)
    for warning in scores.warnings:
        warn(warning)
    if not ids and arguments.format != "json":
        warn("that range holds no commits. Name the older end first, as in main..feature.")
        return 0
    print_as(
        arguments.format,
        text=lambda: views.as_text(scores, colour=wants_colour(sys.stdout), width=columns(sys.stdout)),
        markdown=lambda: views.as_markdown(scores),
        json=lambda: views.as_json(scores),
    )
    return 0
