"""Run tests, recording the outcome of each and the lines that it runs.

The command's output and exit code stay as they were. Its environment does
not need kcojit.

examples:
  kcojit trace -- pytest tests/
  kcojit trace -- python manage.py test --parallel
  kcojit trace --job shard-1 -- tox -e py312
"""

import argparse

from kcojit.cli.options import (
    add_test_command,
    add_trace_options,
    diagnose_hint,
    read_test_command,
    run_attempt,
)
from kcojit.runners.launch import Recording, RunOptions, record
from kcojit.runners.process import CannotStartError
from kcojit.terminal import warn

NOT_FOUND = 127  # The exit code that a shell gives for a missing command.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "kcojit trace [--output DIR] [--job NAME] -- COMMAND ..."
    add_trace_options(parser)
    add_test_command(parser)


def run(arguments: argparse.Namespace) -> int:
    command = read_test_command(arguments, "trace")
    try:
        recording = record(command, arguments.output, RunOptions(job=arguments.job, attempt=run_attempt()))
    except CannotStartError as error:
        warn(str(error))
        return NOT_FOUND
    warn_about(recording)
    if recording.files and recording.exit_code:
        warn(f"the run is recorded. {diagnose_hint(arguments.output)}")
    if recording.kept:
        warn(f"the earlier trace is kept until a whole run replaces it: {' '.join(map(str, recording.kept))}")
    return recording.exit_code


def warn_about(recording: Recording) -> None:
    """Say what could not be recorded."""
    for warning in recording.warnings:
        warn(warning)
    if not recording.files:
        warn(recording.why_empty)
