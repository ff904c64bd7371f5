"""Write one self-contained HTML page on whether the risk scores can be trusted here.

examples:
  kcojit report --output report.html
  kcojit report v2.0 --output report.html    judge them on the history of v2.0
"""

import argparse
from pathlib import Path

from kcojit.cli.options import STANDARD_OUTPUT, add_output_option, add_revision_argument, write_output
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.risk.store import load_and_warn
from kcojit.risk.training import retrain
from kcojit.settings import load_settings
from kcojit.terminal import busy, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_revision_argument(parser)
    add_output_option(parser, "HTML")


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    settings = load_settings(repository.root)
    history = mine(repository, arguments.revision, settings)
    stored = load_and_warn(repository)
    if stored.model is None:
        # The hook will use this model, so it must not stop at an old REV.
        whole_history = history
        if arguments.revision:
            whole_history = mine(repository, settings=settings)
        with busy("Learning"):
            stored = retrain(repository, whole_history, settings)
    # Imported late, because --help and errors should not wait for scikit-learn and matplotlib.
    from kcojit.evaluation.report_data import collect_report_data
    from kcojit.report.html.page import render

    with busy("Testing the model"):
        page = render(collect_report_data(repository.root.name, repository, history, stored, settings))
    write_output(arguments.output, page)
    if arguments.output not in STANDARD_OUTPUT:
        warn(f"wrote {arguments.output}.")
    return 0
