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

from kcojit.cli.diagnosis_options import add_prior_options, diagnoser
from kcojit.cli.options import add_format_option, print_as
from kcojit.diagnosis.checkout import edited_since
from kcojit.report.diagnosis_json import as_json
from kcojit.report.diagnosis_markdown import as_markdown
from kcojit.report.diagnosis_text import as_text
from kcojit.terminal import wants_colour, warn
from kcojit.traces import DEFAULT_FOLDER
from kcojit.traces.reading import load_traces
from kcojit.traces.working_dir import WorkingDir
from kcojit.wording import count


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
    site = WorkingDir.current()
    places = arguments.traces or [site.nearest_traces()]
    trace = load_traces(places, lambda path: warn(f"skipped {path}, which is not a trace."))
    diagnosis = diagnoser(arguments, site.repository, trace)(trace)

    if edited := edited_since(trace, site.root):
        others = f" and {count(len(edited) - 1, 'other file')}" if edited[1:] else ""
        warn(f"{edited[0]}{others} changed after the trace was recorded. Trace again for today's result.")
    print_as(
        arguments.format,
        text=lambda: as_text(diagnosis, here=site.way_from_root, colour=wants_colour(sys.stdout)),
        markdown=lambda: as_markdown(diagnosis),
        json=lambda: as_json(diagnosis),
    )
    return 0
