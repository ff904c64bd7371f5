"""Run the tests and, if some fail, find the cause by experiment.

The failing tests run again in a scratch copy, with parts of your change undone.
Your checkout is never modified. The tests' output goes to standard error, the
result to standard output, and the exit code is that of the command.

examples:
  kcojit explain -- pytest
  kcojit explain --base origin/release --budget 60 -- npm test
  kcojit explain --timeout 120 -- make test      for a suite that hangs
"""

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path

from kcojit.cli.diagnose import print_result
from kcojit.cli.options import (
    add_format_option,
    add_test_command,
    add_trace_options,
    read_test_command,
    run_attempt,
)
from kcojit.cli.trace import NOT_FOUND, warn_about
from kcojit.diagnosis.checkout import PriorOptions, diagnose_checkout
from kcojit.errors import KcojitError
from kcojit.experiments import explain
from kcojit.experiments.checkout import check_in_checkout
from kcojit.git.repository import Repository
from kcojit.runners.launch import RunOptions
from kcojit.runners.process import CannotStartError
from kcojit.terminal import warn
from kcojit.traces.working_dir import WorkingDir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "kcojit explain [OPTION ...] -- COMMAND ..."
    parser.add_argument("--base", metavar="REV", help="compare with where the code forked from REV")
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        type=_seconds,
        default=explain.DEFAULT_BUDGET_SECONDS,
        help="the most time for experiments (default: %(default)s)",
    )
    parser.add_argument("--timeout", metavar="SECONDS", type=_seconds, help="stop a first run that hangs")
    add_trace_options(parser)
    add_format_option(parser)
    add_test_command(parser)


def run(arguments: argparse.Namespace) -> int:
    command = read_test_command(arguments, "explain")
    working_dir = WorkingDir.current()
    repository = working_dir.repository
    if repository is None and arguments.base:
        repository = Repository.discover(Path.cwd())  # It raises the error that says why there is none.
    base = explain.find_base(repository, arguments.base) if repository else None

    options = RunOptions(
        job=arguments.job, attempt=run_attempt(), log=sys.stderr.fileno(), timeout=arguments.timeout or None
    )
    try:
        recording, first_run = explain.run_tests(command, arguments.output, options)
    except CannotStartError as error:
        warn(str(error))
        return NOT_FOUND
    warn_about(recording)

    trace = first_run.trace
    try:
        if trace.failures and not recording.interrupted:
            experiments = explain.experiment(
                first_run,
                base,
                lambda trace: diagnose_checkout(repository, trace, arguments.base),
                budget=arguments.budget,
                output=arguments.output,
                progress=warn,
            )
            trace = replace(trace, experiments=[experiments])
            explain.save_experiments(experiments, trace, arguments.output, options)
        priors = PriorOptions(base=arguments.base, no_diff=not trace.failures)
        result = check_in_checkout(repository, trace, priors)
        print_result(result, arguments.format, working_dir, recording.exit_code)
    except (KcojitError, OSError) as error:  # The exit code stays the tests' own.
        warn(str(error))
    return recording.exit_code


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")
    return seconds
