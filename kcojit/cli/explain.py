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

from kcojit.cli.diagnosis_options import diagnoser
from kcojit.cli.options import (
    add_command,
    add_format_option,
    add_output_options,
    attempt,
    command_in,
    print_as,
)
from kcojit.experiments import explain
from kcojit.experiments.ranking import check
from kcojit.git.repository import Repository
from kcojit.report import verdict as views
from kcojit.runners.launch import RunOptions
from kcojit.runners.process import CannotStartError
from kcojit.terminal import wants_colour, warn
from kcojit.traces.working_dir import WorkingDir

_NOT_FOUND = 127  # As a shell answers.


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
    add_output_options(parser)
    add_format_option(parser)
    add_command(parser)


def run(arguments: argparse.Namespace) -> int:
    command = command_in(arguments, "explain")
    working_dir = WorkingDir.current()
    repository = working_dir.repository
    if repository is None and arguments.base:
        repository = Repository.discover(Path.cwd())  # It raises the error that says why there is none.
    base = explain.find_base(repository, arguments.base) if repository else None

    options = RunOptions(
        job=arguments.job, attempt=attempt(), log=sys.stderr.fileno(), timeout=arguments.timeout or None
    )
    try:
        recording, first_run = explain.run_tests(command, arguments.output, options)
    except CannotStartError as error:
        warn(str(error))
        return _NOT_FOUND
    for warning in recording.warnings:
        warn(warning)
    if not recording.files:
        warn(recording.why_empty)

    trace = first_run.trace
    priors = argparse.Namespace(priors="learned", diff=None, no_diff=False, base=arguments.base)
    diagnose = diagnoser(priors, repository, trace)
    if (trace.ids_with("failed") or trace.ids_with("unfinished")) and not recording.interrupted:
        experiments = explain.experiment(
            first_run, base, diagnose, budget=arguments.budget, output=arguments.output, progress=warn
        )
        explain.save_experiments(experiments, trace, arguments.output, options)
        trace = replace(trace, experiments=[experiments])

    checked = check(trace, diagnose)
    print_as(
        arguments.format,
        text=lambda: views.as_text(checked, here=working_dir.way_from_root, colour=wants_colour(sys.stdout)),
        markdown=lambda: views.as_markdown(checked),
        json=lambda: views.as_json(checked),
    )
    return recording.exit_code


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")
    return seconds
