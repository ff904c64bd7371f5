"""Find the commit that introduced the bug which each FIX commit fixes.

examples:
  kcojit origin HEAD
  kcojit origin 1a2b3c4 5d6e7f8 --no-hints --format json
"""

import argparse
from pathlib import Path

from kcojit.cli.options import add_format_option, print_as
from kcojit.git.commits import find_commit, read_commits, resolve_commit
from kcojit.git.repository import Repository
from kcojit.history.mining import find_origins
from kcojit.report import origins as views
from kcojit.settings import load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fixes", nargs="+", metavar="FIX", help="a commit that fixes a bug")
    parser.add_argument("--no-hints", action="store_true", help="ignore causes named in commit messages")
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    fixes = dict.fromkeys(resolve_commit(repository, fix) for fix in arguments.fixes)
    head = find_commit(repository, "HEAD")
    origins = find_origins(
        repository,
        fixes,
        hints=not arguments.no_hints,
        window=load_settings(repository.root).history_window,
        context=[head] if head else [],
    )
    print_as(
        arguments.format,
        text=lambda: views.as_text(origins, _subjects(repository, origins)),
        markdown=lambda: views.as_markdown(origins, _subjects(repository, origins)),
        json=lambda: views.as_json(origins),
    )
    return 0


def _subjects(repository: Repository, origins: views.Origins) -> dict[str, str]:
    mentioned = set(origins).union(*origins.values())
    return {commit.id: commit.subject for commit in read_commits(repository, mentioned)}
