"""Rank the files, functions and lines most likely to have broken a traced run.

Changed lines are suspected more. Without --base or --diff, those are this
branch's own changes, committed or not; on the default branch, the changes
that are not pushed yet. Files that a trained model finds fault-prone are
suspected more too, as are functions named like a failing test.

examples:
  kcojit diagnose
  kcojit diagnose --base main --format markdown
  git diff main... | kcojit diagnose downloaded-traces/ --diff -
"""

import argparse
import sys
from pathlib import Path

from kcojit.cli.options import add_format_option, print_as
from kcojit.diagnosis.checkout import PriorOptions, edited_since
from kcojit.errors import KcojitError
from kcojit.experiments.checkout import LocalResult, check_in_checkout
from kcojit.git.diffs import MAX_BYTES, Diff, DiffError, parse_diff
from kcojit.report import verdict as views
from kcojit.terminal import wants_colour, warn
from kcojit.traces import DEFAULT_FOLDER
from kcojit.traces.reading import load_traces
from kcojit.traces.trace import Trace
from kcojit.traces.working_dir import WorkingDir
from kcojit.wording import name_few


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces",
        metavar="TRACE",
        nargs="*",
        type=Path,
        help=f"a file or a folder (default: {DEFAULT_FOLDER})",
    )
    add_prior_options(parser)
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    working_dir = WorkingDir.current()
    paths = arguments.traces or [working_dir.nearest_traces()]
    trace = load_traces(paths, lambda path: warn(f"skipped {path}, which is not a trace."))
    result = check_in_checkout(working_dir.repository, trace, prior_options(arguments, trace))

    edited = edited_since(trace, working_dir.root)
    if edited:
        warn(f"{name_few(edited, 1)} changed after the trace was recorded. Trace again for a current result.")
    print_result(result, arguments.format, working_dir)
    return 0


def print_result(result: LocalResult, format: str, working_dir: WorkingDir, exit_code: int = 0) -> None:
    checked = result.checked
    here, colour = working_dir.relative_path, wants_colour(sys.stdout)
    print_as(
        format,
        text=lambda: views.as_text(
            checked, here=here, colour=colour, hunks=result.hunks, exit_code=exit_code
        ),
        markdown=lambda: views.as_markdown(checked, hunks=result.hunks, exit_code=exit_code),
        json=lambda: views.as_json(checked, exit_code=exit_code),
    )


def add_prior_options(parser: argparse.ArgumentParser) -> None:
    diff = parser.add_mutually_exclusive_group()
    diff.add_argument("--base", metavar="REV", help="suspect what changed since the code forked from REV")
    diff.add_argument("--diff", metavar="FILE", help="suspect what this unified diff changes; - for stdin")
    diff.add_argument("--no-diff", action="store_true", help="suspect changed lines no more than others")
    parser.add_argument(
        "--priors",
        choices=("learned", "uniform"),
        default="learned",
        help="uniform ranks by the test results alone (default: %(default)s)",
    )


def prior_options(arguments: argparse.Namespace, trace: Trace) -> PriorOptions:
    if arguments.priors == "uniform":
        if arguments.diff is not None or arguments.base is not None:
            warn("'--priors uniform' ignores the changes, so only the test results count.")
        return PriorOptions(is_uniform=True)
    if arguments.diff is not None:
        return PriorOptions(diff=_read_diff(arguments.diff, trace))
    return PriorOptions(base=arguments.base, no_diff=arguments.no_diff)


def _read_diff(name: str, trace: Trace) -> Diff:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            files = parse_diff(file.read(MAX_BYTES + 1), trace.files)
    except OSError as error:
        raise KcojitError(f"cannot read {name}: {error.strerror}. Give --diff a unified diff.") from error
    except DiffError as error:
        raise KcojitError(f"{name}: {error}") from error
    if files.keys().isdisjoint(trace.files):
        warn(f"{name} changes no file that the tests ran. Its paths must start at the repository's root.")
    return Diff(files, "the changes in the diff")
