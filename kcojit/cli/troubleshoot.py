"""Run tests until one fails, then only those that best separate the suspects.

An earlier trace of the whole suite, from `kcojit trace`, shows what each test
runs. That trace is not modified.

example:
  kcojit troubleshoot -- pytest
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from kcojit.cli.diagnose import add_prior_options, prior_options
from kcojit.cli.options import add_format_option, add_test_command, print_as, read_test_command
from kcojit.diagnosis.checkout import make_diagnoser
from kcojit.diagnosis.planner import troubleshoot, with_unrun
from kcojit.errors import KcojitError
from kcojit.report.troubleshooting import as_json, as_markdown, as_text
from kcojit.runners.planned_tests import PlannedTests
from kcojit.terminal import wants_colour, warn
from kcojit.traces import DEFAULT_FOLDER
from kcojit.traces.reading import load_traces
from kcojit.traces.trace import Trace
from kcojit.traces.working_dir import WorkingDir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "kcojit troubleshoot [OPTION ...] -- COMMAND ..."
    parser.add_argument(
        "--trace", type=Path, help=f"the earlier trace, a file or a folder (default: {DEFAULT_FOLDER})"
    )
    parser.add_argument(
        "--until",
        choices=("file", "function"),
        default="file",
        help="what must be more than 70%% likely (default: %(default)s)",
    )
    parser.add_argument(
        "--max-tests",
        metavar="N",
        type=int,
        default=30,
        help="the most tests to run after the first failure (default: %(default)s)",
    )
    add_prior_options(parser)
    add_format_option(parser)
    add_test_command(parser)


def run(arguments: argparse.Namespace) -> int:
    runner = PlannedTests(read_test_command(arguments, "troubleshoot"))
    if arguments.max_tests < 0:
        raise KcojitError("--max-tests is below zero. Give it a number of tests.")
    working_dir = WorkingDir.current()
    earlier = _earlier_trace(arguments.trace, working_dir)
    if earlier:
        failed = [test.id for test in earlier.tests if test.outcome == "failed"]
        trace = with_unrun(runner.until_failure(first=failed), earlier)
    else:
        trace = runner.everything()

    def run_first(ids: Sequence[str]) -> Trace:
        new_trace = runner.first_of(ids)
        for test in new_trace.tests:
            warn(f"{test.outcome}: {test.id}")
        return new_trace

    diagnose = make_diagnoser(working_dir.repository, trace, prior_options(arguments, trace))
    goal = arguments.until
    search = troubleshoot(trace, diagnose, run_first, max_tests=arguments.max_tests, goal=goal)

    print_as(
        arguments.format,
        text=lambda: as_text(search, goal, here=working_dir.relative_path, colour=wants_colour(sys.stdout)),
        markdown=lambda: as_markdown(search, goal),
        json=lambda: as_json(search, goal),
    )
    return 0


def _earlier_trace(path: Path | None, working_dir: WorkingDir) -> Trace | None:
    try:
        return load_traces([path or working_dir.nearest_traces()], on_other_file=lambda _: None)
    except KcojitError as error:
        if path:
            raise
        warn(f"{error} Until then, every test of the command runs.")
        return None
