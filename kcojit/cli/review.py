"""Review the current branch as one pull request, and print what the risk comment would say.

examples:
  kcojit review                        against the branch that this one will be merged into
  kcojit review --coverage lcov.info   also list the changed lines that no test ran
  kcojit review --base main --format json
"""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from kcojit.cli.options import add_format_option, print_as
from kcojit.errors import KcojitError
from kcojit.git.commits import default_base, read_commits, read_history, remotes, resolve_commit
from kcojit.git.repository import DEEPEN, Repository
from kcojit.report.model import describe
from kcojit.report.risk_comment import Links, RiskView
from kcojit.report.risk_text import as_text
from kcojit.review.branch import Reviewer, settings_at
from kcojit.review.result import as_json
from kcojit.risk.model_file import ModelError
from kcojit.risk.store import load_available
from kcojit.settings import Settings, load_settings
from kcojit.terminal import wants_colour, warn
from kcojit.traces import DEFAULT_FOLDER

# An address for HTTP or SSH. A user's name and password are not captured.
_REMOTE_URL = re.compile(
    r"(?:(https?)://(?:[^/]*@)?([\w.:-]+)/|(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/]))([\w./~-]+?)(?:\.git)?/?"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REV", help="default: the branch that this one will be merged into")
    parser.add_argument(
        "--coverage",
        metavar="FILE",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        help="LCOV, Cobertura XML, coverage.py's JSON or data file, a Go profile, JaCoCo XML, Istanbul JSON "
        f"or a trace (default: {DEFAULT_FOLDER}, if it exists)",
    )
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    head = resolve_commit(repository, "HEAD")
    base_name = arguments.base or default_base(repository)
    if base_name is None:
        raise KcojitError(f"this branch shares no history with the default branch. Give --base. {DEEPEN}")
    base = resolve_commit(repository, base_name)
    stored = load_available(repository)
    if stored.problems and stored.model is None:
        raise ModelError(stored.problems[0])

    reviewer = Reviewer(
        repository,
        stored,
        _settings(repository, base),
        describe_model=describe,
        warn=warn,
        checkout=repository,
        coverage=arguments.coverage or _default_traces(repository),
        needs_coverage=bool(arguments.coverage),
    )
    commits = read_history(repository, [head], excluding=[base])
    first = (commits or read_commits(repository, [head]))[0]
    result = reviewer.review(base, head, title=first.subject)
    if not commits:
        warn(f"this branch adds no commits to {base_name}. Commit your work, or give another --base.")

    url = _web_address(repository)
    links = Links(url, f"{url}/compare/{base}...{head}") if url else Links()
    print_as(
        arguments.format,
        text=lambda: as_text(result, colour=wants_colour(sys.stdout)),
        markdown=RiskView(result, links).comment,
        json=lambda: as_json(result),
    )
    return 0


def _settings(repository: Repository, base: str) -> Settings:
    """Return the checkout's settings. A branch cannot stop a path from being watched, or hide a comment."""
    own = load_settings(repository.root)
    try:
        of_base = settings_at(repository, base)
    except KcojitError as error:
        warn(f"the base's settings are ignored: {error}")
        return own
    return replace(
        own, watch=[*of_base.watch, *own.watch], risk_comment=of_base.risk_comment or own.risk_comment
    )


def _default_traces(repository: Repository) -> list[Path]:
    for folder in (Path(DEFAULT_FOLDER), repository.root / DEFAULT_FOLDER):
        if any(folder.glob("*.json*")):
            return [folder]
    return []


def _web_address(repository: Repository) -> str | None:
    for remote in remotes(repository)[:1]:
        url = _REMOTE_URL.fullmatch(repository.config.get(f"remote.{remote}.url", [""])[-1])
        if url:
            return f"{url[1] or 'https'}://{url[2] or url[3]}/{url[4]}"
    return None
