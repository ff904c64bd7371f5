"""Set up this repository's GitHub workflows for the risk comment and the diagnosis comment.

Adds an 'explain' step after each step that runs tests on pull requests, and writes kcojit's own workflows.
In your files it only adds lines. It commits nothing, and a second run changes nothing.

examples:
  kcojit init --dry-run
  kcojit init --action my-org/kcojit@v0.3.0
"""

import argparse
import sys
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.files import write_user_file
from kcojit.git.repository import Repository
from kcojit.report import init as views
from kcojit.terminal import warn
from kcojit.workflows.plan import make_plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--action",
        metavar="OWNER/REPO@REF",
        help="where the Action is (default: as in your workflows, or where kcojit was installed from)",
    )
    parser.add_argument(
        "--app", action="store_true", help="write no diagnose workflow, because the GitHub App does its work"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the diff, and change nothing")


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    if repository.root == repository.git_dir:
        raise KcojitError("a bare repository has no files to edit. Run 'kcojit init' in a clone.")
    plan = make_plan(repository, arguments.action, has_app=arguments.app)
    for warning in plan.warnings:
        warn(warning)

    if arguments.dry_run:
        sys.stdout.buffer.write(views.as_diff(plan))
        sys.stdout.buffer.flush()
        print(views.as_text(plan, is_dry_run=True), file=sys.stderr)
        return 0
    for change in plan.changes.values():
        write_user_file(repository.root / change.path, change.after.encode())
    print(views.as_text(plan, is_dry_run=False, is_at_root=Path.cwd() == repository.root))
    return 0
