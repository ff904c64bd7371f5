"""Measure how well samplers and learners predict defects, beside lines added alone.

examples:
  kcojit evaluate                                replay nightly training on this history
  kcojit evaluate --learner ensemble network     compare the learners
  kcojit evaluate --data a.csv b.csv.gz --protocol cross-project --sampler all
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kcojit.cli.options import add_format_option, add_revision_argument, print_as
from kcojit.errors import KcojitError
from kcojit.git.commits import default_branch
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.settings import LearnerName, SamplerName, Settings, load_settings
from kcojit.terminal import columns, warn

if TYPE_CHECKING:
    from kcojit.evaluation.protocols import Dataset

SAMPLERS = tuple(name.value for name in SamplerName)
LEARNERS = tuple(name.value for name in LearnerName)
PROTOCOLS = ("replay", "holdout", "10-fold", "cross-project", "timewise")
ALL_SAMPLERS = (*SAMPLERS, "undersampling", "smote", "borderline-smote", "adasyn", "mahakil", "mwmote", "orb")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    add_revision_argument(source)
    source.add_argument(
        "--data", nargs="+", action="extend", type=Path, metavar="CSV", help="tables of labelled commits"
    )
    parser.add_argument("--protocol", choices=PROTOCOLS, default="replay", help="default: replay")
    parser.add_argument(
        "--sampler",
        nargs="+",
        action="extend",
        choices=(*ALL_SAMPLERS, "all"),
        metavar="NAME",
        help="any of %(choices)s; default: kco and none",
    )
    parser.add_argument(
        "--learner", nargs="+", action="extend", choices=LEARNERS, help="default: the one that train uses"
    )
    parser.add_argument(
        "--retrainings",
        type=_positive,
        default=8,
        metavar="N",
        help="the nights replayed; default: %(default)s",
    )
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    # Only now: --help should not wait for scikit-learn.
    from tqdm import tqdm

    from kcojit.evaluation.evaluate import ModelSpec, evaluate
    from kcojit.evaluation.samplers import sampler_named
    from kcojit.report import evaluation as views

    chosen = arguments.sampler or []
    samplers = ALL_SAMPLERS if "all" in chosen else chosen
    for name in samplers:
        sampler_named(name)  # Names a missing extra before the long work.
    datasets, settings = _tables(arguments.data) if arguments.data else _history(arguments.revision)
    specs = [
        ModelSpec(learner, sampler)
        for learner in arguments.learner or [settings.learner]
        for sampler in samplers or [settings.sampler, *SAMPLERS]
    ]
    with tqdm(desc="Evaluating", unit=" models", delay=0.5, leave=False, disable=None) as bar:

        def progress(fits: int) -> Callable[[], object]:
            bar.total = fits
            return bar.update

        evaluation = evaluate(
            datasets, specs, arguments.protocol, retrainings=arguments.retrainings, progress=progress
        )
    print_as(
        arguments.format,
        text=lambda: views.as_text(evaluation, width=columns(sys.stdout)),
        markdown=lambda: views.as_markdown(evaluation),
        json=lambda: views.as_json(evaluation),
    )
    return 0


def _tables(paths: list[Path]) -> tuple[list["Dataset"], Settings]:
    from kcojit.evaluation.tables import read_table

    distinct = {path.resolve(): path for path in paths}  # Or a project would be its own "other project".
    return [read_table(path) for path in distinct.values()], Settings()


def _history(revision: str | None) -> tuple[list["Dataset"], Settings]:
    from kcojit.evaluation.protocols import Dataset

    if revision and revision.lower().endswith((".csv", ".csv.gz")):
        raise KcojitError(f"'{revision}' is a table, not a revision. Put --data before it.")
    repository = Repository.discover(Path.cwd())
    settings = load_settings(repository.root)
    name = revision or default_branch(repository)
    history = mine(repository, name, settings)
    if len(history.history_index.graph) > settings.history_window:
        warn(f"only the newest {settings.history_window:,} commits count, as 'history_window' says.")
    return [Dataset.of_history(name.removeprefix("refs/").removeprefix("heads/"), history)], settings


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)
